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

pub fn join(request: &Request) -> Result<(Member, Region, Named)> {
    let (terms, address) = (&request.terms, request.terms.place.address()?);
    let mut pace = Pace::new(&request.patience);
    loop {
        let record = Record::enter(&address, request.mode)?;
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
        let member = Member::admit(control, request);
        // A member needs the gate to leave.
        drop(record);
        match member {
            Ok(Some(member)) => {
                // Should this fail, the segment is closed before the member tidies up.
                let (memory, segment) = segment.map(terms.size).map(|memory| (memory, segment))?;
                return Ok((member, memory, segment));
            }
            Ok(None) if pace.is_overdue() => return Err(still_held()),
            Ok(None) => drop(segment),
            Err(error) => {
                drop(segment);
                sweep::record(&address);
                return Err(error);
            }
        }
        pace.poll(thread::sleep)?;
    }
}
