//! What Linux, Android, macOS and iOS have in common. `../port.rs` has the contracts.

use std::io;

pub mod cache;
pub mod connection;
pub mod descriptor;
pub mod file;
pub mod file_map;
pub mod flock;
pub mod pages;
pub mod process;
pub mod shared_file;
#[cfg_attr(not(has_sysv), path = "no_sysv.rs")]
pub mod sysv;
pub mod thread;

/// Repeats a call for as long as a signal interrupts it.
pub fn retry<T, E: Into<io::Error>>(mut call: impl FnMut() -> Result<T, E>) -> io::Result<T> {
    loop {
        match call().map_err(Into::into) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Whether a call failed only because something is busy for the moment.
pub fn is_busy<T>(result: &io::Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}
