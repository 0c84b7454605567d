//! Files that processes map to share memory. They lie in a folder of the user's own, and are
//! marked as temporary, so that the system keeps them in memory while it has room.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_TEMPORARY, FILE_FLAG_DELETE_ON_CLOSE,
};

use super::{file, user};
use crate::sys::unsupported;

pub const FOLDER: &str = r"%USERPROFILE%\AppData\Local\Temp\mapmoor";

/// Not from `TEMP`, which may differ between ranks or be open to other users.
fn folder() -> &'static Path {
    static KNOWN: OnceLock<PathBuf> = OnceLock::new();
    KNOWN.get_or_init(|| {
        // An account with no profile gets an error that shows the path, at its first use.
        user::profile()
            .unwrap_or_else(|_| "<no user profile>".into())
            .join(r"AppData\Local\Temp\mapmoor")
    })
}

/// The user whom a file belongs to. No other can write to the folder.
pub fn owner(_: &Metadata) -> u32 {
    user::id()
}

pub fn mode(_: &Metadata) -> u32 {
    0o600
}

pub fn path(name: &[u8]) -> PathBuf {
    folder().join(&*String::from_utf8_lossy(name))
}

fn unique_path(label: &str) -> io::Result<PathBuf> {
    Ok(folder().join(format!("{label}.{:016x}", getrandom::u64().map_err(io::Error::other)?)))
}

/// The names in the folder that start with `prefix`.
pub(super) fn names(prefix: &str) -> impl Iterator<Item = String> + use<> {
    let (entries, prefix) =
        (fs::read_dir(folder()).into_iter().flatten().flatten(), prefix.to_owned());
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(move |name| name.starts_with(&prefix))
}

fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).attributes(FILE_ATTRIBUTE_TEMPORARY);
    options
}

pub fn open(path: &Path) -> io::Result<File> {
    options().open(path)
}

fn create_with(path: &Path, flags: u32) -> io::Result<File> {
    fs::create_dir_all(folder())?;
    options().create_new(true).custom_flags(flags).open(path)
}

pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    user::check_private(mode).and_then(|()| create_with(path, 0))
}

pub fn remove(path: &Path) -> io::Result<()> {
    // Deleting is refused while a file is mapped, and would keep the name until the last close.
    let aside = unique_path("removed")?;
    fs::rename(path, &aside)?;
    options().custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(aside).map(drop)
}

pub fn is_removed(file: &File, path: &Path) -> io::Result<bool> {
    match file::identity_at(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        named => Ok(named? != file::identity(file, &file.metadata()?)?),
    }
}

pub fn create_nameless(label: &str, reserved: Option<usize>) -> io::Result<File> {
    match reserved {
        Some(_) => Err(unsupported("shared memory in large pages")),
        None => create_with(&unique_path(label)?, FILE_FLAG_DELETE_ON_CLOSE),
    }
}

/// The system itself refuses to cut a file that is mapped.
pub fn seal(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn reopen(file: &File) -> io::Result<File> {
    file::reopen(file.as_raw_handle(), GENERIC_READ | GENERIC_WRITE)
}

pub fn find_nameless(label: &str) -> Box<dyn Iterator<Item = File>> {
    Box::new(names(&format!("{label}.")).filter_map(|name| open(&folder().join(name)).ok()))
}

/// No other program has cause to use mapmoor's own folder.
pub fn may_be_in_use(_: &File) -> bool {
    false
}

pub fn resize(file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)
}

/// The same, which takes their room on the disk now, so that no later touch can fail.
pub fn allocate(file: &File, len: u64) -> io::Result<()> {
    resize(file, len)
}

/// Nothing to ask beforehand: [`allocate`] reports a full disk.
pub fn room(_: &File) -> io::Result<Option<(u64, u64)>> {
    Ok(None)
}
