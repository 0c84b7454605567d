//! One flush: giving entries their places, and turning them into few writes.
//!
//! Gaps, which may be other writers' ranges, are never written.

use std::collections::TryReserveError;
use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::super::layout::header;
use super::super::ring::{Loss, ShortWrite};
use super::choice::{self, Goal, Survey};
use super::disk::Disk;
use super::lane::{Entries, Kind, Lane, Lanes};
use crate::group::MAX_RANKS;
use crate::sys::file::MAX_PIECES;
use crate::sys::fork::Lock;
use crate::sys::range_lock::Owner;
use crate::sys::region::Region;
use crate::sys::thread::SignalsBlocked;

/// Records that only touch are not copied together past this size.
const RUN_SIZE: u64 = 256 << 10;
/// From this size, the kernel gathers records faster than they can be copied together.
const LARGE: u64 = 1024;

/// From this count on, a lane gains nothing by waiting.
pub const SCATTERED: u64 = 6;

/// Who flushes.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Flusher {
    /// A call of the program's.
    Program,
    /// The timer's thread, while the host may hold locks on the file.
    Timer,
    /// A process that is ending, perhaps in a signal handler that has interrupted `malloc`.
    Last,
}

/// Bytes of the lanes, and where they go.
#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    /// With `round`, its place in the order. A round's first entries have their rank here.
    time: u64,
    round: u32,
    at: u32,
    len: u32,
    rank: u16,
    kind: Kind,
}

impl Piece {
    fn end(&self) -> u64 {
        self.offset + u64::from(self.len)
    }

    fn order(&self) -> u128 {
        u128::from(self.round) << 64 | u128::from(self.time)
    }

    fn range(&self) -> Range<usize> {
        self.at as usize..(self.at + self.len) as usize
    }

    /// How far it moves the shared pointer.
    fn amount(&self) -> u64 {
        match self.kind {
            Kind::At | Kind::Collective => 0,
            Kind::Shared | Kind::Ordered => self.len.into(),
            Kind::Claim => self.offset,
        }
    }
}

/// What a flush works in. All files share it, so that it does not grow with their number.
#[derive(Default)]
struct Scratch {
    pieces: Vec<Piece>,
    buffer: Vec<u8>,
    lanes: Vec<(u32, Entries, Survey)>,
}

static SCRATCH: Lock<Option<Scratch>> = Lock::new(None);

pub struct Batch<'a> {
    pub memory: &'a Region,
    pub lanes: Lanes,
    disk: &'a Disk,
    flusher: Flusher,
    scratch: Scratch,
}

impl<'a> Batch<'a> {
    /// Takes the memory for the largest flush of these lanes, so that the last one needs no more.
    pub fn prepare(lanes: Lanes) -> Result<(), TryReserveError> {
        let (count, _signals) = (lanes.count() as usize, SignalsBlocked::new());
        let mut scratch = SCRATCH.with(Option::take).unwrap_or_default();
        scratch.pieces.try_reserve_exact(count * lanes.capacity())?;
        scratch
            .buffer
            .try_reserve_exact((count * lanes.size()).saturating_sub(scratch.buffer.len()))?;
        scratch.lanes.try_reserve_exact(count)?;
        SCRATCH.with(|kept| kept.replace(scratch));
        Ok(())
    }

    /// Signals are blocked for as long as it lives.
    pub fn new(memory: &'a Region, lanes: Lanes, disk: &'a Disk, flusher: Flusher) -> Self {
        let scratch = SCRATCH.with(Option::take).unwrap_or_default();
        Self { memory, lanes, disk, flusher, scratch }
    }

    pub fn lane(&self, rank: u32) -> Lane<'a> {
        self.lanes.get(self.memory, rank)
    }

    /// Chooses among the entries that these ranks had made by the time `now`. Rounds are taken only
    /// if the ranks are all there are. Says whether any was left out.
    pub fn choose(&mut self, ranks: Range<u32>, own: u32, now: u64, goal: Goal) -> bool {
        let mut chosen = mem::take(&mut self.scratch.lanes);
        chosen.clear();
        // All heads first: the closer in time they are read, the fewer gaps there are.
        chosen.extend(ranks.map(|rank| (rank, self.lane(rank).entries(), Survey::default())));
        for (rank, entries, survey) in &mut chosen {
            if entries.are_junk() {
                header(self.memory).losses.add_corrupt_lane();
                self.lane(*rank).release(entries.end());
                *entries = self.lane(*rank).entries();
            }
            *survey = Survey::of(self.memory, entries, now);
        }
        let has_all = chosen.len() == self.lanes.count() as usize;
        let rounds = chosen.iter().map(|(.., survey)| survey.rounds).min().filter(|_| has_all);
        let rounds = if goal == Goal::Salvage { u32::MAX } else { rounds.unwrap_or(0) };
        let mut has_left_out = false;
        for (_, entries, _) in chosen.iter_mut().filter(|(.., survey)| survey.rounds > rounds) {
            choice::keep_rounds(self.memory, entries, rounds);
            has_left_out = true;
        }
        if let (Goal::Room { is_urgent }, true) = (goal, has_all) {
            if let Some(limit) = choice::limit(self.memory, &chosen, own, is_urgent) {
                for (_, entries, _) in &mut chosen {
                    entries.keep_while(self.memory, |entry| entry.end() <= limit);
                }
            }
        }
        self.scratch.lanes = chosen;
        has_left_out
    }

    /// Writes the chosen entries. `take` moves the shared pointer, and gives where it was. What
    /// cannot be written is added to the losses.
    pub fn write(&mut self, take: impl FnOnce(u64) -> Option<u64>) {
        let needs_place = self.scratch.lanes.iter().any(|(.., survey)| survey.needs_place);
        self.load(!needs_place);
        if needs_place {
            self.place(take);
        }
        let mut overlap = self.sort_by_offset();
        if overlap && !needs_place {
            // Entries that were joined have lost their times.
            self.load(false);
            overlap = self.sort_by_offset();
        }
        let writes = self.write_pieces(overlap);
        self.note_scatter(writes);
    }

    /// Records in order may have had gaps only because some rank was late, so they count for less.
    fn note_scatter(&self, writes: u32) {
        let lanes = &self.scratch.lanes;
        let records: u32 = lanes.iter().map(|(_, entries, _)| entries.count()).sum();
        for (rank, _, survey) in lanes.iter().filter(|(_, entries, _)| entries.count() >= 64) {
            let (lane, more) = (self.lane(*rank), if survey.is_unsorted { SCATTERED } else { 1 });
            let scatter =
                if writes > records / 2 { lane.scatter().load(Relaxed) + more } else { 0 };
            lane.scatter().store(scatter, Relaxed);
        }
    }

    /// Frees the room of the chosen entries.
    pub fn release(&self) {
        for (rank, entries, _) in &self.scratch.lanes {
            self.lane(*rank).release(entries.end());
        }
    }

    fn load(&mut self, joins: bool) {
        let Scratch { pieces, lanes, .. } = &mut self.scratch;
        pieces.clear();
        for &(rank, mut entries, _) in lanes.iter() {
            let (mut round, mut latest) = (0, u64::from(MAX_RANKS));
            // Where the last piece ends, in the file and in the lane.
            let mut end = (u64::MAX, 0);
            while let Some(entry) = entries.next(self.memory) {
                let follows_on = mem::replace(&mut end, (entry.end(), entry.at + entry.len))
                    == (entry.offset, entry.at);
                if let Some(last) = pieces.last_mut().filter(|_| joins && follows_on) {
                    last.len += entry.len;
                    continue;
                }
                latest = entry.time.max(latest + 1);
                round += u32::from(entry.kind.begins_round());
                let time = if entry.kind.begins_round() { rank.into() } else { latest };
                let (offset, at, len, kind) = (entry.offset, entry.at, entry.len, entry.kind);
                pieces.push(Piece { offset, time, round, at, len, rank: rank as u16, kind });
            }
        }
    }

    fn place(&mut self, take: impl FnOnce(u64) -> Option<u64>) {
        let (pieces, memory) = (&mut self.scratch.pieces, self.memory);
        sort(pieces, self.flusher, Piece::order);
        let total = pieces.iter().map(Piece::amount).fold(0, u64::saturating_add);
        let has_claims = || pieces.iter().any(|piece| piece.kind == Kind::Claim);
        let start = if total > 0 || has_claims() { take(total) } else { Some(0) };
        let (mut next, mut lost) = (start.unwrap_or(0), 0);
        for piece in pieces.iter_mut().filter(|piece| piece.kind.needs_place()) {
            let position = next;
            next = next.saturating_add(piece.amount());
            if piece.kind == Kind::Claim {
                let lane = self.lanes.get(memory, piece.rank.into());
                lane.set_claimed(start.map_or(u64::MAX, |_| position));
            } else if start.is_some() {
                piece.offset += position;
            } else {
                lost += u64::from(mem::take(&mut piece.len));
            }
        }
        if lost > 0 {
            let cause = std::io::Error::from_raw_os_error(libc::EIO);
            header(memory).losses.add(Loss { cause, offset: 0, bytes: lost });
        }
    }

    /// Says whether any pieces overlap.
    fn sort_by_offset(&mut self) -> bool {
        let pieces = &mut self.scratch.pieces;
        pieces.retain(|piece| piece.len > 0);
        if pieces.is_sorted_by(|a, b| a.end() <= b.offset) {
            return false;
        }
        sort(pieces, self.flusher, |piece| piece.offset);
        !pieces.is_sorted_by(|a, b| a.end() <= b.offset)
    }

    /// Gives the number of writes.
    fn write_pieces(&mut self, may_overlap: bool) -> u32 {
        let Scratch { pieces, buffer, .. } = &mut self.scratch;
        let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else { return 0 };
        let end = if may_overlap { pieces.iter().map(Piece::end).max() } else { Some(last.end()) };
        let owner = if self.flusher == Flusher::Timer { Owner::Descriptor } else { Owner::Process };
        // One lock for all, unless that would wait: its gaps may hold a write that is under way.
        let lock = self.disk.lock_for_flush(first.offset..end.unwrap_or(0), owner, false);

        let (mut rest, mut loss, mut writes) = (pieces.as_mut_slice(), None::<Loss>, 0);
        while !rest.is_empty() {
            let (count, span) = next_run(rest);
            let run;
            (run, rest) = rest.split_at_mut(count);
            let _lock = lock.is_none().then(|| self.disk.lock_for_flush(span.clone(), owner, true));
            writes += 1;
            let failure = write_run(self.disk, self.memory, run, span.clone(), buffer);
            if let Err(ShortWrite { written, cause }) = failure {
                let offset = span.start + written as u64;
                loss.get_or_insert(Loss { cause, offset, bytes: 0 }).bytes += span.end - offset;
            }
        }
        loss.into_iter().for_each(|loss| header(self.memory).losses.add(loss));
        writes
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        let mut scratch = mem::take(&mut self.scratch);
        scratch.pieces.clear();
        scratch.lanes.clear();
        // Of two threads that flushed at once, the one with more memory leaves its own.
        SCRATCH.with(|kept| {
            let room = |scratch: &Scratch| scratch.pieces.capacity();
            if kept.as_ref().is_none_or(|kept| room(kept) < room(&scratch)) {
                *kept = Some(scratch);
            }
        });
    }
}

/// The stable sort merges the lanes, which are mostly in order already; but it allocates.
fn sort<K: Ord>(pieces: &mut [Piece], flusher: Flusher, key: impl Fn(&Piece) -> K) {
    if flusher == Flusher::Last {
        pieces.sort_unstable_by_key(key)
    } else {
        pieces.sort_by_key(key)
    }
}

/// How many of the first pieces make one write, and its range in the file.
fn next_run(pieces: &[Piece]) -> (usize, Range<u64>) {
    let (start, mut end) = (pieces[0].offset, pieces[0].end());
    let belongs = |piece: &&Piece| {
        let belongs = piece.offset < end || piece.offset == end && end - start < RUN_SIZE;
        if belongs {
            end = end.max(piece.end());
        }
        belongs
    };
    let count = 1 + pieces[1..].iter().take_while(belongs).count();
    (count, start..end)
}

fn write_run(
    disk: &Disk,
    memory: &Region,
    run: &mut [Piece],
    span: Range<u64>,
    buffer: &mut Vec<u8>,
) -> Result<(), ShortWrite> {
    let len = span.end - span.start;
    if !run.is_sorted_by(|a, b| a.end() <= b.offset) {
        run.sort_unstable_by_key(Piece::order);
    } else if run.len() <= MAX_PIECES && len >= LARGE * run.len() as u64 {
        let ranges: [_; MAX_PIECES] =
            std::array::from_fn(|index| run.get(index).map_or(0..0, Piece::range));
        // After a failure, writing them again the plain way finds out how far it got.
        if disk.file().write_pieces(span.start, memory, &ranges[..run.len()]) {
            return Ok(());
        }
    }
    buffer.resize(buffer.len().max(len as usize), 0);
    for piece in run {
        let at = (piece.offset - span.start) as usize;
        memory.read(piece.at as usize, (&mut buffer[at..at + piece.len as usize]).into());
    }
    disk.file().write(span.start, &buffer[..len as usize])
}
