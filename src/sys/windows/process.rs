//! Facts about this process.

use std::io;
use std::path::Path;

use crate::Result;
use crate::error::error;

/// The size of a small page, on every processor that Windows runs on.
pub fn page_size() -> usize {
    4096
}

/// A program has the privileges of whoever set its environment.
pub fn is_setuid() -> bool {
    false
}

pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path> {
    std::str::from_utf8(bytes).map(Path::new).map_err(|_| {
        error!(InvalidArgument, "the path {:?} is not UTF-8", String::from_utf8_lossy(bytes))
    })
}

pub fn write_stderr(bytes: &[u8]) {
    let _ = io::Write::write_all(&mut io::stderr(), bytes);
}

pub fn at_exit(handler: extern "C" fn()) -> io::Result<()> {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    if atexit(handler) == 0 { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

/// Nothing forks.
pub fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) -> bool {
    true
}
