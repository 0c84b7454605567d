//! A group's control data: what its ranks agreed on, and which of them are present.
//!
//! It is a file of its own, because a segment's bytes are all the user's and because other code may
//! resize the segment. Format 1, in the machine's byte order, is a [`Header`], a [`Barrier`], and a
//! [`RankSlot`] for each rank.
//!
//! A rank takes the liveness guard on byte `1 + rank` of the file, then marks its slot taken; it
//! marks the slot left, then drops the guard. So a taken slot with no guard means a death. A rank
//! that dies before it marks its slot has not arrived.

use std::fs::File;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use super::barrier::Barrier;
use super::slot::{RankSlot, SlotState};
use super::spec::{GroupSpec, MAX_RANKS, Purpose};
use crate::error::{ensure, error};
use crate::liveness::{Guard, Monitor, Process};
use crate::segment::name::{MAX_NAME, SegmentName};
use crate::segment::reserve;
use crate::sys::futex;
use crate::sys::region::{Region, shared_struct};
use crate::{Error, Result};

/// What `/proc` shows for the control data of an anonymous group.
pub const LABEL: &str = "mapmoor-group";

const MAGIC: u64 = u64::from_le_bytes(*b"mapmoorG");
const UNFINISHED: u64 = u64::from_le_bytes(*b"mapmoorg");
const VERSION: u32 = 1;
const BARRIER: usize = size_of::<Header>();
const SLOTS: usize = BARRIER + size_of::<Barrier>();

shared_struct! {
    struct Header: 384 bytes {
        /// `UNFINISHED` is stored first, and `MAGIC` last.
        magic: AtomicU64,
        version: AtomicU32,
        ranks: AtomicU32,
        size: AtomicU64,
        purpose: AtomicU32,
        has_met: AtomicU32,
        has_failed: AtomicU32,
        /// A [`Claim`], stored with `Release` after the identity of the segment that it is about.
        claim: AtomicU32,
        identity: [AtomicU64; 2],
        /// Counts the checks for dead ranks.
        checks: AtomicU32,
        /// Counts the calls of [`Control::notify`].
        events: AtomicU32,
        name_len: AtomicU32,
        name: [AtomicU8; MAX_NAME + 1],
    }
}

/// Whose a named segment is. `control_file.rs` describes the steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    None = 0,
    /// The name was free, and the first rank is about to make the segment.
    Pending = 1,
    Ours = 2,
    /// Other code made it.
    Foreign = 3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RankState {
    Awaited,
    Present,
    Left,
    Dead,
}

/// Open control data. Its spec is a checked copy, which no other process can change.
pub struct Control {
    region: Region,
    monitor: Monitor,
    spec: GroupSpec,
}

pub fn corrupt() -> Error {
    error!(Corrupt, "its control data holds junk")
}

impl Control {
    /// The length of the file for so many ranks.
    pub fn len(ranks: u32) -> u64 {
        SLOTS as u64 + u64::from(ranks) * size_of::<RankSlot>() as u64
    }

    /// Writes `spec` into a file of zeros.
    pub fn create(file: File, spec: &GroupSpec) -> Result<Self> {
        let region = reserve::map(&file, Self::len(spec.ranks))?;
        region.get::<Header>(0).initialise(spec);
        Ok(Self { region, monitor: Monitor::of(file), spec: spec.clone() })
    }

    /// Control data that no other process sees, in which `rank` alone has arrived.
    pub fn private(spec: &GroupSpec, rank: u32) -> Result<Self> {
        let region = Region::private(Self::len(spec.ranks) as usize)?;
        region.get::<Header>(0).initialise(spec);
        let control = Self { region, monitor: Monitor::without_file(), spec: spec.clone() };
        control.slot(rank).take(Process::current());
        Ok(control)
    }

    /// Checks and opens a file. Gives `None` if it is blank, or its maker never finished it.
    pub fn open(file: File) -> Result<Option<Self>> {
        let len = file.metadata()?.len();
        if len == 0 {
            return Ok(None);
        } else if !(Self::len(1)..=Self::len(MAX_RANKS)).contains(&len) {
            return Err(corrupt());
        }
        let region = reserve::map(&file, len)?;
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
        let spec = header.spec().filter(|spec| Self::len(spec.ranks) == len).ok_or_else(corrupt)?;
        Ok(Some(Self { region, monitor: Monitor::of(file), spec }))
    }

    pub fn spec(&self) -> &GroupSpec {
        &self.spec
    }

    /// `None` if the data is private, or after [`Self::close_file_if_scarce`].
    pub fn file(&self) -> Option<&File> {
        self.monitor.file()
    }

    /// Leaves the descriptor to a host that is short of them, if `asker` can do with pids instead.
    pub fn close_file_if_scarce(&mut self, asker: u32) {
        if self.ranks().all(|rank| self.pid(rank, asker).is_some()) {
            self.monitor.close_file_if_scarce();
        }
    }

    /// Whether the header and the slots still make sense.
    pub fn is_intact(&self) -> bool {
        self.header().spec().as_ref() == Some(&self.spec)
            && self.slots().iter().all(|slot| slot.state().is_some())
    }

    fn header(&self) -> &Header {
        self.region.get(0)
    }

    pub fn barrier(&self) -> &Barrier {
        self.region.get(BARRIER)
    }
}

/// The ranks.
impl Control {
    pub fn ranks(&self) -> std::ops::Range<u32> {
        0..self.spec.ranks
    }

    pub fn slots(&self) -> &[RankSlot] {
        self.region.slice(SLOTS, self.spec.ranks as usize)
    }

    pub fn slot(&self, rank: u32) -> &RankSlot {
        &self.slots()[rank as usize]
    }

    /// Makes this process `rank`, unless a living process is.
    pub fn take_slot(&self, rank: u32) -> Result<Option<Guard>> {
        let guard = self.monitor.take_guard(1 + rank)?;
        Ok(guard.inspect(|_| self.slot(rank).take(Process::current())))
    }

    /// Whether `rank` has yet to arrive. Unlike [`Self::state`], this makes no system call.
    pub fn is_awaited(&self, rank: u32) -> bool {
        self.slot(rank).state() == Some(SlotState::Empty)
    }

    pub fn state(&self, rank: u32) -> RankState {
        let slot = self.slot(rank);
        match slot.state() {
            Some(SlotState::Empty) => RankState::Awaited,
            Some(SlotState::Left) => RankState::Left,
            _ if self.monitor.is_alive(1 + rank, slot.process().pid, &self.region) => {
                RankState::Present
            }
            // It may have left between the two looks.
            _ if slot.state() == Some(SlotState::Left) => RankState::Left,
            _ => RankState::Dead,
        }
    }

    /// Over how many checks to spread asking for the [`Self::state`] of every rank.
    pub fn turns(&self) -> u32 {
        self.monitor.turns(self.spec.ranks)
    }

    /// Whether every rank that has come was in this process's pid space.
    pub fn ran_here(&self) -> bool {
        let here = Process::current();
        let mut arrived =
            self.ranks().map(|rank| self.slot(rank).process()).filter(|it| it.pid != 0);
        arrived.next().is_some_and(|first| first.pid_for(here).is_some())
            && arrived.all(|process| process.pid_for(here).is_some())
    }

    /// The pid of `rank`, if it means the same to the rank `asker`.
    pub fn pid(&self, rank: u32, asker: u32) -> Option<u32> {
        self.slot(rank).process().pid_for(self.slot(asker).process())
    }
}

/// The group as a whole.
impl Control {
    /// Whether every rank has been seen to arrive.
    pub fn has_met(&self) -> bool {
        self.header().has_met.load(Relaxed) != 0
    }

    pub fn note_meeting(&self) {
        self.header().has_met.store(1, Relaxed);
    }

    /// Whether the group broke up with its work undone.
    pub fn has_failed(&self) -> bool {
        self.header().has_failed.load(Relaxed) != 0
    }

    pub fn note_failure(&self) {
        self.header().has_failed.store(1, Relaxed);
    }

    /// The claim, and the identity of the segment that it is about.
    pub fn claim(&self) -> (Claim, [u64; 2]) {
        let header = self.header();
        let claims = [Claim::None, Claim::Pending, Claim::Ours, Claim::Foreign];
        let claim = claims.get(header.claim.load(Acquire) as usize).unwrap_or(&Claim::None);
        (*claim, header.identity.each_ref().map(|word| word.load(Relaxed)))
    }

    pub fn set_claim(&self, claim: Claim, identity: [u64; 2]) {
        let header = self.header();
        header.identity.iter().zip(identity).for_each(|(word, value)| word.store(value, Relaxed));
        header.claim.store(claim as u32, Release);
    }

    /// How many checks for dead ranks there have been, by any rank.
    pub fn checks(&self) -> u32 {
        self.header().checks.load(Relaxed)
    }

    /// Counts a check, if there have still been only `seen`. Says whether it did.
    pub fn begin_check(&self, seen: u32) -> bool {
        self.header().checks.compare_exchange(seen, seen.wrapping_add(1), Relaxed, Relaxed).is_ok()
    }

    /// Wakes the ranks that sleep in [`Self::sleep_until_notified`].
    pub fn notify(&self) {
        self.header().events.fetch_add(1, Release);
        futex::wake_all(&self.header().events);
    }

    /// How many calls of [`Self::notify`] there have been.
    pub fn events(&self) -> u32 {
        self.header().events.load(Acquire)
    }

    /// Sleeps while there have been only `seen` events, for at most `limit`.
    pub fn sleep_until_notified(&self, seen: u32, limit: Duration) {
        futex::wait(&self.header().events, seen, limit);
    }
}

impl Header {
    fn initialise(&self, spec: &GroupSpec) {
        let name = spec.name.encode();
        // A swap, so that no later store can be seen before it.
        self.magic.swap(UNFINISHED, AcqRel);
        self.version.store(VERSION, Relaxed);
        self.ranks.store(spec.ranks, Relaxed);
        self.size.store(spec.size, Relaxed);
        self.purpose.store(spec.purpose as u32, Relaxed);
        self.name_len.store(name.len() as u32, Relaxed);
        self.name.iter().zip(name).for_each(|(cell, byte)| cell.store(byte, Relaxed));
        self.magic.store(MAGIC, Release);
    }

    fn spec(&self) -> Option<GroupSpec> {
        if self.magic.load(Acquire) != MAGIC || self.version.load(Relaxed) != VERSION {
            return None;
        }
        let name = self.name.get(..self.name_len.load(Relaxed) as usize)?;
        let name: Vec<_> = name.iter().map(|byte| byte.load(Relaxed)).collect();
        Some(GroupSpec {
            name: SegmentName::decode(&name)?,
            ranks: self.ranks.load(Relaxed),
            size: self.size.load(Relaxed),
            purpose: Purpose::decode(self.purpose.load(Relaxed))?,
        })
    }
}
