//! Joining a group around a POSIX or System V segment, through its record.
#![forbid(unsafe_code)]

use std::thread;

use super::seat::{Member, still_held};
use super::{Pace, Request};
use crate::error::error;
use crate::segment::named::Named;
use crate::segment::record::{self, Record, Verdict};
use crate::segment::sweep;
use crate::sys::region::Region;
use crate::sys::shared;
use crate::{ErrorKind, Result};

pub fn join(request: &Request) -> Result<(Region, Named, Member)> {
    let address = request.terms.place.address()?;
    // Only once the attempt has let go of the segment and the gate can what it made be removed.
    attempt(request, &address).inspect_err(|_| sweep::record(&address))
}

fn attempt(request: &Request, address: &str) -> Result<(Region, Named, Member)> {
    let mut pace = Pace::new(&request.patience);
    loop {
        let obstacle = match Record::enter(address, request.mode)? {
            None => error!(Timeout, "the process that is setting it up is stopped or slow"),
            Some(record) => match take_seat(record, request)? {
                // Should mapping fail, the segment is closed before the member tidies up.
                Ok(seated) => return Ok((seated.0.map(request.terms.size)?, seated.0, seated.1)),
                Err(obstacle) => obstacle,
            },
        };
        if pace.is_overdue() {
            return Err(obstacle);
        }
        pace.poll(thread::sleep)?;
    }
}

/// The inner error is one that time may cure. The gate is given up on return, since a member needs
/// it to leave.
fn take_seat(record: Record, request: &Request) -> Result<Result<(Named, Member)>> {
    let (control, segment) = match record.read()? {
        None => {
            // First, since stale segments may hold the space that this one needs.
            sweep::named();
            record.found(&request.terms, request.mode, request.huge_pages)?
        }
        Some(control) => match record.tidy(&control) {
            Ok(Verdict::Live(segment)) => {
                let facts = segment.facts()?;
                request.mode.trust(facts.owner, facts.mode)?;
                record::check_size(&facts, control.terms().size)?;
                (control, segment)
            }
            Ok(Verdict::Lingering) => {
                return Err(error!(
                    InUse,
                    "its group broke up, but some process still holds it; end that one"
                ));
            }
            Ok(Verdict::Stale(_) | Verdict::Obsolete) => return Ok(Err(still_held())),
            // Only the user who made it can clear it away, as that user's own rank will.
            Err(error) if error.kind() == ErrorKind::Denied && record.owner() != shared::user() => {
                let owner = record.owner();
                return Ok(Err(
                    error.with_advice(format_args!("user {owner} must run `mapmoor gc`"))
                ));
            }
            Err(error) => return Err(error),
        },
    };
    // A rank that is not admitted closes the segment under the gate. On Windows, its handle would
    // keep the name from the next group.
    Ok(Member::admit(control, request)?.map(|member| (segment, member)).ok_or_else(still_held))
}
