//! Turning write-behind off while it does not pay.
//!
//! A program that reads after each write flushes its records one by one, which costs more than
//! writing them at once. One thread at a time counts each kind of write, so the counts need no
//! locked instructions.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// A flush of fewer records than this is *poor*.
const FEW: u32 = 4;
/// So many poor flushes turn it off, for so many writes. Each new try costs under 1%.
const TRIAL: u32 = 64;
const REST: u32 = 1 << 15;
/// The most collective writes between two votes.
const LONGEST_TERM: u32 = 1 << 16;

#[derive(Default)]
pub struct Payoff {
    poor_in_a_row: AtomicU32,
    /// Independent writes that are still to go direct.
    resting: AtomicU32,

    /// Collective writes must all go one way, so the ranks vote after each *term* of them.
    term: AtomicU32,
    calls_left: AtomicU32,
    poor_in_term: AtomicU32,
    is_voted_off: AtomicBool,
}

impl Payoff {
    /// Counts a flush that a call needed, with `records` of this rank's.
    pub fn note_flush(&self, records: u32) {
        if records >= FEW {
            return self.poor_in_a_row.store(0, Relaxed);
        }
        self.poor_in_term.fetch_add(1, Relaxed);
        if self.poor_in_a_row.fetch_add(1, Relaxed) >= TRIAL {
            self.poor_in_a_row.store(0, Relaxed);
            self.resting.store(REST, Relaxed);
        }
    }

    /// For records that a flush could not join. A try costs a whole lane of them, so the rest is long.
    #[cold]
    pub fn note_scatter(&self) {
        self.resting.store(8 * REST, Relaxed);
    }

    /// Whether to hold the next independent write.
    #[inline(always)]
    pub fn holds_independent(&self) -> bool {
        let resting = self.resting.load(Relaxed);
        if resting > 0 {
            self.resting.store(resting - 1, Relaxed);
        }
        resting == 0
    }

    /// Whether to hold the next collective write. At the end of a term, `vote` is told whether it
    /// went poorly here, and says whether it did in any rank.
    #[inline(always)]
    pub fn holds_collective<E>(
        &self,
        vote: impl FnOnce(bool) -> Result<bool, E>,
    ) -> Result<bool, E> {
        if self.calls_left.load(Relaxed) == 0 {
            self.begin_term(vote)?;
        }
        self.calls_left.store(self.calls_left.load(Relaxed) - 1, Relaxed);
        Ok(!self.is_voted_off.load(Relaxed))
    }

    #[inline]
    pub fn holds_without_vote(&self) -> bool {
        let left = self.calls_left.load(Relaxed);
        let holds = left > 0 && !self.is_voted_off.load(Relaxed);
        self.calls_left.store(left - u32::from(holds), Relaxed);
        holds
    }

    #[cold]
    fn begin_term<E>(&self, vote: impl FnOnce(bool) -> Result<bool, E>) -> Result<(), E> {
        let (term, poor) = (self.term.load(Relaxed), self.poor_in_term.swap(0, Relaxed));
        let is_new = term == 0 || self.is_voted_off.load(Relaxed);
        let is_off = !is_new && vote(poor > term / 2)?;
        let term = match (is_new, is_off) {
            (true, _) => TRIAL,
            (_, true) => REST,
            _ => (2 * term).min(LONGEST_TERM),
        };
        self.is_voted_off.store(is_off, Relaxed);
        self.term.store(term, Relaxed);
        self.calls_left.store(term, Relaxed);
        Ok(())
    }
}
