//! What stands for a POSIX segment: the section of that name, which goes with its last handle.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::RemoteDesktop::ProcessIdToSessionId;

use super::section::Section;
use super::{check, process, user};
use crate::sys::region::Region;
use crate::sys::shared_types::Facts;

pub struct Segment(Section);

fn text(name: &[u8]) -> io::Result<&str> {
    std::str::from_utf8(name).map_err(|_| io::Error::other("a name must be UTF-8 on Windows"))
}

pub fn name_space() -> io::Result<u64> {
    let mut session = 0;
    // SAFETY: the call stores one number.
    check(unsafe { ProcessIdToSessionId(std::process::id(), &mut session) })
        .map(|()| session.into())
}

impl Segment {
    pub fn open(name: &[u8]) -> io::Result<Self> {
        Section::open(text(name)?, true).map(Self)
    }

    pub fn create(name: &[u8], size: u64, mode: u32) -> io::Result<Self> {
        user::check_private(mode)?;
        Section::create(text(name)?, size).map(Self)
    }

    /// Sections have no identity, but none outlives its holders to be mistaken for a later one.
    pub fn facts(&self) -> io::Result<Facts> {
        let (owner, size, unit) =
            (user::owner(&self.0.0)?, self.0.size()?, process::page_size() as u64);
        Ok(Facts { identity: [0; 2], owner, mode: 0o600, size, unit, is_blank: false })
    }

    pub fn file(&self) -> Option<&File> {
        None
    }

    pub fn map(&self, len: usize) -> io::Result<Region> {
        self.0.map(0, len, true)
    }

    /// It could not have been opened otherwise.
    pub fn is_held(&self) -> bool {
        true
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(())
    }

    pub fn id(&self) -> i64 {
        self.0.0.as_raw_handle().expose_provenance() as i64
    }
}
