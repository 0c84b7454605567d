//! POSIX segments, which Linux keeps as files in one folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::huge::Pages;
use super::shared_file;
use crate::sys::region::Region;
use crate::sys::shared_types::Facts;

pub struct Segment(File, PathBuf);

pub fn name_space() -> io::Result<u64> {
    Ok(0)
}

impl Segment {
    pub fn open(name: &[u8]) -> io::Result<Self> {
        let path = shared_file::path(name);
        Ok(Self(shared_file::open(&path)?, path))
    }

    pub fn create(name: &[u8], _size: u64, mode: u32) -> io::Result<Self> {
        let path = shared_file::path(name);
        Ok(Self(shared_file::create(&path, mode)?, path))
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

    pub fn file(&self) -> Option<&File> {
        Some(&self.0)
    }

    pub fn map(&self, len: usize) -> io::Result<Region> {
        Pages::of_file(&self.0, len).map(Region::from)
    }

    pub fn is_held(&self) -> bool {
        shared_file::may_be_in_use(&self.0)
    }

    pub fn remove(&self) -> io::Result<()> {
        shared_file::remove(&self.1)
    }

    pub fn id(&self) -> i64 {
        self.0.as_raw_fd().into()
    }
}
