//! Locks on single bytes of a file, which the kernel lifts when their holder dies.
//!
//! They belong to an open file description, so they tell threads apart and mean the same in every
//! PID namespace.

use std::fs::File;
use std::io;

use memmap2::{MmapOptions, MmapRaw};

use crate::sys::fork::{self, Origin};
use crate::sys::retry;

fn lock(file: &File, command: i32, kind: i32, byte: u32) -> io::Result<libc::flock64> {
    #[cfg(target_pointer_width = "64")]
    use libc::SYS_fcntl as FCNTL;
    #[cfg(target_pointer_width = "32")]
    use libc::SYS_fcntl64 as FCNTL;
    use std::os::fd::AsRawFd;

    // SAFETY: all zeros is a valid `flock64`.
    let mut range: libc::flock64 = unsafe { std::mem::zeroed() };
    (range.l_type, range.l_start, range.l_len) = (kind as _, byte.into(), 1);
    let outcome = retry(|| {
        // SAFETY: these commands take a `flock64`, in 32-bit processes too.
        nix::Error::result(unsafe { libc::syscall(FCNTL, file.as_raw_fd(), command, &mut range) })
    });
    match outcome {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
            Err(super::lacking("F_OFD_SETLK", "3.15"))
        }
        outcome => outcome.map(|_| range),
    }
}

/// Takes the lock on `byte`, if nobody has it.
pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    match lock(file, libc::F_OFD_SETLK, libc::F_WRLCK, byte) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        result => result.map(|_| true),
    }
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    lock(file, libc::F_OFD_SETLK, libc::F_UNLCK, byte).map(drop)
}

/// Whether `byte` is locked through another description than `file`.
pub fn is_locked(file: &File, byte: u32) -> io::Result<bool> {
    Ok(i32::from(lock(file, libc::F_OFD_GETLK, libc::F_WRLCK, byte)?.l_type) != libc::F_UNLCK)
}

/// A lock that lasts until it is dropped or this process ends, whatever children it has forked.
///
/// No descriptor keeps it, since children inherit those: only a mapping that they do not get.
pub struct Presence {
    mapping: Option<MmapRaw>,
    origin: Origin,
}

impl Presence {
    /// Locks `byte` of the file that `open` opens anew, unless someone else has.
    pub fn take(byte: u32, open: impl FnOnce() -> io::Result<File>) -> io::Result<Option<Self>> {
        let origin = Origin::here();
        fork::excluded(|| {
            let file = open()?;
            if !try_lock(&file, byte)? {
                return Ok(None);
            }
            let mapping = MmapOptions::new().len(1).map_raw_read_only(&file)?;
            // SAFETY: the mapping is ours, and nothing reads it. `memmap2` lacks this on Android.
            nix::Error::result(unsafe {
                libc::madvise(mapping.as_mut_ptr().cast(), 1, libc::MADV_DONTFORK)
            })?;
            Ok(Some(Self { mapping: Some(mapping), origin }))
        })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if !self.origin.is_here() {
            // A child may have something else at that address.
            std::mem::forget(self.mapping.take());
        }
    }
}
