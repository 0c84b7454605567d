//! Every cast and ownership rule for what C passes in. `name` is the parameter's name in C.
//!
//! Each `unsafe fn` here accepts NULL. Any other pointer must be valid for the use that its type
//! promises, for as long as the result is used.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::time::Duration;
use std::{ptr, slice};

use crate::error::{ensure, error};
use crate::sys::OutBuffer;
use crate::{Error, Result, memory, range, sys};

/// An option that is on or off: one of `MAPMOOR_DEFAULT`, `MAPMOOR_ON` and `MAPMOOR_OFF`.
pub type mapmoor_switch = u32;

/// Follows the environment's setting, and is off without one.
pub const MAPMOOR_DEFAULT: mapmoor_switch = 0;
/// On, whatever the environment says.
pub const MAPMOOR_ON: mapmoor_switch = 1;
/// Off, whatever the environment says.
pub const MAPMOOR_OFF: mapmoor_switch = 2;

/// A timeout that never passes.
pub const MAPMOOR_FOREVER: u32 = 0xffff_ffff;

fn null(name: &str) -> Error {
    error!(InvalidArgument, "{name} is NULL")
}

/// The error for an option value that this release does not know.
pub(super) fn unknown(name: &str, value: u32) -> Error {
    error!(InvalidArgument, "{name} cannot be {value}")
}

/// Reads a `mapmoor_switch`.
pub(super) fn switch(value: mapmoor_switch, name: &str) -> Result<Option<bool>> {
    match value {
        MAPMOOR_DEFAULT => Ok(None),
        MAPMOOR_ON => Ok(Some(true)),
        MAPMOOR_OFF => Ok(Some(false)),
        _ => Err(unknown(name, value)),
    }
}

/// Reads an option for which 0 means the default.
pub(super) fn nonzero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Reads a timeout in milliseconds, for which 0 means the default.
pub(super) fn timeout(milliseconds: u32) -> Option<Duration> {
    nonzero(milliseconds).map(wait)
}

/// Reads one for which 0 means not to wait.
#[inline]
pub(super) fn wait(milliseconds: u32) -> Duration {
    match milliseconds {
        MAPMOOR_FOREVER => Duration::MAX,
        _ => Duration::from_millis(milliseconds.into()),
    }
}

/// Tells which of the `known` flags are set, and refuses any other.
pub(super) fn flags<const N: usize>(flags: u32, known: [u32; N]) -> Result<[bool; N]> {
    let others = known.iter().fold(flags, |rest, flag| rest & !flag);
    ensure!(others == 0, InvalidArgument, "options.flags has the unknown bits {others:#x}");
    Ok(known.map(|flag| flags & flag != 0))
}

/// Runs the body of a function that frees a handle and cannot fail.
pub(super) unsafe fn free<T>(pointer: *mut T) {
    super::status::guard(|| {
        // SAFETY: the module's rule; the caller does not use the handle again.
        drop(unsafe { take(pointer) });
        Ok(())
    });
}

/// Borrows the object behind a handle.
#[inline]
pub(super) unsafe fn handle<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the module's rule.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

/// The same, for a handle that only one thread at a time may use.
pub(super) unsafe fn handle_mut<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    // SAFETY: the module's rule.
    unsafe { pointer.as_mut() }.ok_or_else(|| null(name))
}

/// Borrows an out-parameter.
#[inline]
pub(super) unsafe fn out<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the module's rule; what is there need not be initialised.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(name))
}

/// Stores a new handle in `*pointer`, or NULL if `make` fails.
pub(super) unsafe fn give<T>(
    pointer: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    // SAFETY: the module's rule.
    let handle = unsafe { out(pointer, name)? }.write(ptr::null_mut());
    memory::check_heap()?;
    *handle = Box::into_raw(Box::new(make()?));
    Ok(())
}

/// Takes back a handle that [`give`] made.
pub(super) unsafe fn take<T>(pointer: *mut T) -> Option<T> {
    // SAFETY: the module's rule; the caller does not use the handle again.
    (!pointer.is_null()).then(|| *unsafe { Box::from_raw(pointer) })
}

/// Borrows a buffer to read. An empty one may be NULL.
#[inline]
pub(super) unsafe fn bytes<'a>(data: *const c_void, size: u64, name: &str) -> Result<&'a [u8]> {
    match range::addressable(size)? {
        0 => Ok(&[]),
        _ if data.is_null() => Err(null(name)),
        // SAFETY: the module's rule.
        size => Ok(unsafe { slice::from_raw_parts(data.cast(), size) }),
    }
}

/// Borrows a buffer to fill, which need not be initialised. An empty one may be NULL.
#[inline]
pub(super) unsafe fn out_buffer<'a>(
    data: *mut c_void,
    size: u64,
    name: &str,
) -> Result<OutBuffer<'a>> {
    let bytes: &mut [MaybeUninit<u8>] = match range::addressable(size)? {
        0 => &mut [],
        _ if data.is_null() => return Err(null(name)),
        // SAFETY: the module's rule.
        size => unsafe { slice::from_raw_parts_mut(data.cast(), size) },
    };
    Ok(bytes.into())
}

/// Borrows a C string's bytes.
pub(super) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a [u8]> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is NULL");
    // SAFETY: the module's rule.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// Borrows a C string as a path.
pub(super) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Result<&'a Path> {
    // SAFETY: the module's rule.
    sys::process::path_from_bytes(unsafe { text(pointer, name)? })
}

/// Copies an options struct of any release. Fields that it lacks, and all of them for NULL, are 0.
///
/// `T` starts with a `u32` size, has no padding, and is valid with any bits in it.
pub(super) unsafe fn options<T>(pointer: *const T) -> Result<T> {
    /// Far more than any release will need: past this, the struct was never initialised.
    const MAX_SIZE: usize = 4096;
    let mut known = MaybeUninit::<T>::zeroed();
    if !pointer.is_null() {
        // SAFETY: the module's rule; every release's struct starts with its size.
        let size = unsafe { pointer.cast::<u32>().read() } as usize;
        ensure!(
            (4..=MAX_SIZE).contains(&size) && size % 4 == 0,
            InvalidArgument,
            "options.struct_size is {size}; set it to the sizeof of the struct"
        );
        // SAFETY: the struct is as long as it says.
        let given = unsafe { slice::from_raw_parts(pointer.cast::<u8>(), size) };
        let (head, tail) = given.split_at(size.min(size_of::<T>()));
        ensure!(
            tail.iter().all(|&byte| byte == 0),
            Unsupported,
            "options sets a field that mapmoor {} does not know; upgrade the library",
            env!("CARGO_PKG_VERSION")
        );
        // SAFETY: `head` is no longer than `T`.
        unsafe { ptr::copy_nonoverlapping(head.as_ptr(), known.as_mut_ptr().cast(), head.len()) };
    }
    // SAFETY: any bits make a valid `T`.
    Ok(unsafe { known.assume_init() })
}
