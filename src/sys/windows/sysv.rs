//! What stands for a System V segment under an arena: the section `Local\mapmoor-arena-KEY`.
//!
//! Only the creator keeps a handle, and others only views. So the key is free as soon as the
//! creator removes the segment or dies, while the memory lasts until the last process detaches.
//! The section's first page is a [`Header`], with what System V would know.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, process};

use super::descriptor::CloseOnFork;
use super::section::Section;
use super::{file, shared_file, user};
use crate::sys::deadline::Deadline;
use crate::sys::region::{Region, shared_struct};
use crate::sys::shared_types::Status;
use crate::sys::unsupported;

pub const CAN_OUTLIVE_CREATOR: bool = false;

const HEADER: usize = 4096;
const LIVE: u32 = u32::from_le_bytes(*b"mmV1");
const REMOVED: u32 = 1;
/// Sections cannot be listed, so each has a temporary file with this label and its key.
const LABEL: &str = "mapmoor-arena-";

shared_struct! {
    struct Header: 64 bytes {
        /// 0 until the rest is written; then `LIVE`, and at last `REMOVED`.
        state: AtomicU32,
        mode: AtomicU32,
        size: AtomicU64,
        creator_pid: AtomicU32,
    }
}

/// A key, and in the segment's creator a number that no other segment there has had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment(pub i32, u64);

/// What keeps each of this process's segments alive.
fn created() -> MutexGuard<'static, BTreeMap<u64, (Section, File)>> {
    static CREATED: Mutex<BTreeMap<u64, (Section, File)>> = Mutex::new(BTreeMap::new());
    CREATED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn name(key: i32) -> String {
    format!(r"Local\{LABEL}{key:08x}")
}

fn gone() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the segment is gone")
}

/// A key made from a file's identity, in the manner of `ftok`.
pub fn key_of(path: &Path, project: u8) -> io::Result<i32> {
    let [volume, number] = file::identity_at(path)?;
    Ok(i32::from_be_bytes([project, volume as u8, (number >> 8) as u8, number as u8]))
}

pub fn key_space() -> io::Result<u64> {
    Err(unsupported("the System V back end"))
}

pub fn key_spaces_in_use(_is_for_machine: bool) -> io::Result<Vec<u64>> {
    key_space().map(|space| vec![space])
}

/// No segment is ever stale here, so there is no need of it.
pub fn try_lock_table(_is_exclusive: bool) -> io::Result<Option<CloseOnFork<File>>> {
    Err(unsupported("such a lock"))
}

pub fn all() -> io::Result<Vec<(Segment, u64)>> {
    let row = |name: String| {
        let segment =
            Segment(u32::from_str_radix(name.get(LABEL.len()..)?.get(..8)?, 16).ok()? as i32, 0);
        Some((segment, segment.status().ok()?.size))
    };
    Ok(shared_file::names(LABEL).filter_map(row).collect())
}

/// The limits that may be why a segment could not be made, in words.
pub fn limits() -> String {
    "free some memory, or enlarge the paging file".into()
}

impl Segment {
    pub fn create(key: i32, size: usize, mode: u32, reserved: Option<usize>) -> io::Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        if reserved.is_some() {
            return Err(unsupported("shared memory in large pages"));
        }
        let section = Section::create(&name(key), HEADER as u64 + size as u64)?;
        let page = section.map(0, HEADER, true)?;
        let header = page.get::<Header>(0);
        header.mode.store(mode, Relaxed);
        header.size.store(size as u64, Relaxed);
        header.creator_pid.store(process::id(), Relaxed);
        header.state.store(LIVE, Release);
        let listing = shared_file::create_nameless(&format!("{LABEL}{key:08x}"), None)?;
        let serial = SERIAL.fetch_add(1, Relaxed);
        created().insert(serial, (section, listing));
        Ok(Self(key, serial))
    }

    pub fn find(key: i32) -> io::Result<Self> {
        Self(key, 0).open().map(|_| Self(key, 0))
    }

    /// The section, and its header's page.
    fn open(self) -> io::Result<(Section, Region)> {
        let open = || {
            let section = Section::open(&name(self.0), true)?;
            let page = section.map(0, HEADER, true)?;
            io::Result::Ok((page.get::<Header>(0).state.load(Acquire), section, page))
        };
        let is_unfinished = |opened: &io::Result<_>| matches!(opened, Ok((0, _, _)));
        match Deadline::after(Duration::from_secs(2)).retry(open, is_unfinished)? {
            (LIVE, section, page) => Ok((section, page)),
            (REMOVED, ..) => Err(gone()),
            _ => {
                Err(io::Error::other("the section of that key is not one that this mapmoor knows"))
            }
        }
    }

    pub fn status(self) -> io::Result<Status> {
        let (section, page) = self.open()?;
        let header = page.get::<Header>(0);
        Ok(Status {
            key: self.0,
            size: header.size.load(Relaxed),
            owner: user::owner(&section.0)?,
            mode: header.mode.load(Acquire),
            // Its creator, or it would be gone.
            attachments: 1,
            was_attached: true,
            creator_pid: header.creator_pid.load(Relaxed),
            changed_at: 0,
        })
    }

    pub fn set_mode(self, mode: u32) -> io::Result<()> {
        user::check_private(mode)?;
        self.open().map(|(_, page)| page.get::<Header>(0).mode.store(mode, Release))
    }

    pub fn attach(self, writable: bool) -> io::Result<Region> {
        let (section, page) = self.open()?;
        let size = page.get::<Header>(0).size.load(Relaxed);
        // The system refuses a view that is longer than the section.
        section.map(HEADER, size.try_into().or(Err(io::ErrorKind::OutOfMemory))?, writable)
    }

    /// Frees the key now, and the memory when the last process detaches. Only its creator
    /// calls this, perhaps twice: no other process ever finds a segment stale.
    pub fn remove(self) -> io::Result<()> {
        let Some((section, _listing)) = created().remove(&self.1) else { return Ok(()) };
        // Another process may have a handle for a moment yet.
        section.map(0, HEADER, true).map(|page| page.get::<Header>(0).state.store(REMOVED, Release))
    }
}
