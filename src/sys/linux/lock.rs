//! Locks on single bytes of a file. They belong to an open file description, so they mean the same
//! in every PID namespace.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{MmapOptions, MmapRaw};

use super::shared_file;
use crate::sys::fork::Generation;
use crate::sys::unix::{descriptor, retry};

/// One call of `fcntl` with a lock. An empty range goes on for ever.
pub(super) fn request(
    file: &File,
    command: i32,
    kind: i32,
    bytes: Range<i64>,
) -> io::Result<libc::flock64> {
    #[cfg(target_pointer_width = "64")]
    use libc::SYS_fcntl as FCNTL;
    #[cfg(target_pointer_width = "32")]
    use libc::SYS_fcntl64 as FCNTL;
    use std::os::fd::AsRawFd;

    // SAFETY: all zeros is a valid `flock64`.
    let mut range: libc::flock64 = unsafe { std::mem::zeroed() };
    (range.l_type, range.l_start, range.l_len) = (kind as _, bytes.start, bytes.end - bytes.start);
    retry(|| {
        // SAFETY: these commands take a `flock64`, in 32-bit processes too.
        nix::Error::result(unsafe { libc::syscall(FCNTL, file.as_raw_fd(), command, &mut range) })
    })?;
    Ok(range)
}

pub(super) fn lock(file: &File, command: i32, kind: i32, byte: i64) -> io::Result<libc::flock64> {
    match request(file, command, kind, byte..byte + 1) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
            Err(super::lacking("F_OFD_SETLK", "3.15"))
        }
        outcome => outcome.map_err(super::blame_policy),
    }
}

pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    match lock(file, libc::F_OFD_SETLK, libc::F_WRLCK, byte.into()) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        result => result.map(|_| true),
    }
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    lock(file, libc::F_OFD_SETLK, libc::F_UNLCK, byte.into()).map(drop)
}

/// No descriptor keeps the lock, since children inherit those: only a mapping that they do not get.
pub struct LivenessLock {
    mapping: Option<MmapRaw>,
    generation: Generation,
}

impl LivenessLock {
    pub fn take(file: &File, byte: u32) -> io::Result<Option<Self>> {
        let generation = Generation::current();
        descriptor::between_forks(|| {
            let file = shared_file::reopen(file)?;
            if !try_lock(&file, byte)? {
                return Ok(None);
            }
            let mapping = MmapOptions::new().len(1).map_raw_read_only(&file)?;
            // SAFETY: the mapping is ours, and nothing reads it. `memmap2` lacks this on Android.
            nix::Error::result(unsafe {
                libc::madvise(mapping.as_mut_ptr().cast(), 1, libc::MADV_DONTFORK)
            })?;
            Ok(Some(Self { mapping: Some(mapping), generation }))
        })
    }

    pub fn is_held(file: &File, byte: u32) -> io::Result<bool> {
        Ok(i32::from(lock(file, libc::F_OFD_GETLK, libc::F_WRLCK, byte.into())?.l_type)
            != libc::F_UNLCK)
    }
}

impl Drop for LivenessLock {
    fn drop(&mut self) {
        if !self.generation.is_current() {
            // A child may have something else at that address.
            std::mem::forget(self.mapping.take());
        }
    }
}
