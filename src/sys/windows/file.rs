//! Reading and writing a user's file at given offsets.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{
    ERROR_HANDLE_EOF, ERROR_INVALID_HANDLE, GENERIC_READ, HANDLE,
};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::{check, code};
use crate::sys::OutBuffer;
use crate::sys::region::Region;

pub const MAX_PIECES: usize = 256;

/// Opens a file on a disk, or a folder, which the caller refuses by name.
pub fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
    let file = options.open(path).or_else(|error| match path.is_dir() {
        true => open_to_ask(path),
        false => Err(error),
    })?;
    check_on_disk(file.as_raw_handle()).map(|()| file)
}

fn open_to_ask(path: &Path) -> io::Result<File> {
    File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// [`open`] admits none.
pub fn is_device(_: &Metadata) -> bool {
    false
}

pub fn identity(file: &File, _: &Metadata) -> io::Result<[u64; 2]> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the call fills `facts`.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) })?;
    let number = u64::from(facts.nFileIndexHigh) << 32 | u64::from(facts.nFileIndexLow);
    Ok([facts.dwVolumeSerialNumber.into(), number])
}

pub(super) fn identity_at(path: &Path) -> io::Result<[u64; 2]> {
    let file = open_to_ask(path)?;
    identity(&file, &file.metadata()?)
}

/// This moves the file's position.
pub fn read_at(file: &File, mut into: OutBuffer<'_>, offset: u64) -> io::Result<usize> {
    let (mut place, mut count) = (OVERLAPPED::default(), 0);
    place.Anonymous.Anonymous.Offset = offset as u32;
    place.Anonymous.Anonymous.OffsetHigh = (offset >> 32) as u32;
    let (start, len) = (into.as_mut_ptr(), into.len().min(1 << 30) as u32);
    // SAFETY: the system writes no more than `len` bytes. The file is not open for overlapped use,
    // so the call is done with them on return.
    match check(unsafe { ReadFile(file.as_raw_handle(), start, len, &mut count, &mut place) }) {
        Err(error) if code(&error) == ERROR_HANDLE_EOF => Ok(0),
        result => result.map(|()| count as usize),
    }
}

pub fn write_at(file: &File, from: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(from, offset)
}

/// Closing a file reports no error of an earlier write.
pub fn check_close(_: &File) -> io::Result<()> {
    Ok(())
}

/// Windows gathers only whole pages, and without its cache.
pub fn write_pieces(_: &File, _: &Region, _: &[Range<usize>], _: u64) -> bool {
    false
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

pub(super) fn reopen(handle: HANDLE, access: u32) -> io::Result<File> {
    check_on_disk(handle)?;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the system checks the handle, and the new one belongs to nobody else.
    unsafe { super::own(ReOpenFile(handle, access, sharing, 0)) }.map(File::from)
}

/// A file's metadata does not tell a pipe or a console from a regular file.
fn check_on_disk(handle: HANDLE) -> io::Result<()> {
    // SAFETY: the system checks the handle.
    match unsafe { GetFileType(handle) } {
        FILE_TYPE_DISK => Ok(()),
        _ => Err(io::Error::other("it is a pipe or a device, not a regular file")),
    }
}
