//! Files that processes map to share memory. They lie in a folder of the user's own.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};

use crate::sys::unix;
pub use crate::sys::unix::shared_file::{is_removed, mode, open, owner, remove, resize};
use crate::sys::unsupported;

pub const FOLDER: &str = "$(getconf DARWIN_USER_DIR)";

/// The path of the file `name`, which has no slash in it. The folder is not the temporary one,
/// which the system clears of old files, in use or not.
pub fn path(name: &[u8]) -> PathBuf {
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the buffer has the stated length.
    unsafe { libc::confstr(libc::_CS_DARWIN_USER_DIR, folder.as_mut_ptr().cast(), folder.len()) };
    let folder = CStr::from_bytes_until_nul(&folder).ok().filter(|folder| !folder.is_empty());
    // An account with no such folder gets an error that shows the path, at its first use.
    let folder = folder.unwrap_or(c"/<no DARWIN_USER_DIR>");
    Path::new(OsStr::from_bytes(folder.to_bytes())).join(OsStr::from_bytes(name))
}

/// Other users would look for a group's control file in their own folders.
pub(super) fn check_private(mode: u32) -> io::Result<()> {
    if mode & 0o077 == 0 { Ok(()) } else { Err(unsupported("a group of several users")) }
}

pub fn create(path: &Path, mode: u32) -> io::Result<File> {
    check_private(mode).and_then(|()| unix::shared_file::create(path, mode))
}

pub fn create_nameless(label: &str, reserved: Option<usize>) -> io::Result<File> {
    if reserved.is_some() {
        return Err(unsupported("a huge page"));
    }
    let path =
        path(format!("{label}.{:016x}", getrandom::u64().map_err(io::Error::other)?).as_bytes());
    create(&path, 0o600).and_then(|file| remove(&path).map(|()| file))
}

/// macOS has no seals.
pub fn seal(_: &File) -> io::Result<()> {
    Ok(())
}

/// A file that has no name is only duplicated. Nobody relies on the locks of such a file, since a
/// `LivenessLock` is taken elsewhere.
pub fn reopen(file: &File) -> io::Result<File> {
    let (own, mut path) = (file.metadata()?, PathBuf::new());
    if own.nlink() > 0 {
        fcntl(file, FcntlArg::F_GETPATH(&mut path))?;
        match open(&path) {
            Ok(again) if again.metadata()?.ino() == own.ino() => return Ok(again),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    file.try_clone()
}

/// Another process's nameless files cannot be opened.
pub fn find_nameless(_label: &str) -> Box<dyn Iterator<Item = File>> {
    Box::new(std::iter::empty())
}

/// The system does not say, but no other program has cause to use our names in this user's folder.
pub fn may_be_in_use(_: &File) -> bool {
    false
}

/// Gives a file `len` bytes, and takes their room on the disk now, so that no later touch can fail.
pub fn allocate(file: &File, len: u64) -> io::Result<()> {
    let facts = file.metadata()?;
    // A POSIX segment can be sized only once.
    if facts.len() >= len {
        return Ok(());
    }
    if facts.is_file() {
        let mut room = libc::fstore_t {
            fst_flags: libc::F_ALLOCATEALL,
            fst_posmode: libc::F_PEOFPOSMODE,
            fst_offset: 0,
            fst_length: len as i64,
            fst_bytesalloc: 0,
        };
        fcntl(file, FcntlArg::F_PREALLOCATE(&mut room))?;
    }
    resize(file, len)
}

/// Nothing to ask beforehand: [`allocate`] reports a full disk.
pub fn room(_: &File) -> io::Result<Option<(u64, u64)>> {
    Ok(None)
}
