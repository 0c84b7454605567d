//! Opening and reading the files that loaders serve.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;

/// Opens any kind of file for reading, without waiting for a FIFO's writer.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// A descriptor of our own for the file behind a C caller's, which must be open for reading.
pub fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: any number may be tried, and the copy belongs to nobody else.
    let file = unsafe {
        File::from_raw_fd(Errno::result(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3))?)
    };
    match file.read_at(&mut [], 0) {
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => Err(error),
        _ => Ok(file),
    }
}

/// The same file, such that [`read_at`] does not move the position of any other descriptor.
pub fn detach(file: File) -> io::Result<File> {
    Ok(file)
}

/// Fills `destination` from `offset`, whatever the file's position.
pub fn read_at(file: &File, offset: u64, destination: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(destination, offset)
}
