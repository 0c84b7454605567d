//! The Open MPI that loaded us: its version and its symbols.
//!
//! Symbols are looked up, not linked. Python loads libmpi privately, where the dynamic linker would
//! not find them; and a release that lacks one must be declined, not crashed.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::ptr::NonNull;

use mapmoor::{Error, ErrorKind, Result};

/// The address of a function or variable of libmpi, or of a library that it uses.
pub fn symbol(name: &CStr) -> Result<NonNull<c_void>> {
    // SAFETY: the names are C strings, and NOLOAD runs no code. The handle is never closed, so what
    // it leads to stays in place.
    let address = unsafe {
        NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())).or_else(|| {
            let mpi = libc::dlopen(c"libmpi.so.40".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            NonNull::new(libc::dlsym(NonNull::new(mpi)?.as_ptr(), name.as_ptr()))
        })
    };
    address.ok_or_else(|| unsupported(format!("this Open MPI has no {name:?}")))
}

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

/// Declares a struct of the host's symbols, with a `find()` that looks them all up. Each field has
/// its symbol's name, and is a function pointer, or a raw pointer to a variable.
macro_rules! symbols {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[allow(non_snake_case)]
        $visibility struct $name { $($visibility $field: $type,)+ }

        impl $name {
            $visibility fn find() -> mapmoor::Result<Self> {
                use std::ffi::{CStr, c_void};
                Ok(Self { $($field: {
                    let name = CStr::from_bytes_until_nul(concat!(stringify!($field), "\0").as_bytes());
                    let address = $crate::host::symbol(name.unwrap_or_default())?;
                    // SAFETY: the field's type is the one that Open MPI declares.
                    unsafe { std::mem::transmute::<std::ptr::NonNull<c_void>, $type>(address) }
                },)+ })
            }
        }
    };
}
pub(crate) use symbols;

/// A release of Open MPI: major, minor and patch.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The host's version, if `is_known` accepts it.
    pub fn require(is_known: impl FnOnce(Self) -> bool) -> Result<Self> {
        // SAFETY: the symbol is a constant array that holds a C string, such as "5.0.0rc9".
        let text = unsafe { CStr::from_ptr(symbol(c"opal_version_string")?.as_ptr().cast()) };
        let text = text.to_string_lossy();
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map_while(|n| n.parse().ok());
        let mut read = || Some(Self(numbers.next()?, numbers.next()?, numbers.next()?));
        read()
            .filter(|&version| is_known(version))
            .ok_or_else(|| unsupported(format!("the layout of Open MPI {text:?} is not known")))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Open MPI {}.{}.{}", self.0, self.1, self.2)
    }
}
