//! `fcntl` locks on ranges of a file, as MPI libraries take them.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::lock::request;

/// All of a file, however it grows.
pub const WHOLE_FILE: Range<u64> = 0..0;

/// Whose a lock is.
#[derive(Clone, Copy)]
pub enum Owner {
    /// It does not keep out the locks that this process takes otherwise.
    Process,
    /// It keeps out those too.
    Descriptor,
}

impl Owner {
    /// Those that take a `flock64`: the one that does not wait, and the one that does.
    fn commands(self) -> [i32; 2] {
        match self {
            Self::Process if cfg!(target_pointer_width = "32") => [13, 14],
            Self::Process => [libc::F_SETLK, libc::F_SETLKW],
            Self::Descriptor => [libc::F_OFD_SETLK, libc::F_OFD_SETLKW],
        }
    }
}

/// A lock, held.
pub struct RangeLock<'a> {
    file: &'a File,
    range: Range<i64>,
    command: i32,
}

impl<'a> RangeLock<'a> {
    /// Waits for it. Only a lock for writing keeps out readers.
    pub fn take(
        file: &'a File,
        range: Range<u64>,
        is_for_writing: bool,
        owner: Owner,
    ) -> io::Result<Self> {
        Self::request(file, range, is_for_writing, owner.commands()[1])
    }

    /// Fails if it would have to wait.
    pub fn try_take(
        file: &'a File,
        range: Range<u64>,
        is_for_writing: bool,
        owner: Owner,
    ) -> io::Result<Self> {
        Self::request(file, range, is_for_writing, owner.commands()[0])
    }

    fn request(
        file: &'a File,
        range: Range<u64>,
        is_for_writing: bool,
        command: i32,
    ) -> io::Result<Self> {
        let kind = if is_for_writing { libc::F_WRLCK } else { libc::F_RDLCK };
        let [start, end] = [range.start, range.end].map(|end| end.try_into().unwrap_or(i64::MAX));
        let range = start..end;
        request(file, command, kind, range.clone())?;
        Ok(Self { file, range, command })
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        let _ = request(self.file, self.command, libc::F_UNLCK, self.range.clone());
    }
}

/// Whether a file is on NFS, where other nodes see only what was read and written under a lock.
pub fn is_on_nfs(file: &File) -> bool {
    use nix::sys::statfs::{NFS_SUPER_MAGIC, fstatfs};
    fstatfs(file).is_ok_and(|facts| facts.filesystem_type() == NFS_SUPER_MAGIC)
}
