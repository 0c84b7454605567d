//! Locks on single bytes of a file.
//!
//! They belong to an open file description, so each rank needs its own, and macOS cannot open a
//! nameless file again. So a [`LivenessLock`] is a lock in one empty file that each user has, at an
//! offset made from the other file's inode number.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_UNLCK, F_WRLCK};

use super::shared_file;
use crate::sys::fork::Generation;
use crate::sys::unix::{file, retry};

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

pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    try_lock_at(file, byte.into())
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    lock(file, F_OFD_SETLK, F_UNLCK, byte.into()).map(drop)
}

/// The user's file of locks, opened anew, and the offset in it that stands for `byte` of `file`.
fn stand_in(file: &File, byte: u32) -> io::Result<(File, i64)> {
    assert!(byte < 1 << BYTE_BITS);
    let at = (file.metadata()?.ino() << BYTE_BITS | u64::from(byte)) % (1 << 62);
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    // Ranks of every release must use the same name.
    Ok((file::open(&shared_file::path(b"mapmoor-seats"), &options)?, at as i64))
}

/// Forked children keep the lock, until they end or call `exec`.
pub struct LivenessLock {
    locks: File,
    at: i64,
    generation: Generation,
}

impl LivenessLock {
    pub fn take(file: &File, byte: u32) -> io::Result<Option<Self>> {
        let (locks, at) = stand_in(file, byte)?;
        Ok(try_lock_at(&locks, at)?.then(|| Self { locks, at, generation: Generation::current() }))
    }

    pub fn is_held(file: &File, byte: u32) -> io::Result<bool> {
        let (locks, at) = stand_in(file, byte)?;
        Ok(lock(&locks, F_OFD_GETLK, F_WRLCK, at)? != F_UNLCK)
    }
}

impl Drop for LivenessLock {
    fn drop(&mut self) {
        // Closing is not enough: a child may share the open file.
        if self.generation.is_current() {
            let _ = lock(&self.locks, F_OFD_SETLK, F_UNLCK, self.at);
        }
    }
}
