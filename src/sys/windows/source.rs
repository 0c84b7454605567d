//! Opening and reading the files that loaders serve.

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_INVALID_HANDLE, GENERIC_READ, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_TYPE_DISK, GetFileType, ReOpenFile,
};

/// Opens a file on a disk for reading.
pub fn open(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    check_on_disk(file.as_raw_handle())?;
    Ok(file)
}

/// A file of our own for the one behind a descriptor of the C runtime.
pub fn duplicate(descriptor: i32) -> io::Result<File> {
    unsafe extern "C" {
        fn _get_osfhandle(descriptor: i32) -> isize;
    }
    // SAFETY: the C runtime checks the number.
    match (descriptor >= 0).then(|| unsafe { _get_osfhandle(descriptor) }) {
        Some(handle @ 1..) => reopen(handle as HANDLE, GENERIC_READ),
        _ => Err(io::Error::from_raw_os_error(ERROR_INVALID_HANDLE as i32)),
    }
}

/// The same file, such that [`read_at`] does not move the position of any other handle.
pub fn detach(file: File) -> io::Result<File> {
    reopen(file.as_raw_handle(), GENERIC_READ)
}

/// Fills `destination` from `offset`. This moves the file's position.
pub fn read_at(file: &File, mut offset: u64, mut destination: &mut [u8]) -> io::Result<()> {
    while !destination.is_empty() {
        let count = file.seek_read(destination, offset)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        offset += count as u64;
        destination = &mut destination[count..];
    }
    Ok(())
}

pub(super) fn reopen(handle: HANDLE, access: u32) -> io::Result<File> {
    check_on_disk(handle)?;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the system checks the handle, and the new one belongs to nobody else.
    unsafe { super::own(ReOpenFile(handle, access, sharing, 0)) }.map(File::from)
}

/// A file's metadata does not tell a pipe or a console from a regular file.
pub(super) fn check_on_disk(handle: HANDLE) -> io::Result<()> {
    // SAFETY: the system checks the handle.
    match unsafe { GetFileType(handle) } {
        FILE_TYPE_DISK => Ok(()),
        _ => Err(io::Error::other("it is a pipe or a device, not a regular file")),
    }
}
