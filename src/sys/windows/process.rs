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

/// The path that a C caller means by these bytes.
pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path> {
    std::str::from_utf8(bytes).map(Path::new).map_err(|_| {
        error!(InvalidArgument, "the path {:?} is not UTF-8", String::from_utf8_lossy(bytes))
    })
}

/// Standard error.
pub struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stderr().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Handles are not scarce here, so none are counted.
pub fn descriptors_before(_: &std::fs::File) -> u32 {
    0
}
