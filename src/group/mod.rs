//! A group of ranks around one segment: meeting, barriers, collective calls, and breaking up when a
//! rank dies.
//!
//! A broken group stays broken, and its memory stays usable.
//!
//! | File | Job |
//! |---|---|
//! | `spec`, `request` | What the ranks agree on, and what one of them asks for |
//! | `control`, `slot`, `barrier` | The shared state. Only these touch its words |
//! | `anonymous`, `named` | Finding the other ranks, for each kind of segment |
//! | `member` | Taking a slot, and leaving it |
//! | `watch`, `failure` | Noticing why a wait cannot end, and telling every rank |
//! | `control_file`, `sweep` | Knowing when a named segment is stale, and removing it |
//! | `mpich2` | All that is particular to MPICH2 |

mod anonymous;
mod barrier;
mod control;
mod control_file;
mod failure;
mod member;
mod mpich2;
mod named;
mod request;
mod slot;
mod spec;
pub mod sweep;
mod watch;

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU32};

use control::RankState;
use failure::{Cause, Failure};
use member::{MEETING, Member};
use mpich2::Originals;
pub use request::Request;
pub use slot::Payload;
use slot::RankSlot;
pub use spec::{GroupSpec, MAX_RANKS, Purpose, check_rank};
use watch::Watch;

use crate::error::{ensure, error};
use crate::segment::name::SegmentName;
use crate::segment::named::NamedSegment;
use crate::sys::region::Region;
use crate::wait::{Backoff, WaitPolicy};
use crate::{Result, liveness};

/// One rank's part in a group. Dropping it leaves, without waiting for the others.
pub struct Group {
    // These two are dropped first, so that the member does not find the segment held by itself.
    memory: Region,
    segment: Option<NamedSegment>,
    member: Member,
    policy: WaitPolicy,
    /// How many rounds of the barrier this rank has passed.
    round: AtomicU32,
    /// Set during a collective call.
    is_busy: AtomicBool,
    originals: Originals,
}

impl Group {
    /// Takes a slot and maps the segment. The first barrier is the meeting.
    pub fn join(request: Request) -> Result<Self> {
        let (memory, segment, member) = match request.spec.name {
            SegmentName::Anonymous(_) => {
                anonymous::join(&request).map(|(memory, member)| (memory, None, member))?
            }
            _ => named::join(&request)
                .map(|(memory, segment, member)| (memory, Some(segment), member))?,
        };
        let (round, is_busy, originals) = Default::default();
        let mut group =
            Self { memory, segment, member, policy: request.policy, round, is_busy, originals };
        // Before anything is written, since a reserved page may not be there yet.
        request.huge_pages.apply(&group.memory, &request.spec.name)?;
        group.originals = mpich2::meet(&group.member, &group.memory, &group.policy)?;
        Ok(group)
    }

    pub fn memory(&self) -> &Region {
        &self.memory
    }

    pub fn segment(&self) -> Option<&NamedSegment> {
        self.segment.as_ref()
    }

    pub fn rank(&self) -> u32 {
        self.member.rank()
    }

    pub fn spec(&self) -> &GroupSpec {
        self.member.control().spec()
    }

    /// After an anonymous group has met, gives up its descriptor if the host is short of them.
    pub fn close_file_if_scarce(&mut self) {
        self.member.close_file_if_scarce();
    }

    /// Refuses a forked child, which shares the memory but is not the rank.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        let is_the_rank = self.member.is_this_process();
        ensure!(is_the_rank, Denied, "a forked child cannot act as its parent's rank");
        Ok(())
    }

    /// Whether there is such a rank, and it has arrived and neither left nor died.
    pub fn is_present(&self, rank: u32) -> bool {
        rank < self.spec().ranks && self.member.control().state(rank) == RankState::Present
    }

    /// The pid of a rank that has arrived.
    pub fn pid(&self, rank: u32) -> Result<u32> {
        check_rank(rank, self.spec().ranks)?;
        let control = self.member.control();
        let pid = match self.originals.pid(rank) {
            Some(pid) => pid,
            None if control.is_awaited(rank) => {
                return Err(error!(NotFound, "rank {rank} has not arrived"));
            }
            None => control.pid(rank, self.rank()),
        };
        pid.ok_or_else(|| {
            error!(Denied, "rank {rank} is in another PID namespace, or /proc hides it")
        })
    }

    /// The pid of a rank that still holds the segment, so that it cannot be another process's.
    pub fn living_pid(&self, rank: u32) -> Result<u32> {
        let pid = self.pid(rank)?;
        let is_there = match self.originals.pid(rank) {
            Some(_) => liveness::maps(pid, &self.memory) == Some(true),
            None => self.is_present(rank),
        };
        ensure!(is_there, PeerGone, "rank {rank} has died or left");
        Ok(pid)
    }

    /// Calls the host's progress function, if it has one, during a wait outside the barrier. If that
    /// cancels the wait, the group breaks up.
    pub fn make_progress(&self) -> Result<()> {
        let Some(progress) = &self.policy.progress else { return Ok(()) };
        progress.call().inspect_err(|_| {
            self.member.poison(self.round.load(Relaxed), Failure(Cause::Left, self.rank()));
        })
    }

    /// Waits until every rank has called this.
    pub fn barrier(&self) -> Result<()> {
        self.originals.check_none()?;
        self.exclusively(|| self.pass(&|| ()))
    }

    /// A collective call. The last rank to arrive is its leader, and runs `lead` on all ranks'
    /// arguments, in rank order, to turn them into their results. `call` names the operation, which
    /// all must agree on.
    pub fn exchange(
        &self,
        call: u32,
        arguments: Payload,
        lead: &dyn Fn(&mut [Payload]),
    ) -> Result<Payload> {
        let control = self.member.control();
        let (slots, own) = (control.slots(), control.slot(self.rank()));
        let lead = || match slots.iter().position(|slot| slot.call() != slots[0].call()) {
            Some(rank) => {
                self.member
                    .poison(self.round.load(Relaxed), Failure(Cause::OtherCall, rank as u32));
            }
            None => {
                let mut payloads: Vec<_> = slots.iter().map(RankSlot::payload).collect();
                lead(&mut payloads);
                slots.iter().zip(payloads).for_each(|(slot, result)| slot.set_payload(result));
            }
        };
        self.exclusively(|| {
            own.begin_call(call, arguments);
            self.pass(&lead).map(|()| own.payload())
        })
    }

    fn exclusively<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_process()?;
        let was_busy = self.is_busy.swap(true, Acquire);
        ensure!(!was_busy, InUse, "another thread of this rank is in a collective call");
        let result = call();
        self.is_busy.store(false, Release);
        result
    }

    /// Passes one round of the barrier. The last rank to arrive calls `lead` before it opens.
    fn pass(&self, lead: &dyn Fn()) -> Result<()> {
        let (member, control) = (&self.member, self.member.control());
        let (barrier, round, ranks) =
            (control.barrier(), self.round.load(Relaxed), self.spec().ranks);
        if member.is_open(round)? {
            // It cannot have opened without this rank.
            return Err(member.fail(Failure::CORRUPT));
        }
        let to_come = barrier.arrive(round, ranks);
        match to_come {
            Some(0) => {
                lead();
                barrier.open(round);
            }
            Some(_) => {}
            None => member.poison(round, Failure::CORRUPT),
        }
        control.slot(self.rank()).note_entry(round);

        let earlier = to_come.map_or(0, |to_come| ranks - 1 - to_come);
        let backoff = Backoff::new(&self.policy).after(earlier);
        let backoff = if round == MEETING { backoff.timed() } else { backoff };
        let mut watch = Watch::new(member, round, backoff);
        while !member.is_open(round)? {
            watch.pause(|limit| barrier.sleep(round, limit))?;
        }
        if round == MEETING {
            control.note_meeting();
        }
        self.round.store(round.wrapping_add(1), Relaxed);
        Ok(())
    }
}
