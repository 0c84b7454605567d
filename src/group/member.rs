//! Becoming a rank of a group, and leaving it.
#![forbid(unsafe_code)]

use super::barrier::Round;
use super::control::{Control, RankState};
use super::control_file::ControlFile;
use super::failure::{Cause, Failure};
use super::request::{NO_REJOINING, Request};
use super::sweep;
use crate::error::error;
use crate::liveness::Guard;
use crate::segment::name::SegmentName;
use crate::sys::fork::Generation;
use crate::{Error, Result};

/// The round of the barrier in which the ranks meet.
pub const MEETING: u32 = 0;

/// A rank that has taken its slot. Dropping it leaves.
pub struct Member {
    control: Control,
    rank: u32,
    generation: Generation,
    /// That of the control file, if the segment is a named one.
    address: Option<String>,
    _guard: Option<Guard>,
}

/// Whether the control data belongs to an earlier group of that name, which `rank` must wait out.
fn is_of_earlier_group(control: &Control, rank: u32) -> bool {
    match control.ranks().contains(&rank).then(|| control.state(rank)) {
        Some(RankState::Present) => false,
        Some(RankState::Left) => control.spec().purpose.ranks_wait(),
        Some(RankState::Dead) => {
            // Its other ranks then give up the name sooner.
            control.barrier().poison(MEETING, Failure(Cause::Died, rank).encode());
            true
        }
        Some(RankState::Awaited) | None => control.has_met(),
    }
}

impl Member {
    /// Takes the requested slot. Gives `None` if the control data is an earlier group's.
    ///
    /// A rank that does not fit breaks a group that is still meeting, which could only time out.
    pub fn admit(
        control: Control,
        address: Option<&str>,
        request: &Request,
    ) -> Result<Option<Self>> {
        let (rank, spec) = (request.rank, &request.spec);
        if is_of_earlier_group(&control, rank) {
            return Ok(None);
        }
        let break_meeting = |failure: Failure| {
            if !control.has_met() && spec.purpose.ranks_wait() {
                control.barrier().poison(MEETING, failure.encode());
            }
        };
        if control.spec() != spec {
            break_meeting(Failure(Cause::OtherSpec, rank));
            return Err(request.mismatch(control.spec()));
        }
        let Some(guard) = control.take_slot(rank)? else {
            let failure = Failure(Cause::Duplicate, rank);
            break_meeting(failure);
            return Err(failure.explain(spec.ranks, |_| false));
        };
        let (generation, address) = (Generation::current(), address.map(String::from));
        Ok(Some(Self { control, rank, generation, address, _guard: Some(guard) }))
    }

    /// A rank that shares no control data, and so never sees another take a slot.
    pub fn alone(request: &Request) -> Result<Self> {
        let (rank, generation) = (request.rank, Generation::current());
        let control = Control::private(&request.spec, rank)?;
        Ok(Self { control, rank, generation, address: None, _guard: None })
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// False in a forked child, which shares the memory but is not the rank.
    pub fn is_this_process(&self) -> bool {
        self.generation.is_current()
    }

    pub fn close_file_if_scarce(&mut self) {
        self.control.close_file_if_scarce(self.rank);
    }

    /// Breaks the group for good, unless `round` is over already.
    pub fn poison(&self, round: u32, failure: Failure) {
        self.control.barrier().poison(round, failure.encode());
    }

    /// Whether a round is open, or else why it never will be.
    pub fn outcome(&self, round: u32) -> Result<bool, Failure> {
        match self.control.barrier().look(round) {
            Round::Closed => Ok(false),
            Round::Open => Ok(true),
            Round::Poisoned(code) => Err(Failure::decode(code)),
            Round::Corrupt => Err(Failure::CORRUPT),
        }
    }

    /// The same, with a failure as its error.
    pub fn is_open(&self, round: u32) -> Result<bool> {
        self.outcome(round).map_err(|failure| self.fail(failure))
    }

    /// Marks the group as failed, and gives the error.
    pub fn fail(&self, failure: Failure) -> Error {
        self.fail_with(failure, |rank| self.control.is_awaited(rank))
    }

    /// The same, where the slots do not tell which ranks are late.
    pub fn fail_with(&self, failure: Failure, is_late: impl Fn(u32) -> bool) -> Error {
        self.control.note_failure();
        if failure.0 == Cause::Late && self.has_come_too_late(&is_late) {
            return error!(
                Timeout,
                "its other ranks have already met without this process; {NO_REJOINING}"
            );
        }
        failure.explain(self.control.spec().ranks, is_late)
    }

    /// Whether the ranks that this one waited for are in an earlier group of that name. An
    /// anonymous one frees its name when it meets, and its ranks could have left it for this one,
    /// so only a timeout tells.
    fn has_come_too_late(&self, is_late: impl Fn(u32) -> bool) -> bool {
        /// The search looks at every process, which thousands of ranks must not all do.
        const MOST_ASKERS: usize = 16;
        let spec = self.control.spec();
        matches!(spec.name, SegmentName::Anonymous(_))
            && self.control.ranks().filter(|&rank| !is_late(rank)).count() <= MOST_ASKERS
            && sweep::is_met_by_any(spec, is_late)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if !self.is_this_process() {
            return;
        }
        // Locked first, so that exactly one of the ranks that leave finds itself the last.
        let relock = |address| ControlFile::relock(self.control.file()?, address).ok()?;
        let control_file = self.address.as_deref().and_then(relock);
        self.control.slot(self.rank).leave();
        if let Some(control_file) = control_file {
            // Whatever cannot be removed now is found by a later sweep.
            let _ = control_file.reclaim(&self.control);
        }
    }
}
