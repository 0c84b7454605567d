//! Locks on single bytes of a file, which the system lifts when their holder dies.
//!
//! They belong to an open file, so they tell threads apart. They do not hinder mapped views.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::{check, code};

fn lock(file: &File, byte: u32, flags: u32) -> io::Result<bool> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.Offset = byte;
    // SAFETY: the file is not open for overlapped use, so the call is done with `place` on return.
    match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }) {
        Err(error) if code(&error) == ERROR_LOCK_VIOLATION => Ok(false),
        result => result.map(|()| true),
    }
}

/// Takes the lock on `byte`, if nobody has it.
pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    lock(file, byte, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY)
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    // SAFETY: the call touches no memory of this process.
    check(unsafe { UnlockFile(file.as_raw_handle(), byte, 0, 1, 0) })
}

/// Whether `byte` is locked through another open file than `file`.
pub fn is_locked(file: &File, byte: u32) -> io::Result<bool> {
    // The only way to ask is to take it. Shared, so that those who ask do not see each other.
    match lock(file, byte, LOCKFILE_FAIL_IMMEDIATELY)? {
        true => unlock(file, byte).map(|()| false),
        false => Ok(true),
    }
}

/// A lock that lasts until it is dropped or this process ends.
pub struct Presence {
    _file: File,
}

impl Presence {
    /// Locks `byte` of the file that `open` opens anew, unless someone else has.
    pub fn take(byte: u32, open: impl FnOnce() -> io::Result<File>) -> io::Result<Option<Self>> {
        let file = open()?;
        Ok(try_lock(&file, byte)?.then_some(Self { _file: file }))
    }
}
