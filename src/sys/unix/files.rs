//! Opening, making and sizing the files that processes map to share memory.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};

/// The user whom new files belong to.
pub fn user() -> u32 {
    nix::unistd::geteuid().as_raw()
}

/// The user whom a file belongs to.
pub fn owner(file: &Metadata) -> u32 {
    file.uid()
}

/// A file's permissions.
pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

pub fn options() -> OpenOptions {
    let mut options = File::options();
    // Anyone can put a link or a FIFO in the folder.
    options.read(true).write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

pub fn open(path: &Path) -> io::Result<File> {
    // Not blocking also means not waiting for the moment that a check for holders takes.
    for _ in 0..1000 {
        match options().open(path) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            result => return result,
        }
    }
    Err(io::ErrorKind::WouldBlock.into())
}

/// Makes an empty file with exactly these permissions, unless the name is taken.
pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    let file = options().create_new(true).mode(mode).open(path)?;
    file.set_permissions(Permissions::from_mode(mode))
        .inspect_err(|_| drop(fs::remove_file(path)))?;
    Ok(file)
}

/// Frees a file's name now, though it may be open and mapped.
pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Whether a file that was opened as `path` has lost that name.
pub fn is_removed(file: &File, _path: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// Gives a file `len` bytes, with no memory behind them yet.
pub fn resize(file: &File, len: u64) -> io::Result<()> {
    // Past this limit the kernel would answer with SIGXFSZ.
    #[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
    match getrlimit(Resource::RLIMIT_FSIZE)?.0 {
        limit if limit != libc::RLIM_INFINITY && len > u64::from(limit) => {
            let cause = format!("RLIMIT_FSIZE is {limit} bytes; raise it (ulimit -f)");
            Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
        }
        _ => file.set_len(len),
    }
}
