//! Sleeping on a word that another process changes. `WaitOnAddress` stays within one process, so
//! a sleeper naps and looks again.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub(super) const NAP: Duration = Duration::from_millis(1);

pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    if word.load(Relaxed) == expected {
        std::thread::sleep(limit.min(NAP));
    }
}

/// Sleepers wake by themselves.
pub fn wake_all(_: &AtomicU32) {}
