//! POSIX segments, which Linux keeps as files in one folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::huge::Pages;
use crate::sys::region::Region;
use crate::sys::shared;
use crate::sys::shared_types::Facts;

pub struct Segment(File, PathBuf);

/// A number that is equal in processes to which a name means the same, and that see one record.
pub fn name_space() -> io::Result<u64> {
    Ok(0)
}

impl Segment {
    pub fn open(name: &[u8]) -> io::Result<Self> {
        let path = shared::path(name);
        Ok(Self(shared::open(&path)?, path))
    }

    /// Makes a segment, unless the name is taken. It is empty until its [`Self::file`] is sized.
    pub fn create(name: &[u8], _size: u64, mode: u32) -> io::Result<Self> {
        let path = shared::path(name);
        Ok(Self(shared::create(&path, mode)?, path))
    }

    pub fn facts(&self) -> io::Result<Facts> {
        self.0.metadata().map(|file| Facts {
            identity: [file.dev(), file.ino()],
            owner: file.uid(),
            mode: file.mode() & 0o777,
            size: file.len(),
            unit: 1,
            is_blank: file.is_file() && file.len() == 0,
        })
    }

    /// The file to give a size to, on systems that make a segment empty.
    pub fn file(&self) -> Option<&File> {
        Some(&self.0)
    }

    pub fn map(&self, len: usize) -> io::Result<Region> {
        Pages::of_file(&self.0, len).map(Region::from)
    }

    /// Whether any process has it open or mapped, other than through this. True if unsure.
    pub fn is_held(&self) -> bool {
        is_open_elsewhere(&self.0)
    }

    pub fn remove(&self) -> io::Result<()> {
        shared::remove(&self.1)
    }

    /// The number by which C code knows it.
    pub fn id(&self) -> i64 {
        self.0.as_raw_fd().into()
    }
}

/// Whether any process has the file open or mapped, other than through `file`. True if unsure.
fn is_open_elsewhere(file: &File) -> bool {
    const F_SETSIG: i32 = 10;
    // SAFETY: these commands take an integer, and touch no memory.
    let set = |command, value: i32| unsafe { libc::fcntl(file.as_raw_fd(), command, value) == 0 };
    // The kernel grants a write lease only to a file's sole user. An open during the lease signals
    // its holder, so first choose a signal that does nothing by default.
    let alone = set(F_SETSIG, libc::SIGURG) && set(libc::F_SETLEASE, libc::F_WRLCK);
    set(libc::F_SETLEASE, libc::F_UNLCK);
    !alone
}
