//! Lines for `mapmoor run --report`. `adapters/run/exports.h` has the function, and the parts' names.

use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Display;
use std::sync::OnceLock;
use std::{mem, ptr};

type Add = unsafe extern "C" fn(*const c_char, *const c_char, *const c_char, bool);

/// A part of mapmoor, by its name in the report.
#[derive(Clone, Copy)]
pub struct Part(pub &'static CStr);

impl Part {
    /// It has done its work.
    pub fn active(self, how: impl Display) {
        self.add(how, None, false);
    }

    /// It has stepped aside.
    pub fn passed_over(self, why: impl Display, remedy: &CStr) {
        self.add(why, Some(remedy), false);
    }

    /// Why it is passed over, unless a later line says otherwise.
    pub fn passed_over_so_far(self, why: impl Display, remedy: &CStr) {
        self.add(why, Some(remedy), true);
    }

    fn add(self, fact: impl Display, remedy: Option<&CStr>, is_provisional: bool) {
        static ADD: OnceLock<Option<Add>> = OnceLock::new();
        // SAFETY: the symbol is missing, or is a function of that type.
        let find = || unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"mapmoor_run_report".as_ptr());
            mem::transmute::<*mut c_void, Option<Add>>(address)
        };
        let Some(add) = ADD.get_or_init(|| std::env::var_os("MAPMOOR_REPORT").and_then(|_| find()))
        else {
            return;
        };
        let fact = CString::new(fact.to_string()).unwrap_or_default();
        let remedy = remedy.map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: it copies these C strings, and the remedy may be NULL.
        unsafe { add(self.0.as_ptr(), fact.as_ptr(), remedy, is_provisional) }
    }
}
