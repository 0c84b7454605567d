//! The library's lock and event, with stand-ins for its clock and for the system's news of deaths.

#[path = "../../../src/sync/event.rs"]
mod event;
#[path = "../../../src/sync/lock.rs"]
mod lock;

use std::sync::atomic::Ordering::*;
use std::time::Duration;

pub use event::Event;
pub use lock::{Holders, Lock, Taken};

use crate::sys::sync::AtomicU32;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Spin,
    Yield,
    Sleep(Duration),
    Last,
}

/// A wait either gives up at once, or sleeps at once and for ever.
pub struct Timer(Step);

impl Timer {
    pub fn new(timeout: Duration) -> Self {
        Self(if timeout.is_zero() { Step::Last } else { Step::Sleep(timeout) })
    }

    pub fn linger(_time: Duration) {}

    pub fn pause(&mut self) -> Step {
        self.0
    }
}

/// A rank. `deaths` has a bit for each that has died.
pub struct Holder<'a> {
    rank: u32,
    deaths: &'a AtomicU32,
}

impl<'a> Holder<'a> {
    pub fn new(rank: u32, deaths: &'a AtomicU32) -> Self {
        Self { rank, deaths }
    }

    pub fn die(&self) {
        self.deaths.fetch_or(1 << self.rank, Release);
    }

    pub fn is_dead(&self, rank: u32) -> bool {
        self.deaths.load(Acquire) & 1 << rank != 0
    }
}

impl Holders for Holder<'_> {
    fn own(&self) -> u32 {
        1 + self.rank
    }

    fn is_alive(&self, number: u32) -> bool {
        !self.is_dead(number - 1)
    }
}
