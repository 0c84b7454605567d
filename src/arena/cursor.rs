//! The cursor that an arena's writers share.
//!
//! A writer takes its range in one swap, then copies. It holds nothing, so its death leaves only a
//! range that nobody was told about. Readers learn offsets by other means, which also order memory.

use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::error::error;
use crate::sys::sync::AtomicU64;

/// Takes `len` bytes below `limit`, or none at all. The cursor is junk if it is past `capacity`.
#[inline]
pub fn advance(cursor: &AtomicU64, len: u64, limit: u64, capacity: u64) -> Result<u64> {
    let taken =
        cursor.fetch_update(Relaxed, Relaxed, |at| at.checked_add(len).filter(|&end| end <= limit));
    taken.map_err(|at| match at <= capacity {
        true => error!(
            NoSpace,
            "the record needs {len} bytes, and {} of {limit} are free",
            limit.saturating_sub(at)
        ),
        false => error!(Corrupt, "its cursor holds junk"),
    })
}
