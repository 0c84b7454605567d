//! The word that holds a shared pointer, from which ranks take ranges.
//!
//! A rank adds first and looks afterwards, which moves the contended cache line once instead of
//! twice. One that passes the limit puts back the value that it found. Until it has, the word is past
//! the limit and every other call fails, so no range is given out that the undoing would take back.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::Ordering::Relaxed;

use crate::sys::region::shared_struct;
use crate::sys::sync::AtomicU64;

/// The pointer stays where a file offset can.
pub const MAX_POSITION: u64 = i64::MAX as u64;

shared_struct! {
    pub struct Position: 64 bytes {
        word: AtomicU64,
    }
}

impl Position {
    pub fn get(&self) -> u64 {
        self.word.load(Relaxed)
    }

    pub fn set(&self, position: u64) {
        self.word.store(position, Relaxed);
    }

    /// Undoes a [`Self::take`], unless the pointer has moved since.
    #[cfg(all(feature = "internal", target_os = "linux"))]
    pub fn give_back(&self, start: u64, amount: u64) {
        let _ = self.word.compare_exchange(start.wrapping_add(amount), start, Relaxed, Relaxed);
    }

    /// Takes the next `amount` bytes and gives their offset, unless they would pass the limit.
    #[inline]
    pub fn take(&self, amount: u64) -> Option<u64> {
        let start = self.word.fetch_add(amount, Relaxed);
        if start > MAX_POSITION - amount {
            // A call that found the word past the limit already only keeps it from wrapping around.
            self.word.fetch_min(start.min(MAX_POSITION + 1), Relaxed);
            return None;
        }
        Some(start)
    }
}
