//! POSIX segments. macOS sizes each once, in whole pages, and tells little about them.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use nix::fcntl::OFlag;
use nix::sys::mman::{shm_open, shm_unlink};
use nix::sys::stat::Mode;

use super::huge::Pages;
use crate::sys::process::page_size;
use crate::sys::region::Region;
use crate::sys::shared_types::Facts;
use crate::sys::unix::descriptor::above_stdio;
use crate::sys::unsupported;

/// With its slash.
const LONGEST_NAME: usize = 31;

pub struct Segment(File, Vec<u8>);

pub fn name_space() -> io::Result<u64> {
    Ok(0)
}

impl Segment {
    fn new(name: &[u8], flags: OFlag) -> io::Result<Self> {
        let name = [b"/", name].concat();
        if name.len() > LONGEST_NAME {
            return Err(unsupported("a POSIX name of more than 30 bytes"));
        }
        // The descriptor is always close-on-exec.
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        let file = above_stdio(|| Ok(shm_open(&name[..], OFlag::O_RDWR | flags, mode)?))?;
        Ok(Self(file.into(), name))
    }

    pub fn open(name: &[u8]) -> io::Result<Self> {
        Self::new(name, OFlag::empty())
    }

    pub fn create(name: &[u8], _size: u64, mode: u32) -> io::Result<Self> {
        super::shared_file::check_private(mode)?;
        Self::new(name, OFlag::O_CREAT | OFlag::O_EXCL)
    }

    pub fn facts(&self) -> io::Result<Facts> {
        let (file, unit) = (self.0.metadata()?, page_size() as u64);
        Ok(Facts {
            identity: [0; 2],
            owner: file.uid(),
            mode: file.mode() & 0o777,
            size: file.len(),
            unit,
            is_blank: file.len() == 0,
        })
    }

    pub fn file(&self) -> Option<&File> {
        Some(&self.0)
    }

    pub fn map(&self, len: usize) -> io::Result<Region> {
        Pages::of_file(&self.0, len).map(Region::from)
    }

    /// The system does not say, so a crashed group's segment is never taken for stale.
    pub fn is_held(&self) -> bool {
        true
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(shm_unlink(&self.1[..])?)
    }

    pub fn id(&self) -> i64 {
        self.0.as_raw_fd().into()
    }
}
