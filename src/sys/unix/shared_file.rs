//! Opening, making and sizing the files that processes map to share memory.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use nix::sys::resource::Resource;

use super::descriptor::above_stdio;
use super::{is_busy, process};
use crate::sys::deadline::Deadline;

pub fn owner(file: &Metadata) -> u32 {
    file.uid()
}

pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

fn options() -> OpenOptions {
    let mut options = File::options();
    // Anyone can put a link or a FIFO in the folder.
    options.read(true).write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

pub fn open(path: &Path) -> io::Result<File> {
    // A process that checks whether the file is in use has a lease on it for a moment.
    Deadline::after(Duration::from_secs(1)).retry(|| above_stdio(|| options().open(path)), is_busy)
}

pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    let file = above_stdio(|| options().create_new(true).mode(mode).open(path))?;
    // The umask may have taken some bits away.
    file.set_permissions(Permissions::from_mode(mode))
        .inspect_err(|_| drop(fs::remove_file(path)))?;
    Ok(file)
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

pub fn is_removed(file: &File, _path: &Path) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

pub fn resize(file: &File, len: u64) -> io::Result<()> {
    // Past this limit the kernel would answer with SIGXFSZ.
    match process::limit(Resource::RLIMIT_FSIZE) {
        Some(limit) if len > limit => {
            let cause = format!("RLIMIT_FSIZE is {limit} bytes; raise it (ulimit -f)");
            Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
        }
        _ => file.set_len(len),
    }
}
