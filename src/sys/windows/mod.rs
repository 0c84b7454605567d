//! The port for Windows. Shared memory is a section or a mapped temporary file, and nothing forks.
//! `../port.rs` has the contracts.

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

pub use super::no_transient as transient;
pub use super::polling_futex as futex;

pub mod cache;
pub mod descriptor;
pub mod file;
pub mod file_map;
pub mod huge;
pub mod huge_facts;
pub mod lock;
pub mod meeting;
pub mod memory;
pub mod peer;
pub mod posix;
pub mod process;
mod section;
pub mod shared_file;
pub mod sysv;
pub mod thread;
pub mod user;

/// The result of a call that gives 0 for failure.
fn check(status: i32) -> io::Result<()> {
    if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The result of a call that gives a handle.
///
/// # Safety
/// The handle, if it is one, belongs to nobody else.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The system's number for an error, or 0.
fn code(error: &io::Error) -> u32 {
    error.raw_os_error().unwrap_or(0) as u32
}

fn wide(text: &str) -> Vec<u16> {
    std::ffi::OsStr::new(text).encode_wide().chain([0]).collect()
}
