//! A barrier in shared memory that any rank can break.
//!
//! Rounds count from 0. `arrivals` only grows, so round `r` is full at `(r + 1) × ranks`; whoever
//! fills it opens it. `state` holds the low 16 bits of the current round and, above them, why the
//! barrier is broken, or 0. Opening and breaking both swap `state` from "this round, whole", so all
//! ranks see the same one of the two. Nothing is ever held: a death at any step only leaves a round
//! that will not open, until a waiting rank notices the death and breaks it.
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
    Broken(NonZeroU16),
    Junk,
}

fn whole(round: u32) -> u32 {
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

    /// Lets every rank through, unless the round is broken.
    pub fn open(&self, round: u32) {
        self.settle(round, whole(round.wrapping_add(1)));
    }

    /// Breaks the barrier for good, unless the round is open or broken already.
    pub fn shatter(&self, round: u32, why: NonZeroU16) {
        self.settle(round, whole(round) | u32::from(why.get()) << 16);
    }

    fn settle(&self, round: u32, state: u32) {
        if self.state.compare_exchange(whole(round), state, Release, Relaxed).is_ok() {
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
        match whole(state.wrapping_sub(round)) {
            0 => NonZeroU16::new((state >> 16) as u16).map_or(Round::Closed, Round::Broken),
            1 => Round::Open,
            _ => Round::Junk,
        }
    }

    /// Sleeps while the round is closed, for at most `limit`.
    pub fn sleep(&self, round: u32, limit: Duration) {
        self.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        futex::wait(&self.state, whole(round), limit);
        self.sleepers.fetch_sub(1, Relaxed);
    }
}
