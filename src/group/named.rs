//! Joining a group around a POSIX or System V segment, through its control file.
#![forbid(unsafe_code)]

use std::thread;

use super::control::{Claim, Control};
use super::control_file::{ControlFile, SegmentState};
use super::member::Member;
use super::request::{Request, first_rank_is_stuck, name_still_held};
use super::{spec, sweep};
use crate::error::{ensure, error};
use crate::log::log;
use crate::segment::named::{self, NamedSegment};
use crate::sys::region::Region;
use crate::sys::user;
use crate::wait::Backoff;
use crate::{Error, ErrorKind, Result};

struct Admitted {
    // Dropped first, so that the member does not find it held by itself.
    segment: NamedSegment,
    member: Member,
}

/// What came of one attempt to join.
enum Attempt {
    Admitted(Admitted),
    /// By something that time may cure.
    Blocked(Error),
    /// This process cannot make or lock a control file.
    NoControlFile(Error),
}

pub fn join(request: &Request) -> Result<(Region, NamedSegment, Member)> {
    let address = spec::address(&request.spec.name)?;
    // Only once a failed join has let go of the segment and the lock can what it made be removed.
    join_at(&address, request).inspect_err(|_| sweep::reclaim_at(&address))
}

fn join_at(address: &str, request: &Request) -> Result<(Region, NamedSegment, Member)> {
    let mut backoff = Backoff::new(&request.policy);
    loop {
        let attempt = match ControlFile::lock_or_create(address, request.permissions) {
            Ok(Some(control_file)) => attempt(control_file, request)?,
            Ok(None) => Attempt::Blocked(first_rank_is_stuck()),
            Err(error) => Attempt::NoControlFile(error),
        };
        match attempt {
            Attempt::Admitted(it) => {
                return Ok((it.segment.map(request.spec.size)?, it.segment, it.member));
            }
            Attempt::NoControlFile(error) => return join_as_original(error, request),
            Attempt::Blocked(error) if backoff.is_overdue() => return Err(error),
            Attempt::Blocked(_) => backoff.poll(thread::sleep)?,
        };
    }
}

/// Unlocks the control file on return, since a member needs the lock to leave.
fn attempt(control_file: ControlFile, request: &Request) -> Result<Attempt> {
    let Some(control) = control_file.read()? else { return start_group(&control_file, request) };
    let owner = control_file.owner();
    match control_file.reclaim(&control) {
        Ok(SegmentState::Live(segment)) => {
            let facts = segment.facts()?;
            request.permissions.check_owner(facts.owner, facts.mode)?;
            named::check_size(&facts, control.spec().size)?;
            admit(&control_file, control, segment, request)
        }
        Ok(SegmentState::Lingering) => {
            Err(error!(InUse, "its group broke up, but some process still holds it; end that one"))
        }
        // The next attempt finds the name free.
        Ok(SegmentState::Stale(_) | SegmentState::Obsolete) => {
            Ok(Attempt::Blocked(name_still_held()))
        }
        // Only the user who made it can remove it, as that user's own rank will when it comes.
        Err(error) if error.kind() == ErrorKind::Denied && owner != user::id() => {
            Ok(Attempt::Blocked(error.with_advice(format!("user {owner} must run `mapmoor gc`"))))
        }
        Err(error) => Err(error),
    }
}

fn start_group(control_file: &ControlFile, request: &Request) -> Result<Attempt> {
    // First, since stale segments may hold the space that this one needs.
    sweep::reclaim_own();
    let control = match control_file.create(&request.spec) {
        Ok(control) => control,
        Err(error) => return Ok(Attempt::NoControlFile(error)),
    };
    match find_or_create(request, |claim, identity| control.set_claim(claim, identity)) {
        Ok(segment) => admit(control_file, control, segment, request),
        Err(error) => {
            // With no slot taken, this clears away whatever was made.
            let _ = control_file.reclaim(&control);
            Err(error)
        }
    }
}

/// A rank that is not admitted closes the segment before the lock is given up. On Windows, its
/// handle would keep the name from the next group.
fn admit(
    control_file: &ControlFile,
    control: Control,
    segment: NamedSegment,
    request: &Request,
) -> Result<Attempt> {
    Ok(match Member::admit(control, Some(control_file.address()), request)? {
        Some(member) => Attempt::Admitted(Admitted { segment, member }),
        None => Attempt::Blocked(name_still_held()),
    })
}

/// Makes the segment, or takes one that original code has made. `note` is told each claim before
/// the step that it covers, with the segment's identity once that is known.
fn find_or_create(
    request: &Request,
    mut note: impl FnMut(Claim, [u64; 2]),
) -> Result<NamedSegment> {
    let Request { spec, permissions, huge_pages, .. } = request;
    let (segment, claim) = loop {
        if let Some(segment) = NamedSegment::find(&spec.name)? {
            note(Claim::Foreign, [0; 2]);
            break (segment, Claim::Foreign);
        }
        note(Claim::Pending, [0; 2]);
        if let Some(made) = NamedSegment::create(&spec.name, spec.size, *permissions, *huge_pages)?
        {
            break (made, Claim::Ours);
        }
    };
    let facts = segment.facts()?;
    if claim == Claim::Foreign {
        let why = "another program's segment has that name; choose another";
        ensure!(spec.purpose.admits_originals(), InUse, "{why}");
        permissions.check_owner(facts.owner, facts.mode)?;
    }
    // A POSIX segment is made empty, and then sized.
    if facts.size != 0 {
        named::check_size(&facts, spec.size)?;
    }
    note(claim, facts.identity);
    segment.reserve(spec.size)?;
    Ok(segment)
}

/// Joins with no control file, if the group admits ranks that have none. `error` is why there is
/// none.
fn join_as_original(error: Error, request: &Request) -> Result<(Region, NamedSegment, Member)> {
    let spec = &request.spec;
    if !spec.purpose.admits_originals() {
        return Err(error);
    }
    log!("{}: joining as an original rank would, with no control file: {error}", spec.name);
    let mut claim = Claim::None;
    let mut join = || {
        let member = Member::alone(request)?;
        let segment = find_or_create(request, |latest, _| claim = latest)?;
        Ok((segment.map(spec.size)?, segment, member))
    };
    join().inspect_err(|_| {
        // Nothing would tell a later sweep that it is ours.
        if claim == Claim::Ours {
            let _ = NamedSegment::find(&spec.name).map(|made| made.map(|made| made.remove()));
        }
    })
}
