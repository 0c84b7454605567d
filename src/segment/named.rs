//! A segment that has a name in the system, POSIX or System V, behind one interface.
#![forbid(unsafe_code)]

use std::io;

use super::access::Permissions;
use super::huge::HugePages;
use super::name::SegmentName;
use super::reserve;
use crate::error::{Context, ensure};
use crate::sys::portable::if_found;
use crate::sys::region::Region;
use crate::sys::shared_types::Facts;
use crate::sys::{posix, sysv};
use crate::units::Bytes;
use crate::{Result, range};

/// An open segment, not yet mapped.
pub enum NamedSegment {
    Posix(posix::Segment),
    SystemV(sysv::Segment),
}

impl NamedSegment {
    pub fn find(name: &SegmentName) -> Result<Option<Self>> {
        let found = match name {
            SegmentName::Anonymous(_) => Ok(None),
            SegmentName::Posix(name) => if_found(posix::Segment::open(name).map(Self::Posix)),
            SegmentName::SystemV(key) => if_found(sysv::Segment::find(*key).map(Self::SystemV)),
        };
        found.context(|| "cannot open it")
    }

    /// Makes a blank segment, unless the name is taken.
    pub fn create(
        name: &SegmentName,
        size: u64,
        permissions: Permissions,
        huge: HugePages,
    ) -> Result<Option<Self>> {
        match name {
            SegmentName::Anonymous(_) => unreachable!("an anonymous segment has no name"),
            SegmentName::Posix(name) => {
                match posix::Segment::create(name, size, permissions.bits()) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
                    made => Ok(Some(Self::Posix(made.context(|| "cannot create it")?))),
                }
            }
            SegmentName::SystemV(key) => {
                Ok(reserve::system_v(*key, size, permissions.bits(), huge)?.map(Self::SystemV))
            }
        }
    }

    pub fn facts(&self) -> Result<Facts> {
        let facts = match self {
            Self::Posix(segment) => segment.facts(),
            Self::SystemV(segment) => segment.status().map(|status| Facts {
                identity: [segment.0 as u64, status.changed_at],
                owner: status.owner,
                mode: status.mode,
                size: status.size,
                unit: 1,
                is_blank: !status.was_attached,
            }),
        };
        facts.context(|| "cannot examine it")
    }

    /// Sizes the segment and takes its memory, where making it did not.
    pub fn reserve(&self, size: u64) -> Result<()> {
        match self {
            Self::Posix(segment) => segment.file().map_or(Ok(()), |file| reserve::file(file, size)),
            Self::SystemV(_) => Ok(()),
        }
    }

    pub fn map(&self, size: u64) -> Result<Region> {
        match self {
            Self::Posix(segment) => segment
                .map(range::addressable(size)?)
                .context(|| format!("cannot map {}", Bytes(size))),
            Self::SystemV(segment) => segment.attach(true).context(|| "cannot attach it"),
        }
    }

    /// Whether any process, with or without mapmoor, still has it. True if unsure.
    pub fn is_held(&self) -> bool {
        match self {
            Self::Posix(segment) => segment.is_held(),
            Self::SystemV(segment) => !segment.status().is_ok_and(|status| status.attachments == 0),
        }
    }

    pub fn remove(&self) -> Result<()> {
        let removed = match self {
            Self::Posix(segment) => segment.remove(),
            Self::SystemV(segment) => segment.remove(),
        };
        if_found(removed).map(drop).context(|| "cannot remove it")
    }

    /// The descriptor, the handle or the System V id.
    pub fn system_id(&self) -> i64 {
        match self {
            Self::Posix(segment) => segment.id(),
            Self::SystemV(segment) => segment.0.into(),
        }
    }
}

/// Refuses a segment of another size. Making it fit would take memory from under its users.
pub fn check_size(facts: &Facts, size: u64) -> Result<()> {
    ensure!(
        facts.size == size.next_multiple_of(facts.unit),
        Mismatch,
        "it has {}, but this rank asks for {}",
        Bytes(facts.size),
        Bytes(size)
    );
    Ok(())
}
