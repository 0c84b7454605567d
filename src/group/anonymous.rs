//! Joining a group whose memory has no name, so that no death can leave anything behind.
//!
//! The first rank to take the group's socket name is the host. It makes the control file and the
//! segment, and sends both to each guest; it gives the name up before it serves the last one, so
//! the name is free again by the time that any rank is through the meeting. A guest has arrived once
//! it has its seat. If the host dies before serving it, it starts again, as if it had come later.
#![forbid(unsafe_code)]

use std::fs::File;
use std::thread;

use super::seat::{Member, still_held};
use super::{Pace, Request};
use crate::Result;
use crate::error::{Context, ensure, error};
use crate::segment::control::{self, Control, MAX_RANKS};
use crate::segment::huge::HugePages;
use crate::segment::space;
use crate::sys::meeting::{self, Approach, Host, Link, Received};
use crate::sys::region::Region;

pub fn join(request: &Request) -> Result<(Member, Region)> {
    let address = request.terms.place.address()?;
    let mut pace = Pace::new(&request.patience);
    loop {
        let joined = match meeting::approach(&address).context(|| "cannot use its socket")? {
            Approach::Host(host) => Some(serve(host, request)?),
            Approach::Guest(link) => visit(&link, request)?,
            Approach::Again => None,
        };
        match joined {
            Some(joined) => return Ok(joined),
            None if pace.is_overdue() => return Err(still_held()),
            None => pace.poll(thread::sleep)?,
        };
    }
}

fn serve(host: Host, request: &Request) -> Result<(Member, Region)> {
    let terms = &request.terms;
    let segment = space::nameless("mapmoor", terms.size, request.huge_pages)?;
    let memory = map(&segment, request)?;
    let control = space::nameless(control::LABEL, Control::len(terms.ranks), HugePages::Off)?;
    let control = Control::create(control, terms)?;
    let member = Member::admit(control, request)?.ok_or_else(still_held)?;

    let mut watch = member.watch(0, Pace::new(&request.patience));
    let mut host = Some(host);
    for guest in 1..terms.ranks {
        let link = loop {
            let host = host.as_ref().expect("the name is kept until the last guest");
            member.has_passed(0)?;
            match host.accept().context(|| "cannot accept a rank")? {
                Some(link) => break link,
                None => watch.pause(|limit| host.sleep(limit))?,
            }
        };
        host.take_if(|_| guest + 1 == terms.ranks);
        for file in [member.control.file(), &segment] {
            while !link.send(file).context(|| "cannot pass the segment to a rank")? {
                member.has_passed(0)?;
                watch.pause(|limit| thread::sleep(limit / 16))?;
            }
        }
    }
    Ok((member, memory))
}

fn visit(link: &Link, request: &Request) -> Result<Option<(Member, Region)>> {
    let Some(control) = receive(link, request)? else { return Ok(None) };
    let control =
        Control::open(control)?.ok_or_else(|| error!(Corrupt, "its control data is blank"))?;
    // The seat comes first: from then on the others learn of whatever befalls this rank.
    let Some(member) = Member::admit(control, request)? else { return Ok(None) };
    let Some(segment) = receive(link, request)? else {
        return Err(member.explain(member.await_fault(&request.patience)?));
    };
    Ok(Some((member, map(&segment, request)?)))
}

/// Maps all of a segment, which may have been rounded up to whole huge pages.
fn map(segment: &File, request: &Request) -> Result<Region> {
    let len = segment.metadata()?.len();
    ensure!(len >= request.terms.size, Corrupt, "its segment is too short");
    space::map(segment, len)
}

/// There is no timeout here, and no use for ticks: the host has arrived, and the link closes if it dies.
fn receive(link: &Link, request: &Request) -> Result<Option<File>> {
    let mut pace = Pace::behind(MAX_RANKS, &request.patience);
    loop {
        match link.receive().context(|| "cannot receive the segment")? {
            Received::File(file) => return Ok(Some(file)),
            Received::Closed => return Ok(None),
            Received::NotYet => pace.pause(|limit| link.sleep(limit))?,
        };
    }
}
