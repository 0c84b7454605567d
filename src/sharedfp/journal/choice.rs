//! Which entries a flush takes: of each lane, those up to some point.
//!
//! When ranks take turns in the file, one is always ahead. Its latest records have gaps between
//! them, and would cost a system call each. So a flush that only makes room leaves them for later.

use std::time::{Duration, Instant};

use super::lane::{Entries, Kind, Lane};
use crate::sys::region::Region;

/// Why a rank flushes.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Goal {
    /// The file must be current.
    All,
    /// The same, and the rank is waiting for others to begin a round.
    Awaited,
    /// The job is ending, so even rounds that are not whole go.
    Salvage,
    /// Its lane is filling up, or, if it is urgent, full.
    Room { is_urgent: bool },
}

/// With fewer gaps than this, waiting for them to be filled gains little.
const MANY_GAPS: u32 = 32;

/// What is known of a lane's entries.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub rounds: u32,
    pub needs_place: bool,
    /// Some entry is not a write at an offset past the one before.
    pub is_unsorted: bool,
    gaps: u32,
    start: u64,
    end: u64,
}

impl Survey {
    /// Leaves out the entries after the time `now`, and looks at the others.
    pub fn of(memory: &Region, entries: &mut Entries, now: u64) -> Self {
        let start = entries.clone().next(memory).map_or(0, |entry| entry.offset);
        let mut survey = Self { start, end: start, ..Self::default() };
        entries.keep_while(memory, |entry| {
            if entry.time > now {
                return false;
            }
            survey.rounds += u32::from(entry.kind.begins_round());
            survey.needs_place |= entry.kind.needs_place();
            survey.is_unsorted |= entry.kind != Kind::At || entry.offset < survey.end;
            survey.gaps += u32::from(entry.offset != survey.end);
            survey.end = entry.end();
            true
        });
        survey
    }

    fn awaits_others(&self) -> bool {
        !self.is_unsorted && self.gaps >= MANY_GAPS
    }
}

/// Leaves out the rounds past the first `count`.
pub fn keep_rounds(memory: &Region, entries: &mut Entries, count: u32) {
    let mut begun = 0;
    entries.keep_while(memory, |entry| {
        begun += u32::from(entry.kind.begins_round());
        begun <= count
    });
}

/// The offset up to which a flush for the room of the lane `own` should go, if not all the way. No
/// entry lies across it, and each lane has those before it first, so the others can wait.
pub fn limit(
    memory: &Region,
    lanes: &[(u32, Entries, Survey)],
    own: u32,
    is_urgent: bool,
) -> Option<u64> {
    let (_, _, own) = lanes.iter().find(|(rank, ..)| *rank == own)?;
    if !own.awaits_others() || lanes.iter().any(|(.., survey)| survey.is_unsorted) {
        return None;
    }
    // A rank that is further behind is busy with some other part of the file.
    let near = own.start.saturating_sub(8 * (own.end - own.start));
    let used = || lanes.iter().filter(|(_, entries, _)| entries.count() > 0);
    let limit = match used().count() {
        1 if is_urgent => return None,
        1 => own.start,
        _ => used().map(|(.., survey)| survey.end).filter(|&end| end > near).min()?,
    };
    let lies_across = |&(_, mut entries, _): &(_, Entries, _)| {
        let mut all = std::iter::from_fn(|| entries.next(memory));
        all.find(|entry| entry.end() > limit).is_some_and(|entry| entry.offset < limit)
    };
    (!used().any(lies_across)).then_some(limit)
}

/// Gives other ranks a moment to fill the gaps in a lane that is full, if they are writing.
pub fn let_others_catch_up<'a, I: Iterator<Item = Lane<'a>>>(
    memory: &Region,
    own: Lane<'a>,
    all: impl Fn() -> I,
) {
    // Each is a small part of what writing the records one by one would take.
    const STEP: Duration = Duration::from_micros(30);
    const STEPS: u32 = 16;
    let mut entries = own.entries();
    if entries.are_junk() || !Survey::of(memory, &mut entries, u64::MAX).awaits_others() {
        return;
    }
    let activity = || all().fold(0, |sum: u64, lane| sum.wrapping_add(lane.head().into()));
    for _ in 0..STEPS {
        let (before, start) = (activity(), Instant::now());
        if own.eighths() < 7 || all().all(|lane| lane.eighths() >= 2) {
            return;
        }
        while start.elapsed() < STEP {
            std::thread::yield_now();
        }
        if activity() == before {
            return;
        }
    }
}
