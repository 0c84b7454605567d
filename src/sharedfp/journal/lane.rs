//! One rank's lane of the journal: a circular queue of entries, and another of their data.
//!
//! `head` and `tail` count what has ever entered and left: entries in the upper half of the word,
//! and bytes of data in the lower. Only the lane's rank moves `head`, with `Release`, after it has
//! copied a whole entry. Only a flush moves `tail`, with `Release`, after the entries are in the file.
//!
//! An entry is two little-endian words: its time << 3 | its kind, and its offset << 16 | its length.
//! Its data follows that of the entry before, so that records which touch in the file can be written
//! from where they lie. Data that would not fit before the end of the queue starts at its beginning.
//!
//! The memory is `layout::Header`; the leases; each rank's `Counters`; padding up to a multiple of 4096; and for
//! each rank its entries, then its data. It goes with its job, so it is no lasting format.
#![allow(unsafe_code, reason = "declares a layout")]

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::*;

use super::super::layout::Header;
use super::lease::Leases;
use crate::sys::prefetch;
use crate::sys::region::{Region, shared_struct};
use crate::sys::sync::AtomicU64;

/// The largest offset in an entry.
pub const MAX_OFFSET: u64 = (1 << 48) - 1;
const ENTRY: usize = 16;
/// A lane has room for one entry for so many bytes of data.
const BYTES_PER_ENTRY: usize = 64;

/// What an entry stands for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// A write at its offset.
    At,
    /// A write at the shared pointer, which counts from its offset.
    Shared,
    /// `At`, in a collective call.
    Collective,
    /// `Shared`, in an ordered call.
    Ordered,
    /// An ordered call with no data, which moves the pointer by its offset.
    Claim,
}

impl Kind {
    /// Whether every rank makes such an entry.
    #[inline]
    pub fn begins_round(self) -> bool {
        !matches!(self, Self::At | Self::Shared)
    }

    /// Whether it moves the shared pointer.
    #[inline]
    pub fn needs_place(self) -> bool {
        !matches!(self, Self::At | Self::Collective)
    }
}

// Processors fetch cache lines in pairs, so each of these has a pair of its own.
shared_struct! {
    /// What the lane's rank writes.
    struct Front: 128 bytes {
        head: AtomicU64,
        /// How many rounds it has begun.
        rounds: AtomicU64,
        /// Where in the file its last write at an offset ended.
        last_end: AtomicU64,
        /// The time of its last entry that had one.
        last_time: AtomicU64,
        unused: [AtomicU64; 12],
    }
}

shared_struct! {
    /// What a flush writes.
    struct Back: 128 bytes {
        tail: AtomicU64,
        /// The position that the lane's last claim got. It is stored before the tail passes that.
        claimed: AtomicU64,
        /// The start and the size of what this rank has taken from the pointer, during its flush.
        taken: [AtomicU64; 2],
        /// Grows with each flush in a row that could join few of its records.
        scatter: AtomicU64,
        unused: [AtomicU64; 11],
    }
}

shared_struct! {
    struct Counters: 256 bytes {
        front: Front,
        back: Back,
    }
}

const LEASES: usize = size_of::<Header>().next_multiple_of(128);

#[inline(always)]
pub fn leases(region: &Region) -> &Leases {
    region.get(LEASES)
}

/// Where the lanes are.
#[derive(Clone, Copy)]
pub struct Lanes {
    count: u32,
    size: u32,
    start: usize,
}

impl Lanes {
    /// Lanes share 16 MiB of data, within limits on each. Larger ones only fall out of the caches.
    pub fn new(count: u32) -> Self {
        let size = ((16 << 20) / count.next_power_of_two()).clamp(16 << 10, 512 << 10);
        Self { count, size, start: Self::counters_of(count).next_multiple_of(4096) }
    }

    #[inline]
    fn counters_of(rank: u32) -> usize {
        LEASES + size_of::<Leases>() + rank as usize * size_of::<Counters>()
    }

    #[inline]
    fn entries_of(&self, rank: u32) -> usize {
        self.start + rank as usize * (self.capacity() * ENTRY + self.size())
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The bytes of data in each.
    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The entries in each.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.size() / BYTES_PER_ENTRY
    }

    /// The size of the whole memory.
    pub fn end(&self) -> usize {
        self.entries_of(self.count)
    }

    #[inline(always)]
    pub fn get<'a>(&self, region: &'a Region, rank: u32) -> Lane<'a> {
        let (counters, start) = (region.get(Self::counters_of(rank)), self.entries_of(rank));
        Lane { counters, region, queues: Queues { start, size: self.size } }
    }
}

/// A value of `head` or `tail`.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
pub struct Mark {
    entries: u32,
    bytes: u32,
}

impl From<u64> for Mark {
    #[inline]
    fn from(word: u64) -> Self {
        Self { entries: (word >> 32) as u32, bytes: word as u32 }
    }
}

impl From<Mark> for u64 {
    #[inline]
    fn from(mark: Mark) -> Self {
        u64::from(mark.entries) << 32 | u64::from(mark.bytes)
    }
}

impl Mark {
    /// The mark after one more entry, with `len` bytes in a queue of `size`.
    #[inline]
    fn after(self, len: u32, size: u32) -> Self {
        let to_end = size - (self.bytes & (size - 1));
        let skipped = if len > to_end { to_end } else { 0 };
        Self {
            entries: self.entries.wrapping_add(1),
            bytes: self.bytes.wrapping_add(skipped + len),
        }
    }

    /// How full a lane is from `tail` to here, counted in bytes.
    #[inline]
    fn load_since(self, tail: Self) -> u32 {
        let entries = self.entries.wrapping_sub(tail.entries);
        self.bytes.wrapping_sub(tail.bytes).max(entries.saturating_mul(BYTES_PER_ENTRY as u32))
    }
}

/// Where in the memory a lane's two queues lie.
#[derive(Clone, Copy)]
struct Queues {
    start: usize,
    /// Of the data. A power of two.
    size: u32,
}

impl Queues {
    #[inline]
    fn entry_at(&self, mark: Mark) -> usize {
        self.start + (mark.entries as usize & (self.size as usize / BYTES_PER_ENTRY - 1)) * ENTRY
    }

    #[inline]
    fn data_start(&self) -> usize {
        self.start + self.size as usize / BYTES_PER_ENTRY * ENTRY
    }

    /// Where the `len` bytes lie that end at `mark`.
    #[inline]
    fn data_before(&self, mark: Mark, len: u32) -> usize {
        self.data_start() + (mark.bytes.wrapping_sub(len) & (self.size - 1)) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Lane<'a> {
    counters: &'a Counters,
    region: &'a Region,
    queues: Queues,
}

impl Lane<'_> {
    #[inline]
    pub fn head(&self) -> Mark {
        self.counters.front.head.load(Acquire).into()
    }

    #[inline]
    pub fn tail(&self) -> Mark {
        self.counters.back.tail.load(Acquire).into()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tail() == self.head()
    }

    /// How many eighths of it are in use.
    pub fn eighths(&self) -> u32 {
        let tail = self.tail();
        self.head().load_since(tail) / (self.queues.size / 8)
    }

    pub fn has_room(&self, len: usize) -> bool {
        self.head().after(len as u32, self.queues.size).load_since(self.tail()) <= self.queues.size
    }

    /// Appends an entry, if there is room. With no time it gets the last that was given. The caller
    /// is the lane's only writer. Says whether it is time to try for a flush, which it is at each
    /// eighth from half full on.
    #[inline(always)]
    pub fn push(&self, kind: Kind, time: Option<u64>, offset: u64, data: &[u8]) -> Option<bool> {
        let (head, tail, len) = (self.head(), self.tail(), data.len() as u32);
        let next = head.after(len, self.queues.size);
        let (load, last_time) = (next.load_since(tail), &self.counters.front.last_time);
        // Also with no room: the next try may have no time, for a lease that this one took.
        time.inspect(|&time| last_time.store(time, Relaxed));
        if load > self.queues.size {
            return None;
        }
        let words = [last_time.load(Relaxed) << 3 | kind as u64, offset << 16 | u64::from(len)];
        self.region.write_pair(self.queues.entry_at(head), words);
        self.region.write(self.queues.data_before(next, len), data);
        self.counters.front.head.store(next.into(), Release);
        if kind.begins_round() {
            self.counters.front.rounds.store(self.rounds() + 1, Release);
        }
        // Another processor has last read these lines, and takes long to give them up.
        let ahead =
            Mark { entries: next.entries.wrapping_add(16), bytes: next.bytes.wrapping_add(1024) };
        prefetch::for_writing(self.region.get::<AtomicU8>(self.queues.entry_at(ahead)));
        prefetch::for_writing(self.region.get::<AtomicU8>(self.queues.data_before(ahead, 0)));
        Some(load >= self.queues.size / 2 && (load ^ head.load_since(tail)) >= self.queues.size / 8)
    }

    #[inline]
    pub fn rounds(&self) -> u64 {
        self.counters.front.rounds.load(Acquire)
    }

    /// Whether a write starts where the last that was asked about ended.
    #[inline(always)]
    pub fn follows_on(&self, offset: u64, len: u64) -> bool {
        let last_end = &self.counters.front.last_end;
        let follows_on = last_end.load(Relaxed) == offset;
        last_end.store(offset + len, Relaxed);
        follows_on
    }

    #[inline]
    pub fn scatter(&self) -> &AtomicU64 {
        &self.counters.back.scatter
    }

    /// The entries that are finished now.
    #[inline]
    pub fn entries(&self) -> Entries {
        // In this order, the head is never behind the tail.
        let at = self.tail();
        Entries { queues: self.queues, at, end: self.head() }
    }

    /// Whether all of these have left.
    pub fn has_released(&self, entries: &Entries) -> bool {
        self.tail().entries.wrapping_sub(entries.end.entries) as i32 >= 0
    }

    /// Whether a mark is the tail, the head, or between them.
    pub fn holds(&self, mark: Mark) -> bool {
        let entries = self.entries();
        mark.entries.wrapping_sub(entries.at.entries) <= entries.count()
    }

    pub fn release(&self, tail: Mark) {
        self.counters.back.tail.store(tail.into(), Release);
    }

    /// For a copy of another node's lane.
    pub fn set_head(&self, head: Mark) {
        self.counters.front.head.store(head.into(), Release);
    }

    pub fn claimed(&self) -> u64 {
        self.counters.back.claimed.load(Relaxed)
    }

    pub fn set_claimed(&self, position: u64) {
        self.counters.back.claimed.store(position, Relaxed);
    }

    pub fn note_taken(&self, start: u64, amount: u64) {
        self.counters.back.taken[0].store(start, Relaxed);
        self.counters.back.taken[1].store(amount, Release);
    }

    /// What a rank that died in a flush had noted. Only the first to ask gets it.
    pub fn taken(&self) -> Option<(u64, u64)> {
        let [start, amount] = &self.counters.back.taken;
        Some((start.load(Relaxed), amount.swap(0, Acquire))).filter(|&(_, amount)| amount > 0)
    }

    /// The ranges of the memory that hold what came between two marks.
    pub fn ranges(&self, from: Mark, to: Mark) -> impl Iterator<Item = Range<usize>> + use<> {
        let (size, data) = (self.queues.size as usize, self.queues.data_start());
        let wrap = |start: usize, end: usize, at: usize, len: usize| {
            let (len, before_end) = (len.min(end - start), len.min(end - at));
            [at..at + before_end, start..start + len - before_end]
        };
        let entries = to.entries.wrapping_sub(from.entries) as usize;
        let bytes = to.bytes.wrapping_sub(from.bytes) as usize;
        wrap(self.queues.start, data, self.queues.entry_at(from), entries.saturating_mul(ENTRY))
            .into_iter()
            .chain(wrap(data, data + size, self.queues.data_before(from, 0), bytes))
            .filter(|range| !range.is_empty())
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub kind: Kind,
    pub time: u64,
    pub offset: u64,
    /// Where in the memory its data lies.
    pub at: u32,
    pub len: u32,
}

impl Entry {
    #[inline]
    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.len)
    }
}

/// Some entries of a lane, in order. Whatever junk the lane holds, their data lies inside it.
#[derive(Clone, Copy)]
pub struct Entries {
    queues: Queues,
    at: Mark,
    end: Mark,
}

impl Entries {
    #[inline]
    pub fn count(&self) -> u32 {
        self.end.entries.wrapping_sub(self.at.entries)
    }

    pub fn end(&self) -> Mark {
        self.end
    }

    /// Whether there are more than the lane can hold.
    pub fn are_junk(&self) -> bool {
        self.end.load_since(self.at) > self.queues.size
    }

    /// Leaves out the first that `keeps` refuses, and all after it.
    #[inline]
    pub fn keep_while(&mut self, memory: &Region, mut keeps: impl FnMut(&Entry) -> bool) {
        let (mut rest, mut end) = (*self, self.at);
        while let Some(entry) = rest.next(memory) {
            if !keeps(&entry) {
                self.end = end;
                break;
            }
            end = rest.at;
        }
    }

    #[inline(always)]
    pub fn next(&mut self, memory: &Region) -> Option<Entry> {
        use Kind::*;
        static KINDS: [Kind; 8] = [At, Shared, Collective, Ordered, Claim, At, At, At];
        if self.count() == 0 {
            return None;
        }
        let queues = self.queues;
        let [first, second] = memory.read_pair(queues.entry_at(self.at));
        let kind = KINDS[first as usize & 7];
        let len = u32::from(second as u16).min(queues.size);
        self.at = self.at.after(len, queues.size);
        let at = queues.data_before(self.at, len) as u32;
        Some(Entry { kind, time: first >> 3, offset: second >> 16, at, len })
    }
}
