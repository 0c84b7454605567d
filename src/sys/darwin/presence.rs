//! Locks on single bytes, which the kernel lifts when their holder dies.
//!
//! They belong to an open file description, so each rank needs its own, and macOS cannot open a
//! nameless file again. So a [`Presence`] is a lock in the user's one empty file, `mapmoor-seats`,
//! at an offset made from the other file's inode number.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_UNLCK, F_WRLCK};

use super::shared;
use crate::sys::fork::Origin;
use crate::sys::retry;

/// A byte's number takes this many bits of the offset. APFS numbers its files in order.
const BYTE_BITS: u32 = 13;

/// Gives the kind of lock that the kernel answers with.
fn lock(file: &File, command: i32, kind: i16, at: i64) -> io::Result<i16> {
    let l_whence = libc::SEEK_SET as i16;
    let mut range = libc::flock { l_start: at, l_len: 1, l_pid: 0, l_type: kind, l_whence };
    // SAFETY: these commands take a `flock`.
    retry(|| nix::Error::result(unsafe { libc::fcntl(file.as_raw_fd(), command, &mut range) }))?;
    Ok(range.l_type)
}

fn try_lock_at(file: &File, at: i64) -> io::Result<bool> {
    match lock(file, F_OFD_SETLK, F_WRLCK, at) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        result => result.map(|_| true),
    }
}

/// Takes the lock on `byte`, if nobody has it.
pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    try_lock_at(file, byte.into())
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    lock(file, F_OFD_SETLK, F_UNLCK, byte.into()).map(drop)
}

/// The file of seats, opened anew, and the offset in it that stands for `byte` of `file`.
fn seat(file: &File, byte: u32) -> io::Result<(File, i64)> {
    assert!(byte < 1 << BYTE_BITS);
    let at = (file.metadata()?.ino() << BYTE_BITS | u64::from(byte)) % (1 << 62);
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    Ok((options.open(shared::path(b"mapmoor-seats"))?, at as i64))
}

/// Whether some [`Presence`] holds `byte`.
pub fn is_locked(file: &File, byte: u32) -> io::Result<bool> {
    let (seats, at) = seat(file, byte)?;
    Ok(lock(&seats, F_OFD_GETLK, F_WRLCK, at)? != F_UNLCK)
}

/// A lock that lasts until it is dropped, or this process and its forked children have all ended
/// or called `exec`.
pub struct Presence {
    seats: File,
    at: i64,
    origin: Origin,
}

impl Presence {
    /// Locks `byte` of the file that `open` gives, unless someone else has.
    pub fn take(byte: u32, open: impl FnOnce() -> io::Result<File>) -> io::Result<Option<Self>> {
        let (seats, at) = seat(&open()?, byte)?;
        Ok(try_lock_at(&seats, at)?.then(|| Self { seats, at, origin: Origin::here() }))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // Closing is not enough: a child may share the open file.
        if self.origin.is_here() {
            let _ = lock(&self.seats, F_OFD_SETLK, F_UNLCK, self.at);
        }
    }
}
