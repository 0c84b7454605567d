//! The pace of a wait that has a timeout: spinning, then yielding, then sleeping a tick at a time.
#![forbid(unsafe_code)]

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::wait::{AWAKE, SPINS, TICK};

/// How far a wait has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// It has only begun, and a try should make no system call.
    Spin,
    Yield,
    /// The caller checks for deaths, which nobody announces, and sleeps for at most this long.
    Sleep(Duration),
    /// The caller checks for deaths, and gives up.
    Last,
}

pub struct Timer {
    timeout: Duration,
    spins: u32,
    /// When the spinning ended.
    start: Option<Instant>,
}

impl Timer {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, spins: 0, start: None }
    }

    /// Gives way for a time that is too short to sleep for.
    #[cold]
    pub fn linger(time: Duration) {
        let start = Instant::now();
        while start.elapsed() < time {
            thread::yield_now();
        }
    }

    /// Lets a little time pass after a try that failed.
    pub fn pause(&mut self) -> Step {
        if self.spins < SPINS && !self.timeout.is_zero() {
            self.spins += 1;
            hint::spin_loop();
            return Step::Spin;
        }
        let now = Instant::now();
        let waited = now - *self.start.get_or_insert(now);
        if waited >= self.timeout {
            Step::Last
        } else if waited < AWAKE {
            thread::yield_now();
            Step::Yield
        } else {
            Step::Sleep(TICK.min(self.timeout - waited))
        }
    }
}
