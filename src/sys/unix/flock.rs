//! Locks on a whole file, which last for as long as it is open.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;

use super::{is_busy, retry};

pub fn try_lock(file: &File, is_exclusive: bool) -> io::Result<bool> {
    let kind = if is_exclusive { libc::LOCK_EX } else { libc::LOCK_SH };
    // SAFETY: the call touches no memory.
    match retry(|| Errno::result(unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) })) {
        taken if is_busy(&taken) => Ok(false),
        result => result.map(|_| true),
    }
}
