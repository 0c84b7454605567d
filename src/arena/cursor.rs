//! The cursor that an arena's writers share: where the next record goes.
//!
//! A writer takes its range in one swap, then copies. It holds nothing, so its death leaves only a
//! range that nobody was told about. Readers learn offsets by other means, which also order memory.
//!
//! The writer of the last range may give its end back. It may have written there, so that swap is
//! `Release`, and taking is `Acquire`.
#![forbid(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::*;

use crate::Result;
use crate::error::error;
use crate::sys::sync::AtomicU64;

pub struct Cursor<'a> {
    word: &'a AtomicU64,
    capacity: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(word: &'a AtomicU64, capacity: u64) -> Self {
        Self { word, capacity }
    }

    /// Takes `len` bytes below `limit` and gives their offset, or takes none at all. `alignment` is
    /// a power of two.
    #[inline]
    pub fn advance(&self, len: u64, alignment: u64, limit: u64) -> Result<u64> {
        let align = |at: u64| at.saturating_add(alignment - 1) & !(alignment - 1);
        let next = |at| align(at).checked_add(len).filter(|&end| end <= limit);
        self.word.fetch_update(Acquire, Relaxed, next).map(align).map_err(|at| {
            match at <= self.capacity {
                true => error!(
                    NoSpace,
                    "the record needs {len} bytes, and {} of {limit} are free",
                    limit.saturating_sub(align(at))
                ),
                false => error!(Corrupt, "its cursor holds junk"),
            }
        })
    }

    /// Gives back the unused end of a range, unless another has been taken after it.
    pub fn give_back(&self, unused: Range<u64>) {
        let _ = self.word.compare_exchange(unused.end, unused.start, Release, Relaxed);
    }
}
