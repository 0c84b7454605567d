//! Joining a group whose memory has no name, so that no death can leave anything behind.
//!
//! The first rank to come takes the group's address as a socket. It makes the control data and the
//! segment, and sends both to each rank that connects. It gives the address up before it serves the
//! last one, so the name is free again by the time that any rank is through the meeting.
//!
//! A later rank has arrived once it has its slot. If the first dies before serving it, it starts
//! again, and may then be the first itself.
#![forbid(unsafe_code)]

use std::fs::File;
use std::thread;

use super::control::{self, Control};
use super::member::{MEETING, Member};
use super::request::{Request, first_rank_is_stuck, name_still_held};
use super::spec::{self, MAX_RANKS};
use super::watch::Watch;
use crate::error::{Context, ensure, error};
use crate::segment::reserve;
use crate::sys::meeting::{self, Connection, Listener};
use crate::sys::region::Region;
use crate::sys::shared_types::{Received, Role};
use crate::wait::Backoff;
use crate::{HugePages, Result};

pub fn join(request: &Request) -> Result<(Region, Member)> {
    let address = spec::address(&request.spec.name)?;
    let mut backoff = Backoff::new(&request.policy);
    loop {
        let role = meeting::listen_or_connect(&address).context(|| "cannot use its socket")?;
        let joined = match role {
            Role::Listening(listener) => Some(join_first(listener, request)?),
            Role::Connected(connection) => join_later(&connection, request)?,
            Role::Undecided => None,
        };
        match joined {
            Some(joined) => return Ok(joined),
            None if backoff.is_overdue() => return Err(name_still_held()),
            None => backoff.poll(thread::sleep)?,
        };
    }
}

fn join_first(listener: Listener, request: &Request) -> Result<(Region, Member)> {
    let spec = &request.spec;
    let segment = reserve::nameless("mapmoor", spec.size, request.huge_pages)?;
    let memory = map(&segment, request)?;
    let control = reserve::nameless(control::LABEL, Control::len(spec.ranks), HugePages::Off)?;
    let member = Member::admit(Control::create(control, spec)?, None, request)?;
    let member = member.ok_or_else(name_still_held)?;
    let files = [member.control().file().expect("it has just been made"), &segment];

    let mut watch = Watch::new(&member, MEETING, Backoff::new(&request.policy));
    let mut listener = Some(listener);
    for still_to_come in (1..spec.ranks).rev() {
        let connection = loop {
            let listener = listener.as_ref().expect("it is kept until the last rank has come");
            member.is_open(MEETING)?;
            match listener.accept().context(|| "cannot accept a rank")? {
                Some(connection) => break connection,
                None => watch.pause(|limit| listener.sleep(limit))?,
            }
        };
        if still_to_come == 1 {
            listener = None;
        }
        for file in files {
            while !connection.send(file).context(|| "cannot pass the segment to a rank")? {
                member.is_open(MEETING)?;
                watch.pause(|limit| thread::sleep(limit / 16))?;
            }
        }
    }
    Ok((memory, member))
}

/// Gives `None` if this rank must start again.
fn join_later(connection: &Connection, request: &Request) -> Result<Option<(Region, Member)>> {
    let Some(control) = receive_control(connection, request)? else { return Ok(None) };
    // The slot comes first: from then on the others learn of whatever befalls this rank.
    let Some(member) = Member::admit(control, None, request)? else { return Ok(None) };
    let mut watch = Watch::new(&member, MEETING, Backoff::new(&request.policy));
    loop {
        match receive(connection)? {
            Received::File(segment) => return Ok(Some((map(&segment, request)?, member))),
            Received::NotYet => watch.pause(|limit| connection.sleep(limit))?,
            // The first rank has died or failed, which the barrier will soon say.
            Received::Closed => {
                watch.pause(|limit| member.control().barrier().sleep(MEETING, limit))?;
            }
        }
        ensure!(!member.is_open(MEETING)?, Corrupt, "the group has met without this rank");
    }
}

/// Gives `None` if the first rank has hung up.
fn receive_control(connection: &Connection, request: &Request) -> Result<Option<Control>> {
    // The connection closes if the first rank dies, so ticks are only for the timeout.
    let mut backoff = Backoff::new(&request.policy).after(MAX_RANKS).timed();
    loop {
        match receive(connection)? {
            Received::File(file) => {
                let blank = || error!(Corrupt, "its control data is blank");
                return Control::open(file)?.ok_or_else(blank).map(Some);
            }
            Received::Closed => return Ok(None),
            Received::NotYet if backoff.is_overdue() => return Err(first_rank_is_stuck()),
            Received::NotYet => backoff.pause(|limit| connection.sleep(limit))?,
        };
    }
}

fn receive(connection: &Connection) -> Result<Received> {
    connection.receive().context(|| "cannot receive the segment")
}

/// Maps all of a segment, which may have been rounded up to whole huge pages.
fn map(segment: &File, request: &Request) -> Result<Region> {
    let len = segment.metadata()?.len();
    ensure!(len >= request.spec.size, Corrupt, "its segment is too short");
    reserve::map(segment, len)
}
