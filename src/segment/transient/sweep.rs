//! Finding the transient segments on this machine, and the empty entries that killed creators left.
//!
//! The system frees a removed segment when nobody is attached. So one that is there with nobody
//! attached was never removed, and is stale unless its creator is about to attach. If that creator
//! is in another PID namespace, this cannot tell and removes it, and the creator starts again.
#![forbid(unsafe_code)]

use super::{Kind, Transient, format};
use crate::segment::table;
use crate::segment::throttle::Throttle;
use crate::sys::sysv::Segment;
use crate::sys::user;
use crate::{Result, liveness};

/// A segment, as seen from outside.
pub struct Found {
    pub kind: Kind,
    /// Its name, or else its token. A stale one has neither, and goes by its id.
    pub name: Vec<u8>,
    pub size: u64,
    pub owner: u32,
    pub is_stale: bool,
}

/// Every one that this user may look at. Changes nothing.
pub fn list() -> Result<Vec<Found>> {
    let live = |segment: Segment| {
        let _lock = table::lock(false, table::LOCK_TIME);
        let (owner, found) = (segment.status().ok()?.owner, Transient::open(segment).ok()??);
        let (kind, name) = (found.description.kind, found.name_or_token().to_vec());
        Some(Found { kind, name, size: found.size(), owner, is_stale: false })
    };
    Ok(table::sized(format::has_signature)?
        .filter_map(|it| stale(it).or_else(|| live(it)))
        .collect())
}

/// Removes the stale ones. Gives each, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Found, Result<()>)>> {
    let remove = |segment| Some((stale(segment)?, table::remove(segment)));
    Ok(table::sized(format::has_signature)?.filter_map(remove).collect())
}

/// Removes this user's stale ones, if that has not been done lately. Failures are left for
/// `mapmoor gc` to report.
pub(super) fn reclaim_own() {
    static THROTTLE: Throttle = Throttle::new();
    let is_own = |segment: &Segment| stale(*segment).is_some_and(|found| found.owner == user::id());
    THROTTLE.run(|| {
        let candidates = table::sized(format::has_signature).into_iter().flatten();
        candidates.filter(is_own).for_each(|segment| drop(table::remove(segment)));
    });
}

fn stale(segment: Segment) -> Option<Found> {
    let status = segment.status().ok().filter(format::looks_ours)?;
    let is_stale = status.key == 0
        && status.attachments == 0
        && (status.creator_pid == 0 || liveness::has_ended(status.creator_pid));
    let (name, size, owner) = (format!("id {}", segment.0).into(), status.size, status.owner);
    is_stale.then_some(Found { kind: Kind::Segment, name, size, owner, is_stale })
}
