//! A group of ranks around one segment: meeting, barriers, and noticing a dead peer.
//!
//! Nothing tells a sleeping rank of a death, so waiting ranks wake at each tick, and one of them
//! patrols the seats. Whatever it finds wrong it writes into the barrier, which wakes them all with
//! the same error. A broken group stays broken, and its memory stays usable.

mod anonymous;
mod barrier;
mod fault;
mod named;
mod pace;
mod seat;
mod table;

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU32};

use fault::{Cause, Fault};
pub use pace::{Pace, Patience, Progress};
use seat::Member;
pub use table::TABLE_ENTRY;

use crate::Result;
use crate::error::{ensure, error};
use crate::segment::access::Mode;
use crate::segment::control::{MAX_RANKS, Purpose, Standing, Terms};
use crate::segment::huge::HugePages;
use crate::segment::named::Named;
use crate::segment::place::Place;
use crate::sys::process;
use crate::sys::region::Region;

/// What a rank brings to a collective call, and what it takes away.
pub type Parcel = [u64; 2];

/// What a rank asks for.
pub struct Request {
    pub terms: Terms,
    pub rank: u32,
    pub mode: Mode,
    pub huge_pages: HugePages,
    pub patience: Patience,
}

/// Refuses a rank or a count of ranks that makes no sense.
pub fn check_rank(rank: u32, ranks: u32) -> Result<()> {
    ensure!(ranks <= MAX_RANKS, OutOfRange, "{ranks} ranks pass the limit of {MAX_RANKS}");
    ensure!(rank < ranks, InvalidArgument, "there is no rank {rank} in a group of {ranks}");
    Ok(())
}

/// One rank's part in a group. Dropping it leaves, without waiting for the others.
pub struct Group {
    // These two go first, so that the member does not find the segment still held by itself.
    memory: Region,
    segment: Option<Named>,
    member: Member,
    patience: Patience,
    /// The barriers that this rank has passed.
    round: AtomicU32,
    /// Set during a collective call.
    is_busy: AtomicBool,
    /// The pids of ranks that are original MPICH2 code, where they can be reached.
    originals: Vec<(u32, Option<u32>)>,
}

impl Group {
    /// Takes a seat and maps the segment. The first barrier is the meeting.
    pub fn join(request: Request) -> Result<Self> {
        let (member, memory, segment) = match request.terms.place {
            Place::Anonymous(_) => {
                anonymous::join(&request).map(|(member, memory)| (member, memory, None))?
            }
            _ => named::join(&request)
                .map(|(memory, segment, member)| (member, memory, Some(segment)))?,
        };
        // Before the table is written, which may lie in a reserved page that is not there yet.
        request.huge_pages.apply(&memory, &request.terms.place)?;
        let (patience, round, is_busy) = (request.patience, 0.into(), false.into());
        let mut group =
            Self { memory, segment, member, patience, round, is_busy, originals: Vec::new() };
        if request.terms.purpose == Purpose::Mpich2Table {
            group.originals = table::meet(&group.member, &group.memory, &group.patience)?;
        }
        Ok(group)
    }

    #[inline]
    pub fn memory(&self) -> &Region {
        &self.memory
    }

    pub fn segment(&self) -> Option<&Named> {
        self.segment.as_ref()
    }

    #[inline]
    pub fn rank(&self) -> u32 {
        self.member.rank
    }

    #[inline]
    pub fn terms(&self) -> &Terms {
        self.member.control.terms()
    }

    /// After the meeting of an anonymous group, frees its descriptor if the process has many open.
    pub fn spare_descriptor(&mut self) {
        if process::descriptors_before(self.member.control.file()) >= 64 {
            self.member.control.close_file(self.member.rank);
        }
    }

    /// Refuses a forked child, which shares the memory but is not the rank.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        ensure!(
            self.member.origin.is_here(),
            Denied,
            "a forked child cannot act as its parent's rank"
        );
        Ok(())
    }

    pub fn is_present(&self, rank: u32) -> bool {
        rank < self.terms().ranks && self.member.control.standing(rank) == Standing::Present
    }

    /// The pid of a rank that has arrived.
    pub fn pid(&self, rank: u32) -> Result<u32> {
        check_rank(rank, self.terms().ranks)?;
        let control = &self.member.control;
        let pid = match self.originals.iter().find(|&&(original, _)| original == rank) {
            Some(&(_, pid)) => pid,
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
        let is_there = match self.member.control.standing(rank) {
            Standing::Awaited => crate::sys::peer::shares(pid, &self.memory)?,
            standing => standing == Standing::Present,
        };
        ensure!(is_there, PeerGone, "rank {rank} has died or left");
        Ok(pid)
    }

    /// Waits until every rank has called this.
    pub fn barrier(&self) -> Result<()> {
        if let Some((rank, _)) = self.originals.first() {
            return Err(error!(
                Unsupported,
                "rank {rank} is original MPICH2 code, which has no such barrier"
            ));
        }
        self.exclusively(|| self.pass(&|| ()))
    }

    /// A barrier at which the last rank to arrive runs `lead` on every rank's parcel, in rank
    /// order. Each gets its own back. `call` names the operation, which all must agree on.
    pub fn exchange(
        &self,
        call: u32,
        parcel: Parcel,
        lead: &dyn Fn(&mut [Parcel]),
    ) -> Result<Parcel> {
        let seats = self.member.control.seats();
        let load = |rank: usize| seats[rank].parcel.each_ref().map(|word| word.load(Relaxed));
        let store = |rank: usize, parcel: Parcel| {
            seats[rank]
                .parcel
                .iter()
                .zip(parcel)
                .for_each(|(word, value)| word.store(value, Relaxed));
        };
        let rank = self.rank() as usize;
        self.exclusively(|| {
            seats[rank].call.store(call, Relaxed);
            store(rank, parcel);
            self.pass(&|| {
                let first = seats[0].call.load(Relaxed);
                if let Some(odd) = seats.iter().position(|seat| seat.call.load(Relaxed) != first) {
                    return self
                        .member
                        .shatter(self.round.load(Relaxed), Fault(Cause::OtherCall, odd as u32));
                }
                let mut parcels: Vec<_> = (0..seats.len()).map(load).collect();
                lead(&mut parcels);
                parcels.into_iter().enumerate().for_each(|(rank, parcel)| store(rank, parcel));
            })?;
            Ok(load(rank))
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

    fn pass(&self, lead: &dyn Fn()) -> Result<()> {
        let (member, round) = (&self.member, self.round.load(Relaxed));
        let barrier = member.barrier();
        if member.has_passed(round)? {
            // It cannot have opened without this rank.
            return Err(member.explain(Fault::JUNK));
        }
        let to_come = barrier.arrive(round, self.terms().ranks);
        match to_come {
            Some(0) => {
                lead();
                barrier.open(round);
            }
            Some(_) => {}
            None => member.shatter(round, Fault::JUNK),
        }
        member.seat().entered.store(round.wrapping_add(1), Release);
        let earlier = to_come.map_or(0, |to_come| self.terms().ranks - 1 - to_come);
        let mut watch = member.watch(round, Pace::behind(earlier, &self.patience));
        while !member.has_passed(round)? {
            watch.pause(|limit| barrier.sleep(round, limit))?;
        }
        if round == 0 {
            member.control.header().has_met.store(1, Relaxed);
        }
        self.round.store(round.wrapping_add(1), Relaxed);
        Ok(())
    }
}
