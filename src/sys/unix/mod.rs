//! What Linux, Android and macOS have in common.

use std::io;

pub mod background;
pub mod data_file;
pub mod file_map;
pub(super) mod files;
pub mod fork;
pub mod hooks;
pub(super) mod link;
pub(super) mod pages;
pub mod process;
pub mod source;
#[cfg(not(target_os = "android"))]
pub mod sysv;

/// Repeats a call for as long as a signal interrupts it.
pub fn retry<T, E: Into<io::Error>>(mut call: impl FnMut() -> Result<T, E>) -> io::Result<T> {
    loop {
        match call().map_err(Into::into) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
