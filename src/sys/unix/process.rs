//! Facts about this process.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Result;

/// The size of a small page.
pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions, and always knows the page size.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether the program has privileges that whoever set its environment lacks.
pub fn is_setuid() -> bool {
    #[cfg(linux_kernel)]
    // SAFETY: `getauxval` has no preconditions.
    return unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    #[cfg(not(linux_kernel))]
    // SAFETY: `issetugid` has no preconditions.
    return unsafe { libc::issetugid() != 0 };
}

/// The path that a C caller means by these bytes.
pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path> {
    Ok(OsStr::from_bytes(bytes).as_ref())
}

/// Standard error, without the lock of `io::stderr`, which a fork could catch held.
pub struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(nix::unistd::write(io::stderr(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many other descriptors, at least, were open when `file` was opened.
pub fn descriptors_before(file: &std::fs::File) -> u32 {
    std::os::fd::AsRawFd::as_raw_fd(file) as u32
}
