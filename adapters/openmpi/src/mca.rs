//! What every component has: the head of its struct, its settings, and a guard for its callbacks.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use mapmoor::{Error, ErrorKind, Result, settings};

use crate::host::symbols;

pub const OPAL_SUCCESS: c_int = 0;
pub const OPAL_ERR_NOT_FOUND: c_int = -13;
/// From `register` or `open`, this drops the component without a complaint.
pub const OPAL_ERR_NOT_AVAILABLE: c_int = -16;

pub type Hook = Option<unsafe extern "C" fn() -> c_int>;

/// `mca_base_component_t`, then `mca_base_component_data_t`. The host writes to it, so it belongs
/// in a `static mut`.
#[repr(C)]
pub struct Component {
    mca_version: [c_int; 3],
    project: [u8; 16],
    project_version: [c_int; 3],
    framework: [u8; 32],
    framework_version: [c_int; 3],
    name: [u8; 64],
    version: [c_int; 3],
    pub open: Hook,
    pub close: Hook,
    query: Hook,
    pub register: Hook,
    flags: i32,
    reserved: [u8; 28],
    data: [u32; 9],
}

impl Component {
    /// A component named "mapmoor", with no hooks yet. `project` is "opal" or "ompi".
    pub const fn new(project: &str, framework: &str, framework_version: [c_int; 3]) -> Self {
        Self {
            mca_version: [2, 1, 0],
            project: padded(project),
            project_version: [4, 1, 0],
            framework: padded(framework),
            framework_version,
            name: padded("mapmoor"),
            version: [
                number(env!("CARGO_PKG_VERSION_MAJOR")),
                number(env!("CARGO_PKG_VERSION_MINOR")),
                number(env!("CARGO_PKG_VERSION_PATCH")),
            ],
            open: None,
            close: None,
            query: None,
            register: None,
            flags: 0,
            reserved: [0; 28],
            data: [0; 9],
        }
    }
}

const fn padded<const N: usize>(text: &str) -> [u8; N] {
    let (mut bytes, mut index) = ([0; N], 0);
    while index < text.len() {
        bytes[index] = text.as_bytes()[index];
        index += 1;
    }
    bytes
}

const fn number(digits: &str) -> c_int {
    match c_int::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version is made of numbers"),
    }
}

/// Runs the body of a callback. An error is logged, and no panic gets past.
#[inline]
pub fn guard<T>(framework: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    // A cancellation unwinds the stack, and catching that aborts the process.
    let _no_cancel = mapmoor::internal::NoCancel::new();
    quick_guard(framework, body)
}

/// The same for the allocator, which puts cancellation off by itself, and only on its slow paths.
#[inline]
pub fn quick_guard<T>(framework: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "a fault in mapmoor")))
        .inspect_err(|error| drop(settings::log(format_args!("{framework}: {error}"))))
}

/// The project, framework, component and name of a setting or a counter.
pub type Name = [&'static CStr; 4];

/// Stores a counter's value, an `unsigned long`, through its second argument.
pub type ReadCounter = unsafe extern "C" fn(*const c_void, *mut c_void, *mut c_void) -> c_int;

type Text = *const c_char;
type Nothing = *const c_void;

symbols! {
    /// The host's table of settings and counters.
    pub struct Registry {
        mca_base_var_find: unsafe extern "C" fn(Text, Text, Text, Text) -> c_int,
        mca_base_var_get_value: unsafe extern "C" fn(c_int, *mut *const c_void, Nothing, Nothing) -> c_int,
        mca_base_var_register: unsafe extern "C" fn(
            Text, Text, Text, Text, Text, c_int, Nothing, c_int, c_int, c_int, c_int, *mut c_void,
        ) -> c_int,
        mca_base_pvar_register: unsafe extern "C" fn(
            Text, Text, Text, Text, Text, c_int, c_int, c_int, Nothing, c_int, c_int,
            ReadCounter, Nothing, Nothing, Nothing,
        ) -> c_int,
    }
}

const TYPE_INT: c_int = 0;
const TYPE_UNSIGNED_LONG: c_int = 2;
const TYPE_STRING: c_int = 5;
/// `ompi_info --level 3`.
const LEVEL_USER: c_int = 2;

impl Registry {
    /// The value of an integer setting, which is added first unless somebody has done that.
    pub fn int(&self, name: Name, help: &CStr, default: c_int) -> c_int {
        // SAFETY: whoever added this name made it an int.
        unsafe { self.setting(name, help, TYPE_INT, default) }
    }

    /// The same for a text setting, which is empty by default.
    pub fn text(&self, name: Name, help: &CStr) -> String {
        // SAFETY: whoever added this name made it a C string, or NULL.
        unsafe {
            let text: Text = self.setting(name, help, TYPE_STRING, ptr::null());
            text.as_ref()
                .map_or_else(String::new, |_| CStr::from_ptr(text).to_string_lossy().into())
        }
    }

    unsafe fn setting<T: Copy>(&self, name: Name, help: &CStr, kind: c_int, default: T) -> T {
        const SCOPE_READ_ONLY: c_int = 1;
        let ([project, framework, component, name], null) = (name.map(CStr::as_ptr), ptr::null());
        let mut value = null;
        // SAFETY: the host copies the names, and the storage is leaked, so it outlives the setting.
        unsafe {
            let mut index = (self.mca_base_var_find)(project, framework, component, name);
            if index < 0 {
                let storage = Box::into_raw(Box::new(default)).cast();
                #[rustfmt::skip]
                let added = (self.mca_base_var_register)(
                    project, framework, component, name, help.as_ptr(),
                    kind, null, 0, 0, LEVEL_USER, SCOPE_READ_ONLY, storage,
                );
                index = added;
            }
            (self.mca_base_var_get_value)(index, &mut value, null, null);
            value.cast::<T>().as_ref().copied().unwrap_or(default)
        }
    }

    /// Adds an MPI_T performance variable of class SIZE, or takes over the one with this name.
    pub fn size_counter(&self, name: Name, help: &CStr, read: ReadCounter) {
        const CLASS_SIZE: c_int = 2;
        const READ_ONLY_AND_CONTINUOUS: c_int = 0x180;
        let ([project, framework, component, name], null) = (name.map(CStr::as_ptr), ptr::null());
        // SAFETY: the host copies the names, and this library is never unloaded.
        #[rustfmt::skip]
        unsafe {
            (self.mca_base_pvar_register)(
                project, framework, component, name, help.as_ptr(), LEVEL_USER, CLASS_SIZE,
                TYPE_UNSIGNED_LONG, null, 0, READ_ONLY_AND_CONTINUOUS, read, null, null, null,
            )
        };
    }
}
