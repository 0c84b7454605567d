//! This process.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};

use super::retry;
use crate::Result;

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions, and always knows the page size.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn is_setuid() -> bool {
    #[cfg(linux_kernel)]
    // SAFETY: `getauxval` has no preconditions.
    return unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    #[cfg(not(linux_kernel))]
    // SAFETY: `issetugid` has no preconditions.
    return unsafe { libc::issetugid() != 0 };
}

pub fn path_from_bytes(bytes: &[u8]) -> Result<&Path> {
    Ok(OsStr::from_bytes(bytes).as_ref())
}

pub fn write_stderr(mut bytes: &[u8]) {
    while let Ok(written @ 1..) = retry(|| nix::unistd::write(io::stderr(), bytes)) {
        bytes = &bytes[written..];
        if bytes.is_empty() {
            break;
        }
    }
}

pub fn at_exit(handler: extern "C" fn()) -> io::Result<()> {
    // SAFETY: the C library runs the handler no later than it unloads its code.
    let failed = unsafe { libc::atexit(handler) } != 0;
    if failed { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
}

pub fn at_fork(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) -> bool {
    // SAFETY: the handlers are safe functions, and the C library drops them at `dlclose`.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) == 0 }
}

/// The soft limit on a resource, if it has one.
#[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
pub fn limit(resource: Resource) -> Option<u64> {
    let (soft, _) = getrlimit(resource).ok()?;
    (soft != libc::RLIM_INFINITY).then_some(soft.into())
}
