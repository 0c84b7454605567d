//! Reading and writing a user's file at given offsets.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle,
};

use super::{check, source};

/// Opens a file on a disk, or a folder, which the caller refuses by name.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.open(path).or_else(|error| match path.is_dir() {
        true => open_to_ask(path),
        false => Err(error),
    })?;
    source::check_on_disk(file.as_raw_handle()).map(|()| file)
}

fn open_to_ask(path: &Path) -> io::Result<File> {
    File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// [`open`] admits none.
pub fn is_device(_: &Metadata) -> bool {
    false
}

/// What tells an open file from all others.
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

pub fn read_at(file: &File, into: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(into, offset)
}

pub fn write_at(file: &File, from: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(from, offset)
}

/// Closing a file reports no error of an earlier write.
pub fn settle(_: &File) -> io::Result<()> {
    Ok(())
}

/// Has `handler` run at a normal exit, or when this library is unloaded.
pub fn at_exit(handler: extern "C" fn()) -> io::Result<()> {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    if atexit(handler) == 0 { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

pub const MAX_PIECES: usize = 256;

/// Windows gathers only whole pages, and without its cache, so the caller has to copy.
pub fn write_pieces(
    _: &File,
    _: &crate::sys::region::Region,
    _: &mut dyn Iterator<Item = (usize, usize)>,
    _: u64,
) -> bool {
    false
}
