//! Joining a group around a POSIX or System V segment, through its record.
#![forbid(unsafe_code)]

use std::thread;

use super::seat::{Member, still_held};
use super::{Pace, Request};
use crate::Result;
use crate::error::error;
use crate::segment::named::Named;
use crate::segment::record::{self, Record, Verdict};
use crate::segment::sweep;
use crate::sys::region::Region;

pub fn join(request: &Request) -> Result<(Region, Named, Member)> {
    let address = request.terms.place.address()?;
    // Only once the attempt has let go of the segment and the gate can what it made be removed.
    attempt(request, &address).inspect_err(|_| sweep::record(&address))
}

fn attempt(request: &Request, address: &str) -> Result<(Region, Named, Member)> {
    let (terms, mut pace) = (&request.terms, Pace::new(&request.patience));
    loop {
        let record = Record::enter(address, request.mode)?;
        let (control, segment) = match record.read()? {
            None => {
                // First, since stale segments may hold the space that this one needs.
                sweep::named();
                record.found(terms, request.mode, request.huge_pages)?
            }
            Some(control) => match record.tidy(&control)? {
                Verdict::Live(segment) => {
                    let facts = segment.facts()?;
                    request.mode.trust(facts.owner)?;
                    record::check_size(&facts, control.terms().size)?;
                    (control, segment)
                }
                Verdict::Lingering => {
                    return Err(error!(
                        InUse,
                        "its group broke up, but some process still holds it; end that one"
                    ));
                }
                Verdict::Stale(_) | Verdict::Obsolete => continue,
            },
        };
        // A rank that is not admitted closes the segment under the gate. On Windows, its handle
        // would keep the name from the next group.
        let seated = Member::admit(control, request).map(|it| it.map(|member| (segment, member)));
        // A member needs the gate to leave.
        drop(record);
        match seated? {
            // Should mapping fail, the segment is closed before the member tidies up.
            Some(seated) => return Ok((seated.0.map(terms.size)?, seated.0, seated.1)),
            None if pace.is_overdue() => return Err(still_held()),
            None => {}
        }
        pace.poll(thread::sleep)?;
    }
}
