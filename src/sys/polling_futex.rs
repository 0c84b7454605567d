//! Sleeping on a word that another process changes, by napping and looking again.
//!
//! Windows' `WaitOnAddress` stays within one process. Apple's call is private before macOS 14.4 and
//! iOS 17.4, and the App Store refuses a program that names it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub const NAP: Duration = Duration::from_millis(1);

pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    if word.load(Relaxed) == expected {
        std::thread::sleep(limit.min(NAP));
    }
}

/// Sleepers wake by themselves.
pub fn wake_all(_: &AtomicU32) {}
