//! Statuses, the calling thread's last error, and the guard that produces both.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use crate::error::error;
use crate::log::log;
use crate::sys::thread::NoCancel;
use crate::{Error, ErrorKind, Result};

/// What every fallible call returns: `MAPMOOR_OK`, or a `MAPMOOR_ERROR_*` value. Later releases may
/// add values.
pub type mapmoor_status = i32;

/// Success.
pub const MAPMOOR_OK: mapmoor_status = 0;
/// An argument or a setting makes no sense.
pub const MAPMOOR_ERROR_INVALID_ARGUMENT: mapmoor_status = 1;
/// A range or a position lies outside its file or segment, or a stated limit is passed.
pub const MAPMOOR_ERROR_OUT_OF_RANGE: mapmoor_status = 2;
/// The file, segment or page size asked for does not exist.
pub const MAPMOOR_ERROR_NOT_FOUND: mapmoor_status = 3;
/// The name, key or rank is taken.
pub const MAPMOOR_ERROR_IN_USE: mapmoor_status = 4;
/// The system, or the handle's own mode, forbids it.
pub const MAPMOOR_ERROR_DENIED: mapmoor_status = 5;
/// A disk, a segment, a pool or a system table is full.
pub const MAPMOOR_ERROR_NO_SPACE: mapmoor_status = 6;
/// Memory or address space has run out.
pub const MAPMOOR_ERROR_NO_MEMORY: mapmoor_status = 7;
/// The system reported some other failure.
pub const MAPMOOR_ERROR_IO: mapmoor_status = 8;
/// This platform, kernel or segment cannot do it.
pub const MAPMOOR_ERROR_UNSUPPORTED: mapmoor_status = 9;
/// Some ranks did not arrive in time.
pub const MAPMOOR_ERROR_TIMEOUT: mapmoor_status = 10;
/// Another rank died, failed or left.
pub const MAPMOOR_ERROR_PEER_GONE: mapmoor_status = 11;
/// Ranks disagree on a size, a count or a call.
pub const MAPMOOR_ERROR_MISMATCH: mapmoor_status = 12;
/// Shared control data holds junk.
pub const MAPMOOR_ERROR_CORRUPT: mapmoor_status = 13;
/// The system refused to lock pages in memory.
pub const MAPMOOR_ERROR_LOCK_REFUSED: mapmoor_status = 14;
/// The caller's progress function ended a wait.
pub const MAPMOOR_ERROR_CANCELLED: mapmoor_status = 15;
/// A fault in mapmoor itself.
pub const MAPMOOR_ERROR_INTERNAL: mapmoor_status = 16;

thread_local! {
    static LAST: RefCell<(CString, i32)> = RefCell::default();
    /// The status of the last failure, until `mapmoor_claim_last_error` has matched it.
    static UNCLAIMED: Cell<Option<mapmoor_status>> = const { Cell::new(None) };
}

/// Runs the body of an exported function. No panic gets past it, and its thread cannot be cancelled.
#[inline]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> mapmoor_status {
    let _no_cancel = NoCancel::new();
    quick_guard(body)
}

/// The same for a call that takes nanoseconds, less than it would to put cancellation off. Its slow
/// paths must do that themselves, around every system call that can block.
#[inline]
pub(super) fn quick_guard(body: impl FnOnce() -> Result<()>) -> mapmoor_status {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => MAPMOOR_OK,
        Ok(Err(error)) => report(&error),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("a panic");
            report(&error!(Internal, "a fault in mapmoor, please report it: {text}"))
        }
    }
}

#[cold]
fn report(error: &Error) -> mapmoor_status {
    log!("error: {error}");
    let message = CString::new(error.to_string()).unwrap_or_default();
    // A thread that is ending may have lost its storage already; it still gets the status.
    let _ = LAST.try_with(|last| last.replace((message, error.os_error().unwrap_or(0))));
    let status = match error.kind() {
        ErrorKind::InvalidArgument => MAPMOOR_ERROR_INVALID_ARGUMENT,
        ErrorKind::OutOfRange => MAPMOOR_ERROR_OUT_OF_RANGE,
        ErrorKind::NotFound => MAPMOOR_ERROR_NOT_FOUND,
        ErrorKind::InUse => MAPMOOR_ERROR_IN_USE,
        ErrorKind::Denied => MAPMOOR_ERROR_DENIED,
        ErrorKind::NoSpace => MAPMOOR_ERROR_NO_SPACE,
        ErrorKind::NoMemory => MAPMOOR_ERROR_NO_MEMORY,
        ErrorKind::Io => MAPMOOR_ERROR_IO,
        ErrorKind::Unsupported => MAPMOOR_ERROR_UNSUPPORTED,
        ErrorKind::Timeout => MAPMOOR_ERROR_TIMEOUT,
        ErrorKind::PeerGone => MAPMOOR_ERROR_PEER_GONE,
        ErrorKind::Mismatch => MAPMOOR_ERROR_MISMATCH,
        ErrorKind::Corrupt => MAPMOOR_ERROR_CORRUPT,
        ErrorKind::LockRefused => MAPMOOR_ERROR_LOCK_REFUSED,
        ErrorKind::Cancelled => MAPMOOR_ERROR_CANCELLED,
        ErrorKind::Internal => MAPMOOR_ERROR_INTERNAL,
    };
    UNCLAIMED.set(Some(status));
    status
}

/// Gives the name of a status, such as "MAPMOOR_ERROR_TIMEOUT", or "unknown" for any other number.
/// The text is static. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_status_name(status: mapmoor_status) -> *const c_char {
    let name = match status {
        MAPMOOR_OK => c"MAPMOOR_OK",
        MAPMOOR_ERROR_INVALID_ARGUMENT => c"MAPMOOR_ERROR_INVALID_ARGUMENT",
        MAPMOOR_ERROR_OUT_OF_RANGE => c"MAPMOOR_ERROR_OUT_OF_RANGE",
        MAPMOOR_ERROR_NOT_FOUND => c"MAPMOOR_ERROR_NOT_FOUND",
        MAPMOOR_ERROR_IN_USE => c"MAPMOOR_ERROR_IN_USE",
        MAPMOOR_ERROR_DENIED => c"MAPMOOR_ERROR_DENIED",
        MAPMOOR_ERROR_NO_SPACE => c"MAPMOOR_ERROR_NO_SPACE",
        MAPMOOR_ERROR_NO_MEMORY => c"MAPMOOR_ERROR_NO_MEMORY",
        MAPMOOR_ERROR_IO => c"MAPMOOR_ERROR_IO",
        MAPMOOR_ERROR_UNSUPPORTED => c"MAPMOOR_ERROR_UNSUPPORTED",
        MAPMOOR_ERROR_TIMEOUT => c"MAPMOOR_ERROR_TIMEOUT",
        MAPMOOR_ERROR_PEER_GONE => c"MAPMOOR_ERROR_PEER_GONE",
        MAPMOOR_ERROR_MISMATCH => c"MAPMOOR_ERROR_MISMATCH",
        MAPMOOR_ERROR_CORRUPT => c"MAPMOOR_ERROR_CORRUPT",
        MAPMOOR_ERROR_LOCK_REFUSED => c"MAPMOOR_ERROR_LOCK_REFUSED",
        MAPMOOR_ERROR_CANCELLED => c"MAPMOOR_ERROR_CANCELLED",
        MAPMOOR_ERROR_INTERNAL => c"MAPMOOR_ERROR_INTERNAL",
        _ => c"unknown",
    };
    name.as_ptr()
}

/// Gives the message of the calling thread's last failed call, or "" if none has failed. The text
/// belongs to the library, and lasts until that thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().0.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Gives the `errno` (on Windows, `GetLastError`) value behind the calling thread's last failed
/// call, or 0 if the system had no part in it.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_last_os_error() -> i32 {
    LAST.try_with(|last| last.borrow().1).unwrap_or(0)
}

/// Tells whether the calling thread's last failed call gave `status`, and says yes only once for
/// each failure. A wrapper, such as C++'s `Status`, learns from it whether the last error is its own.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_claim_last_error(status: mapmoor_status) -> bool {
    let matches = UNCLAIMED.get() == Some(status);
    if matches {
        UNCLAIMED.set(None);
    }
    matches
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn last_error() -> String {
        // SAFETY: the text lasts until this thread's next failed call.
        unsafe { CStr::from_ptr(mapmoor_last_error()) }.to_string_lossy().into()
    }

    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        let number = 42;
        assert_eq!(guard(|| panic!("a plain one")), MAPMOOR_ERROR_INTERNAL);
        assert!(last_error().ends_with("please report it: a plain one"));
        assert_eq!(quick_guard(|| panic!("number {number}")), MAPMOOR_ERROR_INTERNAL);
        assert!(last_error().ends_with("number 42"));
        assert_eq!(guard(|| panic::panic_any(number)), MAPMOOR_ERROR_INTERNAL);
        assert!(last_error().ends_with("a panic"));
        assert_eq!((guard(|| Ok(())), mapmoor_last_os_error()), (MAPMOOR_OK, 0));
    }
}
