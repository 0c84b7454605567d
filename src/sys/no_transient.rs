//! Only Linux lets a process attach to a System V segment that has been removed.

use std::convert::Infallible;
use std::io;

use super::region::Region;
use super::sysv::Segment;

fn refuse<T>() -> io::Result<T> {
    Err(super::unsupported("a segment or queue that processes attach to later"))
}

pub fn check_support() -> io::Result<()> {
    refuse()
}

pub fn by_id(_id: i32) -> io::Result<Segment> {
    refuse()
}

pub fn attach_at(_: Segment, _address: usize, _len: usize, _writable: bool) -> io::Result<Region> {
    refuse()
}

pub struct Marks(Infallible);

impl Marks {
    pub fn open(_: Segment) -> io::Result<Self> {
        refuse()
    }

    pub fn set(&self, _mark: u32) -> io::Result<()> {
        match self.0 {}
    }

    pub fn clear(&self, _mark: u32) {
        match self.0 {}
    }

    pub fn is_set_by_another(&self, _mark: u32) -> io::Result<bool> {
        match self.0 {}
    }
}
