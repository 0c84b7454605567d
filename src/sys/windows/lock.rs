//! Locks on single bytes of a file. They belong to an open file, and do not hinder mapped views.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::{check, code, shared_file};

fn lock(file: &File, byte: u32, flags: u32) -> io::Result<bool> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.Offset = byte;
    // SAFETY: the file is not open for overlapped use, so the call is done with `place` on return.
    match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }) {
        Err(error) if code(&error) == ERROR_LOCK_VIOLATION => Ok(false),
        result => result.map(|()| true),
    }
}

pub fn try_lock(file: &File, byte: u32) -> io::Result<bool> {
    lock(file, byte, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY)
}

pub fn unlock(file: &File, byte: u32) -> io::Result<()> {
    // SAFETY: the call touches no memory of this process.
    check(unsafe { UnlockFile(file.as_raw_handle(), byte, 0, 1, 0) })
}

pub struct LivenessLock {
    _file: File,
}

impl LivenessLock {
    pub fn take(file: &File, byte: u32) -> io::Result<Option<Self>> {
        let file = shared_file::reopen(file)?;
        Ok(try_lock(&file, byte)?.then_some(Self { _file: file }))
    }

    pub fn is_held(file: &File, byte: u32) -> io::Result<bool> {
        // The only way to ask is to take it. Shared, so that those who ask do not see each other.
        match lock(file, byte, LOCKFILE_FAIL_IMMEDIATELY)? {
            true => unlock(file, byte).map(|()| false),
            false => Ok(true),
        }
    }
}
