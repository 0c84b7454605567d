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
        // The commands that take a `flock64`.
        let command = match owner {
            Owner::Process if cfg!(target_pointer_width = "32") => 14,
            Owner::Process => libc::F_SETLKW,
            Owner::Descriptor => libc::F_OFD_SETLKW,
        };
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
