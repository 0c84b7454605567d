//! A group's control data: what its ranks agreed on, and which of them are present.
//!
//! It is a file of its own, because a segment's bytes are all the user's and because an original
//! MPICH2 rank would cut off a trailer. Format 1, in the machine's byte order, is a [`Header`], one
//! line for the group's barrier, and a [`Seat`] for each rank.
//!
//! A rank locks byte `1 + rank` of the file, then marks its seat taken; it marks the seat left, then
//! unlocks. The kernel lifts a dead process's locks, so a taken seat with no lock means a death, and
//! a slow or stopped rank cannot be mistaken for one. A rank that dies before it marks its seat has
//! not arrived.

use std::fs::File;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use super::place::{MAX_NAME, Place};
use super::space;
use crate::Result;
use crate::error::{Context, ensure, error};
use crate::sys::presence::{self, Presence};
use crate::sys::region::{Atomics, Region, shared_struct};
use crate::sys::{peer, shared};

/// The most ranks in a group.
pub const MAX_RANKS: u32 = 4096;
/// What `/proc` shows for the control file of an anonymous group.
pub const LABEL: &str = "mapmoor-group";

const MAGIC: u64 = u64::from_le_bytes(*b"mapmoorG");
const UNFINISHED: u64 = u64::from_le_bytes(*b"mapmoorg");
const VERSION: u32 = 1;
const BARRIER: usize = size_of::<Header>();
const SEATS: usize = BARRIER + 64;

shared_struct! {
    pub struct Header: 384 bytes {
        /// `UNFINISHED` is stored first, and `MAGIC` last.
        magic: AtomicU64,
        version: AtomicU32,
        ranks: AtomicU32,
        size: AtomicU64,
        purpose: AtomicU32,
        /// Set once every rank has been seen to arrive.
        pub has_met: AtomicU32,
        /// Set when a group breaks up with its work undone.
        pub has_failed: AtomicU32,
        /// Whose the named segment is, and which one: see `record.rs`.
        pub claim: AtomicU32,
        pub identity: [AtomicU64; 2],
        /// Counts the rounds of checks for dead ranks.
        pub patrols: AtomicU32,
        /// Counts changes to an MPICH2 table, for ranks that sleep on it.
        pub bell: AtomicU32,
        place_len: AtomicU32,
        place: [AtomicU8; MAX_NAME + 1],
    }
}

shared_struct! {
    pub struct Seat: 64 bytes {
        /// `EMPTY`, `TAKEN` or `LEFT`.
        state: AtomicU32,
        pid: AtomicU32,
        /// Where `pid` has its meaning.
        pid_space: AtomicU64,
        /// How many barriers the rank has entered.
        pub entered: AtomicU32,
        /// The collective call that it is in.
        pub call: AtomicU32,
        /// What it brings to that call, and then what it takes away.
        pub parcel: [AtomicU64; 2],
    }
}

const EMPTY: u32 = 0;
const TAKEN: u32 = 1;
const LEFT: u32 = 2;
const NO_PID_SPACE: u64 = u64::MAX;

/// What a group uses its segment for, and how its ranks meet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Segment = 1,
    /// A segment whose ranks, which may be original MPICH2 ones, meet through a table in it.
    Mpich2Table = 2,
    /// A segment whose ranks, which may be original MPICH2 ones, do not wait for each other.
    Mpich2Plain = 3,
    FilePointer = 4,
}

impl Purpose {
    const ALL: [Self; 4] = [Self::Segment, Self::Mpich2Table, Self::Mpich2Plain, Self::FilePointer];

    /// Whether other code may make the segment, and is the one to remove its name.
    pub fn is_mixed(self) -> bool {
        matches!(self, Self::Mpich2Table | Self::Mpich2Plain)
    }
}

/// What all ranks must agree on.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub place: Place,
    pub ranks: u32,
    pub size: u64,
    pub purpose: Purpose,
}

/// Where a rank stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Awaited,
    Present,
    Left,
    Dead,
}

/// An open control file. Its terms are a checked copy, which later junk cannot change.
pub struct Control {
    /// `None` after [`Control::close_file`].
    file: Option<File>,
    region: Region,
    terms: Terms,
}

impl Control {
    /// The length of the file for so many ranks.
    pub fn len(ranks: u32) -> u64 {
        SEATS as u64 + u64::from(ranks) * size_of::<Seat>() as u64
    }

    /// Writes `terms` into a file of zeros.
    pub fn create(file: File, terms: &Terms) -> Result<Self> {
        let region = space::map(&file, Self::len(terms.ranks))?;
        let (header, place) = (region.get::<Header>(0), terms.place.encode());
        header.magic.swap(UNFINISHED, AcqRel);
        header.version.store(VERSION, Relaxed);
        header.ranks.store(terms.ranks, Relaxed);
        header.size.store(terms.size, Relaxed);
        header.purpose.store(terms.purpose as u32, Relaxed);
        header.place_len.store(place.len() as u32, Relaxed);
        header.place.iter().zip(place).for_each(|(cell, byte)| cell.store(byte, Relaxed));
        header.magic.store(MAGIC, Release);
        Ok(Self { file: Some(file), region, terms: terms.clone() })
    }

    /// Checks and opens a control file. Gives `None` if its maker never finished it.
    pub fn open(file: File) -> Result<Option<Self>> {
        let junk = || error!(Corrupt, "its control data holds junk");
        let len = file.metadata()?.len();
        if len == 0 {
            return Ok(None);
        } else if !(Self::len(1)..=Self::len(MAX_RANKS)).contains(&len) {
            return Err(junk());
        }
        let region = space::map(&file, len)?;
        let header = region.get::<Header>(0);
        let (magic, version) = (header.magic.load(Acquire), header.version.load(Relaxed));
        let words = region.slice::<AtomicU32>(0, region.len() / 4);
        if magic == UNFINISHED || words.iter().all(|word| word.load(Relaxed) == 0) {
            return Ok(None);
        }
        ensure!(
            magic != MAGIC || version <= VERSION,
            Unsupported,
            "its control data has format {version}, from a later mapmoor than this one"
        );
        let terms = header.terms().filter(|terms| magic == MAGIC && Self::len(terms.ranks) == len);
        let terms = terms.ok_or_else(junk)?;
        Ok(Some(Self { file: Some(file), region, terms }))
    }

    pub fn file(&self) -> &File {
        self.file.as_ref().expect("only a group that has met closes its file")
    }

    /// Frees the descriptor, if pids can tell the rank `asker` of deaths instead. They are second
    /// best: they miss an `exec`, and can pass to another process.
    pub fn close_file(&mut self, asker: u32) {
        if (0..self.terms.ranks).all(|rank| self.pid(rank, asker).is_some()) {
            self.file = None;
        }
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    #[inline(never)]
    pub fn header(&self) -> &Header {
        self.region.get(0)
    }

    /// The line that is kept for the group's barrier.
    #[inline(never)]
    pub fn barrier<T: Atomics>(&self) -> &T {
        const { assert!(size_of::<T>() == SEATS - BARRIER) };
        self.region.get(BARRIER)
    }

    #[inline(never)]
    pub fn seats(&self) -> &[Seat] {
        self.region.slice(SEATS, self.terms.ranks as usize)
    }

    /// Whether the header and the seats still make sense.
    pub fn is_intact(&self) -> bool {
        self.header().magic.load(Relaxed) == MAGIC
            && self.header().terms().as_ref() == Some(&self.terms)
            && self.seats().iter().all(|seat| seat.state.load(Relaxed) <= LEFT)
    }

    /// Seats this process as `rank`, unless a living process has that seat.
    pub fn sit(&self, rank: u32) -> Result<Option<Presence>> {
        let presence = Presence::take(1 + rank, || shared::reopen(self.file()));
        let presence = presence.context(|| "cannot lock its control file, through /proc")?;
        if presence.is_some() {
            let seat = &self.seats()[rank as usize];
            seat.pid.store(std::process::id(), Relaxed);
            seat.pid_space.store(peer::pid_space().unwrap_or(NO_PID_SPACE), Relaxed);
            seat.state.store(TAKEN, Release);
        }
        Ok(presence)
    }

    /// Marks a seat as left in good order.
    pub fn leave(&self, rank: u32) {
        self.seats()[rank as usize].state.store(LEFT, Release);
    }

    /// Whether `rank` has yet to arrive. Unlike [`Self::standing`], this needs no system call.
    pub fn is_awaited(&self, rank: u32) -> bool {
        self.seats()[rank as usize].state.load(Acquire) == EMPTY
    }

    /// Whether `rank` has arrived and not left, alive or dead.
    pub fn is_seated(&self, rank: u32) -> bool {
        self.seats()[rank as usize].state.load(Acquire) == TAKEN
    }

    pub fn standing(&self, rank: u32) -> Standing {
        let state = || self.seats()[rank as usize].state.load(Acquire);
        let is_alive = || match &self.file {
            // When unsure, a rank is alive.
            Some(file) => presence::is_locked(file, 1 + rank).unwrap_or(true),
            None => !peer::has_ended(self.seats()[rank as usize].pid.load(Relaxed)),
        };
        match state() {
            EMPTY => Standing::Awaited,
            LEFT => Standing::Left,
            _ if is_alive() => Standing::Present,
            _ if state() == LEFT => Standing::Left,
            _ => Standing::Dead,
        }
    }

    /// The standing of each rank, found as it is asked for.
    pub fn standings(&self) -> impl Iterator<Item = Standing> {
        (0..self.terms.ranks).map(|rank| self.standing(rank))
    }

    /// The pid of `rank`, if it means the same to the rank `asker`.
    pub fn pid(&self, rank: u32, asker: u32) -> Option<u32> {
        let [seat, own] = [rank, asker].map(|rank| &self.seats()[rank as usize]);
        let space = seat.pid_space.load(Relaxed);
        let is_shared = space != NO_PID_SPACE && space == own.pid_space.load(Relaxed);
        is_shared.then(|| seat.pid.load(Relaxed))
    }
}

impl Header {
    fn terms(&self) -> Option<Terms> {
        let place = self.place.get(..self.place_len.load(Relaxed) as usize)?;
        let place: Vec<_> = place.iter().map(|byte| byte.load(Relaxed)).collect();
        let purpose = self.purpose.load(Relaxed);
        (self.version.load(Relaxed) == VERSION).then_some(Terms {
            place: Place::decode(&place)?,
            ranks: self.ranks.load(Relaxed),
            size: self.size.load(Relaxed),
            purpose: Purpose::ALL.into_iter().find(|&known| known as u32 == purpose)?,
        })
    }
}
