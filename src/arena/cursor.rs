//! The cursor that an arena's writers share: where the next record goes.
//!
//! A writer takes its range in one swap, then copies. It holds nothing, so its death leaves only a
//! range that nobody was told about. Readers learn offsets by other means, which also order memory.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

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

    /// Takes `len` bytes below `limit` and gives their offset, or takes none at all.
    #[inline]
    pub fn advance(&self, len: u64, limit: u64) -> Result<u64> {
        let next = |at: u64| at.checked_add(len).filter(|&end| end <= limit);
        self.word.fetch_update(Relaxed, Relaxed, next).map_err(|at| match at <= self.capacity {
            true => error!(
                NoSpace,
                "the record needs {len} bytes, and {} of {limit} are free",
                limit.saturating_sub(at)
            ),
            false => error!(Corrupt, "its cursor holds junk"),
        })
    }
}
