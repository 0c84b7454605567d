//! Taking a seat in a group, keeping watch from it, and leaving it.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::*;
use std::time::Duration;

use super::barrier::{Barrier, Round};
use super::fault::{Cause, Fault};
use super::{Pace, Patience, Request};
use crate::error::error;
use crate::segment::control::{Control, Purpose, Seat, Standing, Terms};
use crate::segment::place::Place;
use crate::segment::record::Record;
use crate::sys::fork::Origin;
use crate::sys::peer;
use crate::sys::presence::Presence;
use crate::units::Bytes;
use crate::{Error, Result};

/// Bounds a patrol's work, as locks looked at times locks held: up to 512 ranks, it is all of them.
const LOCK_STEPS: u32 = 512 * 512;

/// A rank in its seat.
pub struct Member {
    pub control: Control,
    pub rank: u32,
    pub origin: Origin,
    /// Where a named segment's record is.
    address: Option<String>,
    _presence: Presence,
}

/// Whether the name still belongs to an earlier group, which this rank must wait out.
fn is_earlier(control: &Control, rank: u32) -> bool {
    let standing = (rank < control.terms().ranks).then(|| control.standing(rank));
    match standing {
        Some(Standing::Present) => false,
        // Such ranks come and go as they please.
        Some(Standing::Left) => control.terms().purpose != Purpose::Mpich2Plain,
        Some(Standing::Dead) => {
            control.barrier::<Barrier>().shatter(0, Fault(Cause::Died, rank).encode());
            true
        }
        Some(Standing::Awaited) | None => control.header().has_met.load(Relaxed) != 0,
    }
}

/// The error for a rank that waited in vain for a name to be free.
pub fn still_held() -> Error {
    error!(InUse, "an earlier group still holds that name; end it, or choose another name")
}

fn disagreement(theirs: &Terms, ours: &Terms) -> Error {
    let [a, b] =
        [theirs, ours].map(|terms| format!("{} ranks and {}", terms.ranks, Bytes(terms.size)));
    match (theirs.purpose, ours.purpose) {
        (Purpose::FilePointer, Purpose::FilePointer) if theirs.ranks == ours.ranks => {
            error!(Mismatch, "the ranks disagree on write-behind")
        }
        _ if a != b => error!(Mismatch, "the group has {a}, but this rank asks for {b}"),
        _ => {
            error!(Mismatch, "the group uses that name for another purpose, or with other options")
        }
    }
}

impl Member {
    /// Seats the requesting rank. Gives `None` if the control data is an earlier group's.
    ///
    /// A rank that does not fit breaks a group that is still meeting, which could only time out.
    pub fn admit(control: Control, request: &Request) -> Result<Option<Self>> {
        let (rank, terms) = (request.rank, &request.terms);
        if is_earlier(&control, rank) {
            return Ok(None);
        }
        let refuse = |cause| {
            let fault = Fault(cause, rank);
            if control.header().has_met.load(Relaxed) == 0 && terms.purpose != Purpose::Mpich2Plain
            {
                control.barrier::<Barrier>().shatter(0, fault.encode());
            }
            fault
        };
        if control.terms() != terms {
            refuse(Cause::OtherTerms);
            return Err(disagreement(control.terms(), terms));
        }
        let address = match terms.place {
            Place::Anonymous(_) => None,
            _ => Some(terms.place.address()?),
        };
        match control.sit(rank)? {
            Some(_presence) => {
                Ok(Some(Self { control, rank, origin: Origin::here(), address, _presence }))
            }
            None => Err(refuse(Cause::Twin).explain(&control, |_| false)),
        }
    }

    pub fn barrier(&self) -> &Barrier {
        self.control.barrier()
    }

    pub fn seat(&self) -> &Seat {
        &self.control.seats()[self.rank as usize]
    }

    pub fn shatter(&self, round: u32, fault: Fault) {
        self.barrier().shatter(round, fault.encode());
    }

    /// The error for a fault, which also marks the group as failed.
    pub fn explain(&self, fault: Fault) -> Error {
        self.explain_with(fault, |rank| self.control.is_awaited(rank))
    }

    pub fn explain_with(&self, fault: Fault, is_awaited: impl Fn(u32) -> bool) -> Error {
        self.control.header().has_failed.store(1, Relaxed);
        fault.explain(&self.control, is_awaited)
    }

    /// Whether a round is open, or else why it never will be.
    pub fn look(&self, round: u32) -> Result<bool, Fault> {
        match self.barrier().look(round) {
            Round::Closed => Ok(false),
            Round::Open => Ok(true),
            Round::Broken(code) => Err(Fault::decode(code)),
            Round::Junk => Err(Fault::JUNK),
        }
    }

    pub fn has_passed(&self, round: u32) -> Result<bool> {
        self.look(round).map_err(|fault| self.explain(fault))
    }

    pub fn watch<'a>(&'a self, round: u32, pace: Pace<'a>) -> Watch<'a> {
        Watch { member: self, round, pace, patrols: self.patrols() }
    }

    /// Waits to learn why a meeting that this rank cannot complete has failed.
    pub fn await_fault(&self, patience: &Patience) -> Result<Fault> {
        let mut watch = self.watch(0, Pace::new(patience));
        while self.look(0) == Ok(false) {
            watch.pause(|limit| self.barrier().sleep(0, limit))?;
        }
        Ok(self.look(0).err().unwrap_or(Fault::JUNK))
    }

    /// The number of patrols so far, by any rank.
    pub fn patrols(&self) -> u32 {
        self.control.header().patrols.load(Relaxed)
    }

    /// Patrols, unless another rank has since the count was `seen`, which this brings up to date.
    pub fn patrol_if_due(&self, round: u32, seen: &mut u32) -> Option<Fault> {
        let next = seen.wrapping_add(1);
        let turn = self.control.header().patrols.compare_exchange(*seen, next, Relaxed, Relaxed);
        *seen = turn.err().unwrap_or(next);
        turn.ok().and_then(|_| self.patrol(round, next))
    }

    /// Looks for a reason why a round can never open.
    fn patrol(&self, round: u32, number: u32) -> Option<Fault> {
        let (control, next) = (&self.control, round.wrapping_add(1));
        let all_entered = control.seats().iter().all(|seat| seat.entered.load(Acquire) == next);
        if !control.is_intact()
            || all_entered && !self.barrier().is_full(round, control.terms().ranks)
        {
            return Some(Fault::JUNK);
        }
        let mut first_left = None;
        // The kernel searches a list for each lock, so in a large group they take turns, except
        // those of ranks whose process seems to have ended.
        let turns = control.terms().ranks.pow(2).div_ceil(LOCK_STEPS);
        let has_ended = |rank| control.pid(rank, self.rank).is_some_and(peer::has_ended);
        let is_due = |&rank: &u32| {
            rank % turns == number % turns || !control.is_seated(rank) || has_ended(rank)
        };
        for rank in (0..control.terms().ranks).filter(is_due) {
            match control.standing(rank) {
                // A death comes first: it may be why others have left.
                Standing::Dead => return Some(Fault(Cause::Died, rank)),
                Standing::Left => first_left = first_left.or(Some(Fault(Cause::Left, rank))),
                Standing::Awaited if round > 0 => return Some(Fault::JUNK),
                Standing::Awaited | Standing::Present => {}
            }
        }
        first_left
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if !self.origin.is_here() {
            return;
        }
        let record = self
            .address
            .as_ref()
            .and_then(|address| Record::reenter(&self.control, address).ok()?);
        self.control.leave(self.rank);
        if let Some(record) = record {
            // Whatever cannot be removed now is found by a later sweep.
            let _ = record.tidy(&self.control);
        }
    }
}

/// A wait for one round, which breaks the barrier when it finds cause.
pub struct Watch<'a> {
    member: &'a Member,
    round: u32,
    pace: Pace<'a>,
    /// The count of patrols at this rank's last tick.
    patrols: u32,
}

impl Watch<'_> {
    /// Lets a little time pass. The caller then looks at the barrier again.
    pub fn pause(&mut self, sleep: impl FnOnce(Duration)) -> Result<()> {
        let (member, control) = (self.member, &self.member.control);
        match self.pace.pause(sleep) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(cancelled) => {
                member.shatter(self.round, Fault(Cause::Left, member.rank));
                // If the round has opened meanwhile, the others have gone on, and so must this rank.
                return if member.look(self.round) == Ok(true) { Ok(()) } else { Err(cancelled) };
            }
        }
        let late = || (0..control.terms().ranks).find(|&rank| control.is_awaited(rank));
        let late = || self.pace.is_overdue().then(late)?.map(|rank| Fault(Cause::Late, rank));
        if let Some(fault) = member.patrol_if_due(self.round, &mut self.patrols).or_else(late) {
            member.shatter(self.round, fault);
        }
        Ok(())
    }
}
