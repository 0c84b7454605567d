//! Android has no POSIX segments.

use std::fs::File;
use std::io;

use crate::sys::region::Region;
use crate::sys::shared_types::Facts;
use crate::sys::unsupported;

fn refuse<T>() -> io::Result<T> {
    Err(unsupported("the POSIX back end"))
}

pub fn name_space() -> io::Result<u64> {
    refuse()
}

pub enum Segment {}

impl Segment {
    pub fn open(_name: &[u8]) -> io::Result<Self> {
        refuse()
    }

    pub fn create(_name: &[u8], _size: u64, _mode: u32) -> io::Result<Self> {
        refuse()
    }

    pub fn facts(&self) -> io::Result<Facts> {
        match *self {}
    }

    pub fn file(&self) -> Option<&File> {
        match *self {}
    }

    pub fn map(&self, _len: usize) -> io::Result<Region> {
        match *self {}
    }

    pub fn is_held(&self) -> bool {
        match *self {}
    }

    pub fn remove(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn id(&self) -> i64 {
        match *self {}
    }
}
