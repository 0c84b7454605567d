//! Reading and writing a user's file at given offsets.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::retry;

/// Opens a file without waiting for the other end, should it be a FIFO.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Whether a file is a device, such as `/dev/null`, which benchmarks write to.
pub fn is_device(facts: &Metadata) -> bool {
    facts.file_type().is_char_device() || facts.file_type().is_block_device()
}

/// What tells an open file from all others.
pub fn identity(_: &File, facts: &Metadata) -> io::Result<[u64; 2]> {
    Ok([facts.dev(), facts.ino()])
}

pub fn read_at(file: &File, into: &mut [u8], offset: u64) -> io::Result<usize> {
    retry(|| file.read_at(into, offset))
}

pub fn write_at(file: &File, from: &[u8], offset: u64) -> io::Result<usize> {
    retry(|| file.write_at(from, offset))
}

/// Reports a write error that the file system holds back until a close, as NFS does.
pub fn settle(file: &File) -> io::Result<()> {
    match nix::unistd::close(file.try_clone()?) {
        Err(nix::Error::EINTR) => Ok(()),
        result => Ok(result?),
    }
}

/// Has `handler` run at a normal exit, or when this library is unloaded.
pub fn at_exit(handler: extern "C" fn()) -> io::Result<()> {
    // SAFETY: the C library runs the handler no later than it unloads its code.
    let failed = unsafe { libc::atexit(handler) } != 0;
    if failed { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
}
