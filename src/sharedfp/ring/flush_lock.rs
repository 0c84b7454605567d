//! The right to empty the ring, which one rank has at a time, and which passes on if that one dies.
//!
//! The word is 0, or the holder's rank plus 1. Taking is `Acquire` and giving up is `Release`. What
//! a dead holder wrote is ordered by the kernel, which reports the death only once it is complete.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::Ordering::*;
use std::time::Duration;

use crate::sys::futex;
use crate::sys::region::shared_struct;
use crate::sys::sync::AtomicU32;

shared_struct! {
    pub struct FlushLock: 64 bytes {
        holder: AtomicU32,
    }
}

/// The lock, held.
pub struct Held<'a>(&'a FlushLock);

impl FlushLock {
    /// The rank that holds it.
    #[inline]
    pub fn holder(&self) -> Option<u32> {
        self.holder.load(Relaxed).checked_sub(1)
    }

    /// Takes it for `rank`, if its holder is still `from`: nobody, or a rank that is gone.
    pub fn take(&self, rank: u32, from: Option<u32>) -> Option<Held<'_>> {
        let from = from.map_or(0, |holder| holder + 1);
        self.holder.compare_exchange(from, rank + 1, Acquire, Relaxed).ok().map(|_| Held(self))
    }

    /// Sleeps while `holder` has it, for at most `limit`.
    pub fn sleep(&self, holder: u32, limit: Duration) {
        futex::wait(&self.holder, holder + 1, limit);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.holder.store(0, Release);
        futex::wake_all(&self.0.holder);
    }
}
