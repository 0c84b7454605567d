//! Listing mapmoor's segments on this machine, and removing the stale ones.
//!
//! Both see what the calling user may open, in its own namespaces. Other programs' segments, and
//! anything that only looks like ours, are left out.
#![forbid(unsafe_code)]

use crate::Result;
use crate::arena::sweep as arenas;
use crate::group::{Purpose, sweep as groups};
use crate::segment::name::SegmentName;
use crate::segment::transient::{self, sweep as transients};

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
    /// A segment that processes attach to later.
    Segment,
    /// A queue of messages.
    Queue,
}

/// One segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// What it is.
    pub kind: Kind,
    /// Its name, which may hold any bytes, or else its token, or its key in hexadecimal.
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
    let groups = groups::list()?.into_iter().map(group);
    let arenas = arenas::list()?.into_iter().map(arena);
    Ok(groups.chain(arenas).chain(transients::list()?.into_iter().map(transient)).collect())
}

/// Removes the stale segments. Gives each one, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Entry, Result<()>)>> {
    let groups = groups::remove_stale()?.into_iter().map(|(it, outcome)| (group(it), outcome));
    let arenas = arenas::remove_stale()?.into_iter().map(|(it, outcome)| (arena(it), outcome));
    let transients = transients::remove_stale()?.into_iter();
    Ok(groups
        .chain(arenas)
        .chain(transients.map(|(it, outcome)| (transient(it), outcome)))
        .collect())
}

fn group(groups::Found { spec, owner, is_stale, .. }: groups::Found) -> Entry {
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

fn transient(transients::Found { kind, name, size, owner, is_stale }: transients::Found) -> Entry {
    let kind = if kind == transient::Kind::Queue { Kind::Queue } else { Kind::Segment };
    Entry { kind, name, size, owner, is_stale }
}

fn key_name(key: i32) -> Vec<u8> {
    format!("{key:#010x}").into_bytes()
}
