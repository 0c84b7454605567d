//! Finding the arenas on this machine, and reclaiming the stale ones.
//!
//! A creator stays attached, so a finished arena that nobody is attached to is stale, unless it is
//! persistent. An unfinished one is stale only if its creator has also ended.
//! `segment/table.rs` says why inspecting one takes a lock.
#![forbid(unsafe_code)]

use std::time::Duration;

use super::format;
use crate::error::ensure;
use crate::segment::table::{self, LOCK_TIME, remove};
use crate::segment::throttle::Throttle;
use crate::sys::deadline::Deadline;
use crate::sys::portable::if_found;
use crate::sys::shared_types::Status;
use crate::sys::sysv::Segment;
use crate::sys::user;
use crate::{Result, liveness};

/// How long an arena whose creator has ended must stay attached to count as in use. Release 1.0
/// inspects without the lock, for far less than this.
const ORPHAN_TIME: Duration = Duration::from_millis(20);

/// An arena, as seen from outside.
pub struct Found {
    pub status: Status,
    pub capacity: u64,
    pub is_stale: bool,
}

/// Every arena that this user may look at. Changes nothing.
pub fn list() -> Result<Vec<Found>> {
    let examine = |segment| {
        let _lock = table::lock(false, LOCK_TIME);
        examine(segment).ok()?
    };
    Ok(candidates()?.filter_map(examine).collect())
}

/// Removes the stale arenas. Gives each one, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Found, Result<()>)>> {
    let remove = |segment| {
        let _lock = table::lock(false, LOCK_TIME);
        Some((find_stale(segment).ok()??, remove(segment)))
    };
    Ok(candidates()?.filter_map(remove).collect())
}

/// Removes this user's stale arenas, if that has not been done lately. Failures are left for
/// `mapmoor gc` to report.
pub(super) fn reclaim_own() {
    static THROTTLE: Throttle = Throttle::new();
    let is_own_and_unattached = |segment: &Segment| {
        segment.status().is_ok_and(|status| status.owner == user::id() && status.attachments == 0)
    };
    THROTTLE.run(|| {
        for segment in candidates().into_iter().flatten().filter(is_own_and_unattached) {
            match table::lock(false, Duration::ZERO) {
                Ok(None) => break,
                _lock => drop(reclaim(segment)),
            }
        }
    });
}

/// Removes the segment that holds a wanted key, if it is stale. Says whether it did.
pub(super) fn free_key(segment: Segment) -> Result<bool> {
    let status = segment.status()?;
    if !format::has_signature(status.size) {
        return Ok(false);
    }
    let lock = table::lock(true, LOCK_TIME);
    let is_orphan = liveness::has_ended(status.creator_pid);
    let is_kept = |outcome: &Result<bool>| is_orphan && matches!(outcome, Ok(false));
    let was_removed = Deadline::after(ORPHAN_TIME).retry(|| reclaim(segment), is_kept)?;
    ensure!(
        was_removed || !is_orphan || !matches!(lock, Ok(None)),
        Timeout,
        "its creator has ended, and a process that inspects arenas is stopped or slow"
    );
    Ok(was_removed)
}

/// Every segment that is sized like an arena.
fn candidates() -> Result<impl Iterator<Item = Segment>> {
    table::sized(format::has_signature)
}

/// Gives `None` if the segment is not ours, or is gone.
fn examine(segment: Segment) -> Result<Option<Found>> {
    let Some(status) = if_found(segment.status())? else { return Ok(None) };
    let is_unattached = status.attachments == 0;
    if format::is_unfinished(&status) {
        let is_stale = is_unattached && liveness::has_ended(status.creator_pid);
        return Ok(Some(Found { status, capacity: status.size, is_stale }));
    }
    let Some(region) = if_found(segment.attach(false))? else { return Ok(None) };
    Ok(format::describe(segment, &region)?.map(|it| Found {
        status,
        capacity: it.capacity,
        is_stale: is_unattached && !it.is_persistent,
    }))
}

fn find_stale(segment: Segment) -> Result<Option<Found>> {
    let is_unattached = || segment.status().is_ok_and(|status| status.attachments == 0);
    if !is_unattached() {
        return Ok(None);
    }
    // Asked again at the end, in case a reader has come meanwhile.
    Ok(examine(segment)?.filter(|found| found.is_stale && is_unattached()))
}

/// Removes a segment if it is ours and stale, and says whether it did.
fn reclaim(segment: Segment) -> Result<bool> {
    Ok(find_stale(segment)?.map(|_| remove(segment)).transpose()?.is_some())
}
