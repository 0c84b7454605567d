//! Listing mapmoor's segments on this machine, and removing the stale ones.
//!
//! Both see what the calling user may open, in its own namespaces. Other programs' segments, and
//! anything that only looks like ours, are left out.
#![forbid(unsafe_code)]

use crate::Result;
use crate::arena::sweep as arenas;
use crate::group::{Purpose, sweep as groups};
use crate::segment::name::SegmentName;

/// What a segment is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// A group's segment from the default back end.
    Anonymous,
    /// A group's POSIX segment.
    Posix,
    /// A group's System V segment.
    SystemV,
    /// An arena.
    Arena,
    /// A shared file pointer.
    FilePointer,
}

/// One segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// What it is.
    pub kind: Kind,
    /// Its name, which may hold any bytes, or its key in hexadecimal.
    pub name: Vec<u8>,
    /// Its size in bytes.
    pub size: u64,
    /// The id of the user who made it.
    pub owner: u32,
    /// Whether a holder died without releasing it, and no process still holds it.
    pub is_stale: bool,
}

/// Lists the segments. Changes nothing.
pub fn list() -> Result<Vec<Entry>> {
    let (groups, arenas) = (groups::list()?, arenas::list()?);
    Ok(groups.into_iter().map(group).chain(arenas.into_iter().map(arena)).collect())
}

/// Removes the stale segments. Gives each one, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Entry, Result<()>)>> {
    let groups = groups::remove_stale()?.into_iter().map(|(it, outcome)| (group(it), outcome));
    let arenas = arenas::remove_stale()?.into_iter().map(|(it, outcome)| (arena(it), outcome));
    Ok(groups.chain(arenas).collect())
}

fn group(groups::Found { spec, owner, is_stale }: groups::Found) -> Entry {
    let (kind, name) = match spec.name {
        SegmentName::Anonymous(name) => (Kind::Anonymous, name),
        SegmentName::Posix(name) => (Kind::Posix, name),
        SegmentName::SystemV(key) => (Kind::SystemV, key_name(key)),
    };
    let kind = if spec.purpose == Purpose::FilePointer { Kind::FilePointer } else { kind };
    Entry { kind, name, size: spec.size, owner, is_stale }
}

fn arena(arenas::Found { status, capacity, is_stale }: arenas::Found) -> Entry {
    let name = key_name(status.key);
    Entry { kind: Kind::Arena, name, size: capacity, owner: status.owner, is_stale }
}

fn key_name(key: i32) -> Vec<u8> {
    format!("{key:#010x}").into_bytes()
}
