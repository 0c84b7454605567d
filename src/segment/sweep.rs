//! Finding every segment of ours, and reclaiming the stale ones in passing.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};
use std::{fs, io};

use super::place::Place;
use super::record::Record;
use super::{if_found, keyed};
use crate::Result;
use crate::sys::{shared, sysv};

/// The address and owner of every file that is named like a record.
pub fn records() -> io::Result<impl Iterator<Item = (String, u32)>> {
    let entries = if_found(fs::read_dir(shared::path(b"")))?.into_iter().flatten();
    Ok(entries.flatten().filter_map(|entry| {
        let address =
            entry.file_name().into_string().ok().filter(|name| Place::is_address(name))?;
        Some((address, shared::owner(&entry.metadata().ok()?)))
    }))
}

/// Every segment that is sized like an arena.
pub fn arenas() -> io::Result<impl Iterator<Item = sysv::Segment>> {
    let all = if_found(sysv::all())?.into_iter().flatten();
    Ok(all.filter(|&(_, size)| keyed::has_signature(size)).map(|(segment, _)| segment))
}

/// Clears away one record and its segment, if they are stale. Failures are left for `mapmoor gc`.
pub fn record(address: &str) {
    let tidy = |record: Record| -> Result<()> {
        record.read()?.map_or_else(|| record.remove(), |control| record.tidy(&control).map(drop))
    };
    let _ = Record::try_enter(address).map(|record| record.map(tidy));
}

/// Reclaims this user's stale named segments.
pub fn named() {
    static PAUSE: Pause = Pause(AtomicU64::new(0));
    PAUSE.run(|| {
        let own = records().into_iter().flatten().filter(|&(_, owner)| owner == shared::user());
        own.for_each(|(address, _)| record(&address));
    });
}

/// Reclaims this user's stale arenas, likewise.
pub fn keyed() {
    static PAUSE: Pause = Pause(AtomicU64::new(0));
    let is_own = |segment: &sysv::Segment| {
        segment.status().is_ok_and(|status| status.owner == shared::user())
    };
    PAUSE.run(|| {
        arenas().into_iter().flatten().filter(is_own).for_each(|arena| drop(keyed::reclaim(arena)))
    });
}

/// Keeps sweeps to a twentieth of a process's time, or making n segments would take n² steps.
///
/// It holds the time when the next sweep is due, in microseconds since 1970.
struct Pause(AtomicU64);

impl Pause {
    fn run(&self, sweep: impl FnOnce()) {
        /// Bounds the pause, should the clock be set back.
        const LONGEST: u64 = 1_000_000;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        if !(now + 1..now + LONGEST).contains(&self.0.load(Relaxed)) {
            let start = Instant::now();
            sweep();
            self.0.store(now + (start.elapsed().as_micros() as u64 * 20).min(LONGEST - 1), Relaxed);
        }
    }
}
