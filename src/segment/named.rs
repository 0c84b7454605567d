//! A segment that has a name in the system, POSIX or System V, behind one interface.
#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::access::Mode;
use super::huge::HugePages;
use super::place::Place;
use super::{if_found, space};
use crate::Result;
use crate::error::Context;
use crate::sys::region::Region;
use crate::sys::{shared, sysv};

/// An open segment, not yet mapped.
pub enum Named {
    Posix(File, PathBuf),
    SystemV(sysv::Segment),
}

/// What the system says about a segment.
pub struct Facts {
    /// Differs from that of any earlier segment with the same name.
    pub identity: [u64; 2],
    pub owner: u32,
    pub size: u64,
    /// Nobody can have stored anything in it yet.
    pub is_blank: bool,
}

impl Named {
    pub fn find(place: &Place) -> Result<Option<Self>> {
        let found = match place {
            Place::Anonymous(_) => Ok(None),
            Place::Posix(name) => {
                let path = shared::path(name);
                if_found(shared::open(&path).map(|file| Self::Posix(file, path)))
            }
            Place::SystemV(key) => if_found(sysv::Segment::find(*key).map(Self::SystemV)),
        };
        found.context(|| "cannot open it")
    }

    /// Makes a blank segment, unless the name is taken.
    pub fn create(place: &Place, size: u64, mode: Mode, huge: HugePages) -> Result<Option<Self>> {
        match place {
            Place::Anonymous(_) => unreachable!("an anonymous segment has no name"),
            Place::Posix(name) => {
                let path = shared::path(name);
                match shared::create(&path, mode.bits()) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
                    file => Ok(Some(Self::Posix(file.context(|| "cannot create it")?, path))),
                }
            }
            Place::SystemV(key) => {
                Ok(space::system_v(*key, size, mode.bits(), huge)?.map(Self::SystemV))
            }
        }
    }

    pub fn facts(&self) -> Result<Facts> {
        let facts = match self {
            Self::Posix(file, _) => file.metadata().map(|file| Facts {
                identity: shared::identity(&file),
                owner: shared::owner(&file),
                size: file.len(),
                is_blank: file.is_file() && file.len() == 0,
            }),
            Self::SystemV(segment) => segment.status().map(|status| Facts {
                identity: [segment.0 as u64, status.changed_at],
                owner: status.owner,
                size: status.size,
                is_blank: !status.was_attached,
            }),
        };
        facts.context(|| "cannot examine it")
    }

    /// Sizes the segment and takes its memory, where making it did not.
    pub fn reserve(&self, size: u64) -> Result<()> {
        match self {
            Self::Posix(file, _) => space::reserve(file, size),
            Self::SystemV(_) => Ok(()),
        }
    }

    pub fn map(&self, size: u64) -> Result<Region> {
        match self {
            Self::Posix(file, _) => space::map(file, size),
            Self::SystemV(segment) => segment.attach(true).context(|| "cannot attach it"),
        }
    }

    /// Whether any process, with or without mapmoor, still has it. True if unsure.
    pub fn is_held(&self) -> bool {
        match self {
            Self::Posix(file, _) => shared::is_open_elsewhere(file),
            Self::SystemV(segment) => !segment.status().is_ok_and(|status| status.attachments == 0),
        }
    }

    pub fn remove(&self) -> Result<()> {
        let removed = match self {
            Self::Posix(_, path) => fs::remove_file(path),
            Self::SystemV(segment) => segment.remove(),
        };
        if_found(removed).map(drop).context(|| "cannot remove it")
    }

    /// The descriptor or the System V id.
    pub fn system_id(&self) -> i64 {
        match self {
            Self::Posix(file, _) => shared::descriptor(file),
            Self::SystemV(segment) => segment.0.into(),
        }
    }
}
