//! Android and iOS kill an app that asks for a System V segment, so they have no arenas.

use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::sys::descriptor::CloseOnFork;
use crate::sys::region::Region;
use crate::sys::shared_types::Status;
use crate::sys::unsupported;

pub const CAN_OUTLIVE_CREATOR: bool = false;

fn refuse<T>() -> io::Result<T> {
    Err(unsupported("a System V segment, which an arena also is,"))
}

pub fn key_of(_path: &Path, _project: u8) -> io::Result<i32> {
    refuse()
}

pub fn key_space() -> io::Result<u64> {
    refuse()
}

pub fn key_spaces_in_use(_is_for_machine: bool) -> io::Result<Vec<u64>> {
    refuse()
}

pub fn try_lock_table(_is_exclusive: bool) -> io::Result<Option<CloseOnFork<File>>> {
    refuse()
}

pub fn all() -> io::Result<Vec<(Segment, u64)>> {
    Ok(Vec::new())
}

pub fn limits() -> String {
    "this system allows none".into()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment(pub i32, Infallible);

impl Segment {
    pub fn create(
        _key: i32,
        _size: usize,
        _mode: u32,
        _reserved: Option<usize>,
    ) -> io::Result<Self> {
        refuse()
    }

    pub fn find(_key: i32) -> io::Result<Self> {
        refuse()
    }

    pub fn status(self) -> io::Result<Status> {
        match self.1 {}
    }

    pub fn set_mode(self, _mode: u32) -> io::Result<()> {
        match self.1 {}
    }

    pub fn attach(self, _writable: bool) -> io::Result<Region> {
        match self.1 {}
    }

    pub fn remove(self) -> io::Result<()> {
        match self.1 {}
    }
}
