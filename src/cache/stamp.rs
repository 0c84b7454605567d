//! Telling that a file has not changed, without reading it.
//!
//! The system moves a file's change time at every write, and no program can set it back. But its
//! clock goes in ticks, and two writes in one tick leave the same time. So a stamp vouches for a
//! file only from the tick after its last change.

use std::fs::{File, Metadata};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{Result, hash, sys};

/// A hash of a file's identity, size and times.
pub fn of(file: &File, facts: &Metadata) -> Result<u128> {
    let changed = sys::cache::changed(facts)?;
    let modified = facts.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let [device, number] = sys::file::identity(file, facts)?.map(u128::from);
    let words = [device, number, facts.len().into(), changed.as_nanos(), modified.as_nanos()];
    Ok(hash::digest(&[words.map(u128::to_le_bytes).as_flattened()]))
}

/// For how long after `moment` a write could still leave the file's change time as it is.
pub fn blind_for(facts: &Metadata, moment: SystemTime) -> Result<Duration> {
    let changed = sys::cache::changed(facts)?;
    // Two of the kernel's longest ticks, and FAT's two seconds where there are no fractions.
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2020 } else { 20 });
    let moment = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
    // A time well in the future is from before the clock was set back.
    let is_near = moment.abs_diff(changed) < tick;
    Ok(if is_near { changed + tick - moment } else { Duration::ZERO })
}
