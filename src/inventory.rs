//! Listing mapmoor's segments on this machine, and removing the stale ones.
//!
//! Both see what the calling user may open, in its own namespaces. Other programs' segments, and
//! anything that only looks like ours, are left out.
#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::fs::File;

use crate::Result;
use crate::error::Context;
use crate::segment::control::{self, Control, Purpose, Terms};
use crate::segment::place::Place;
use crate::segment::record::{Record, Verdict};
use crate::segment::{keyed, sweep};
use crate::sys::{data_file, shared, sysv};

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
    let mut seen = HashSet::new();
    let mut entries: Vec<_> = shared::find_nameless(control::LABEL)
        .filter_map(|file| anonymous(file, &mut seen))
        .collect();
    entries.extend(records()?.filter_map(|record| named(&record, &record.read().ok()??)));
    entries.extend(arenas()?.filter_map(arena));
    Ok(entries)
}

/// Removes the stale segments. Gives each one, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Entry, Result<()>)>> {
    let named = records()?.filter_map(|record| {
        let Some(control) = record.read().ok()? else { return record.remove().ok().and(None) };
        let entry = named(&record, &control);
        match record.tidy(&control) {
            Ok(Verdict::Stale(_)) => Some((entry?, Ok(()))),
            outcome => Some((entry.filter(|entry| entry.is_stale)?, Err(outcome.err()?))),
        }
    });
    let keyed = arenas()?.filter_map(|segment| {
        let entry = arena(segment).filter(|entry| entry.is_stale)?;
        let outcome = keyed::reclaim(segment).map(|removed| removed.then_some(())).transpose()?;
        Some((entry, outcome))
    });
    Ok(named.chain(keyed).collect())
}

/// A record whose gate is taken is passed over: its segment is just being joined or left.
fn records() -> Result<impl Iterator<Item = Record>> {
    let all = sweep::records().context(|| format!("cannot list {}", shared::FOLDER))?;
    Ok(all.filter_map(|(address, _)| Record::try_enter(&address).ok()?))
}

fn arenas() -> Result<impl Iterator<Item = sysv::Segment>> {
    sweep::arenas().context(|| "cannot list System V segments")
}

fn anonymous(file: File, seen: &mut HashSet<[u64; 2]>) -> Option<Entry> {
    let facts = file.metadata().ok()?;
    seen.insert(data_file::identity(&file, &facts).ok()?).then_some(())?;
    Some(group(Control::open(file).ok()??.terms(), shared::owner(&facts), false))
}

fn named(record: &Record, control: &Control) -> Option<Entry> {
    let is_stale = match record.judge(control).ok()? {
        Verdict::Live(_) | Verdict::Lingering => false,
        Verdict::Stale(_) => true,
        Verdict::Obsolete => return None,
    };
    Some(group(control.terms(), record.owner(), is_stale))
}

fn group(terms: &Terms, owner: u32, is_stale: bool) -> Entry {
    let (kind, name) = match &terms.place {
        Place::Anonymous(name) => (Kind::Anonymous, name.clone()),
        Place::Posix(name) => (Kind::Posix, name.clone()),
        Place::SystemV(key) => (Kind::SystemV, key_name(*key)),
    };
    let kind = if terms.purpose == Purpose::FilePointer { Kind::FilePointer } else { kind };
    Entry { kind, name, size: terms.size, owner, is_stale }
}

fn arena(segment: sysv::Segment) -> Option<Entry> {
    let keyed::Found { status, capacity, is_stale } = keyed::examine(segment).ok()??;
    let name = key_name(status.key);
    Some(Entry { kind: Kind::Arena, name, size: capacity, owner: status.owner, is_stale })
}

fn key_name(key: i32) -> Vec<u8> {
    format!("{key:#010x}").into_bytes()
}
