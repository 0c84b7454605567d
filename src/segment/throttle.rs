//! Limiting the time that a process spends looking for what others have left behind.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

/// Keeps sweeps to a twentieth of a process's time, or making n segments would take n² steps.
pub struct Throttle {
    /// When the next sweep is due, in microseconds since 1970.
    due: AtomicU64,
}

impl Throttle {
    pub const fn new() -> Self {
        Self { due: AtomicU64::new(0) }
    }

    /// Calls `sweep`, if it is due.
    pub fn run(&self, sweep: impl FnOnce()) {
        /// A sweep that seems further off than this is due, since the clock has been set back.
        const LONGEST_PAUSE: u64 = 1_000_000;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        if (1..=LONGEST_PAUSE).contains(&self.due.load(Relaxed).saturating_sub(now)) {
            return;
        }
        let start = Instant::now();
        sweep();
        let pause = start.elapsed().as_micros() as u64 * 20;
        self.due.store(now + pause.min(LONGEST_PAUSE), Relaxed);
    }
}
