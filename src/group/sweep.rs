//! Finding the groups on this machine, and reclaiming what crashed ones have left.
#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::fs::File;

use super::control::{self, Control, RankState};
use super::control_file::{self, ControlFile, SegmentState};
use super::spec::{self, GroupSpec};
use crate::Result;
use crate::error::Context;
use crate::segment::throttle::Throttle;
use crate::sys::portable::{self, if_found};
use crate::sys::{file, shared_file, user};

/// A group, as seen from outside.
pub struct Found {
    pub spec: GroupSpec,
    pub owner: u32,
    pub is_stale: bool,
    /// Whether its IPC namespace has ended. Asked once, since a new one may get the same number.
    has_lost_namespace: bool,
}

/// Every group that this user may look at. Changes nothing.
pub fn list() -> Result<Vec<Found>> {
    let mut seen = HashSet::new();
    let mut anonymous = |file: File| {
        let facts = file.metadata().ok()?;
        if !seen.insert(file::identity(&file, &facts).ok()?) {
            return None;
        }
        let spec = Control::open(file).ok()??.spec().clone();
        let owner = shared_file::owner(&facts);
        Some(Found { spec, owner, is_stale: false, has_lost_namespace: false })
    };
    let anonymous = shared_file::find_nameless(control::LABEL).filter_map(&mut anonymous);
    Ok(anonymous.chain(control_files()?.filter_map(|file| examine(&file))).collect())
}

/// Whether an anonymous group with this spec has met, and one of the `ranks` is still in it.
pub(super) fn is_met_by_any(spec: &GroupSpec, ranks: impl Fn(u32) -> bool) -> bool {
    let mut groups =
        shared_file::find_nameless(control::LABEL).filter_map(|it| Control::open(it).ok()?);
    groups.any(|group| {
        group.spec() == spec
            && group.has_met()
            && group.ranks().any(|rank| ranks(rank) && group.state(rank) == RankState::Present)
    })
}

/// Removes the stale groups that this user may. Gives each one, with whether it could be removed.
pub fn remove_stale() -> Result<Vec<(Found, Result<()>)>> {
    let remove = |file: ControlFile| {
        let stale = examine(&file).filter(|found| found.is_stale);
        let outcome = match stale.as_ref().is_some_and(|found| found.has_lost_namespace) {
            true => file.remove().map(|()| true),
            false => reclaim(&file),
        };
        // A process may have taken hold of it meanwhile, which is no failure.
        let outcome = outcome.map(|was_removed| was_removed.then_some(())).transpose()?;
        Some((stale?, outcome))
    };
    Ok(control_files()?.filter_map(remove).collect())
}

/// Removes this user's stale groups, if that has not been done lately. Failures are left for
/// `mapmoor gc` to report.
pub(super) fn reclaim_own() {
    static THROTTLE: Throttle = Throttle::new();
    let is_own = |address: &String| {
        let facts = portable::metadata(&control_file::path(address));
        facts.is_ok_and(|facts| shared_file::owner(&facts) == user::id())
    };
    THROTTLE
        .run(|| addresses().into_iter().flatten().filter(is_own).for_each(|it| reclaim_at(&it)));
}

/// Removes one group, if it is stale.
pub(super) fn reclaim_at(address: &str) {
    if let Ok(Some(file)) = ControlFile::try_lock(address) {
        let _ = reclaim(&file);
    }
}

/// Says whether a segment was removed.
fn reclaim(file: &ControlFile) -> Result<bool> {
    match file.read()? {
        Some(control) => Ok(matches!(file.reclaim(&control)?, SegmentState::Stale(_))),
        None => file.remove_blank().map(|()| false),
    }
}

fn examine(file: &ControlFile) -> Option<Found> {
    let read = file.read();
    let has_lost_namespace = read.is_err();
    let (control, is_stale) = match read {
        Ok(control) => {
            let control = control?;
            match file.segment_state(&control).ok()? {
                SegmentState::Live(_) | SegmentState::Lingering => (control, false),
                SegmentState::Stale(_) => (control, true),
                SegmentState::Obsolete => return None,
            }
        }
        Err(_) => (file.read_of_ended_namespace()?, true),
    };
    Some(Found { spec: control.spec().clone(), owner: file.owner(), is_stale, has_lost_namespace })
}

/// Locks each in turn. One that is locked already is passed over: a rank is just joining or
/// leaving.
fn control_files() -> Result<impl Iterator<Item = ControlFile>> {
    Ok(addresses()?.filter_map(|address| ControlFile::try_lock(&address).ok()?))
}

/// Every name in the folder that a control file could have.
fn addresses() -> Result<impl Iterator<Item = String>> {
    let names = if_found(portable::names_in(&shared_file::path(b"")));
    let names = names.context(|| format!("cannot list {}", shared_file::FOLDER))?;
    Ok(names.into_iter().flatten().filter(|name| spec::is_address(name)))
}
