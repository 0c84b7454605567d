//! A barrier in shared memory that any rank can poison, which breaks it for good.
//!
//! Rounds count from 0. `arrivals` only grows, so round `r` is full at `(r + 1) × ranks`; whoever
//! fills it opens it. `state` holds the low 16 bits of the current round and, above them, why the
//! barrier is poisoned, or 0. Opening and poisoning both swap `state` from "this round, closed", so all
//! ranks see the same one of the two. Nothing is ever held: a death at any step only leaves a round
//! that will not open, until a waiting rank notices the death and poisons it.
//!
//! Arrivals are `AcqRel` and the opening is `Release`, so what each rank wrote before it arrived is
//! seen by the last one, and by all the others after the opening.

use std::num::NonZeroU16;
use std::sync::atomic::Ordering::*;
use std::time::Duration;

use crate::sys::futex;
use crate::sys::region::shared_struct;
use crate::sys::sync::{AtomicU32, fence};

shared_struct! {
    pub struct Barrier: 64 bytes {
        arrivals: AtomicU32,
        state: AtomicU32,
        /// Spares the opener a system call when nobody sleeps.
        sleepers: AtomicU32,
    }
}

/// How a round stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    Closed,
    Open,
    Poisoned(NonZeroU16),
    Corrupt,
}

/// The state while `round` is closed.
fn closed(round: u32) -> u32 {
    round & 0xffff
}

impl Barrier {
    /// Arrives, and gives the number of ranks still to come, or `None` if the count is junk.
    pub fn arrive(&self, round: u32, ranks: u32) -> Option<u32> {
        let earlier = self.arrivals.fetch_add(1, AcqRel).wrapping_sub(round.wrapping_mul(ranks));
        (ranks - 1).checked_sub(earlier)
    }

    /// Whether every rank has been counted in this round.
    pub fn is_full(&self, round: u32, ranks: u32) -> bool {
        self.arrivals.load(Acquire).wrapping_sub(round.wrapping_mul(ranks)) >= ranks
    }

    /// Lets every rank through, unless the round is poisoned.
    pub fn open(&self, round: u32) {
        self.end_round(round, closed(round.wrapping_add(1)));
    }

    /// Breaks the barrier for good, unless the round is open or poisoned already.
    pub fn poison(&self, round: u32, why: NonZeroU16) {
        self.end_round(round, closed(round) | u32::from(why.get()) << 16);
    }

    fn end_round(&self, round: u32, state: u32) {
        if self.state.compare_exchange(closed(round), state, Release, Relaxed).is_ok() {
            // Pairs with the fence in `sleep`: a sleeper is counted here, or sees the new state.
            fence(SeqCst);
            if self.sleepers.load(Relaxed) != 0 {
                futex::wake_all(&self.state);
            }
        }
    }

    #[inline]
    pub fn look(&self, round: u32) -> Round {
        let state = self.state.load(Acquire);
        let rounds_ahead = state.wrapping_sub(round) & 0xffff;
        match rounds_ahead {
            0 => NonZeroU16::new((state >> 16) as u16).map_or(Round::Closed, Round::Poisoned),
            1 => Round::Open,
            _ => Round::Corrupt,
        }
    }

    /// Sleeps while the round is closed, for at most `limit`.
    pub fn sleep(&self, round: u32, limit: Duration) {
        self.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        futex::wait(&self.state, closed(round), limit);
        self.sleepers.fetch_sub(1, Relaxed);
    }
}
