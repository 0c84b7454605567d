//! MPICH2's rules, for groups in which some ranks may be *originals*: its own code, not mapmoor.
//!
//! Built with `HAVE_SHARED_PROCESS_READ`, MPICH2's ranks meet through a table at the end of the
//! segment. Without it they do not wait for each other at all.
//!
//! In the table each rank has three 32-bit words, at any alignment: a mark, its pid, and whether it
//! has finished.
//!
//! 1. Each rank stores its pid, "not finished", and then its mark.
//! 2. It waits for every other mark, and notes the pid beside it.
//! 3. The other ranks store "finished", and wait until rank 0 has too.
//! 4. Rank 0 waits for them, sets every word to -1, and stores "finished" last.
//!
//! Originals wake nobody and take no slot. So waiting polls, and an original is known to be dead
//! only when a process that was seen to map the segment no longer does. One that was never seen may
//! be in another PID namespace, or dead: the timeout applies to it.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::*;

use super::failure::{Cause, Failure};
use super::member::{MEETING, Member};
use super::spec::Purpose;
use super::watch::Checker;
use crate::error::error;
use crate::sys::region::Region;
use crate::wait::{Backoff, WaitPolicy};
use crate::{Result, liveness};

/// Where MPICH2's groups differ from the others.
impl Purpose {
    /// Whether ranks with no control file may take part, and may have made the segment.
    pub(super) fn admits_originals(self) -> bool {
        matches!(self, Self::Mpich2Table | Self::Mpich2Plain)
    }

    /// Whether the segment's name stays after a release: MPICH2 removes it itself.
    pub(super) fn caller_removes_name(self) -> bool {
        self.admits_originals()
    }

    /// Whether ranks wait for each other. If not, they come and go as they please, and what one
    /// wrote is kept for the rest.
    pub(super) fn ranks_wait(self) -> bool {
        self != Self::Mpich2Plain
    }

    /// The bytes that follow the caller's own in the segment.
    pub fn extra_size(self, ranks: u32) -> u64 {
        if self == Self::Mpich2Table { u64::from(ranks) * size_of::<Entry>() as u64 } else { 0 }
    }
}

/// The originals that were met through the table, each with its pid if that can be used.
#[derive(Default)]
pub struct Originals(Vec<(u32, Option<u32>)>);

impl Originals {
    /// `None` if `rank` is not an original.
    pub fn pid(&self, rank: u32) -> Option<Option<u32>> {
        self.0.iter().find(|&&(original, _)| original == rank).map(|&(_, pid)| pid)
    }

    /// Refuses to wait at mapmoor's barrier for a rank that will never come to it.
    pub fn check_none(&self) -> Result<()> {
        let Some((rank, _)) = self.0.first() else { return Ok(()) };
        Err(error!(Unsupported, "rank {rank} is original MPICH2 code, which has no such barrier"))
    }
}

type Word = [AtomicU8; 4];
type Entry = [Word; 3];

const MARK: usize = 0;
const PID: usize = 1;
const FINISHED: usize = 2;

// A torn word does no harm: each is either compared with one value or read after its mark.
fn load(word: &Word) -> i32 {
    i32::from_ne_bytes(word.each_ref().map(|byte| byte.load(Acquire)))
}

fn store(word: &Word, value: i32) {
    word.iter().zip(value.to_ne_bytes()).for_each(|(cell, byte)| cell.store(byte, Release));
}

fn mark(rank: u32) -> i32 {
    if rank == 0 { 0x1234_5678 } else { rank as i32 }
}

/// Meets the other ranks through the table, if the group has one.
pub fn meet(member: &Member, memory: &Region, policy: &WaitPolicy) -> Result<Originals> {
    let (spec, rank) = (member.control().spec(), member.rank());
    if spec.purpose != Purpose::Mpich2Table {
        return Ok(Originals::default());
    }
    let start = spec.size - spec.purpose.extra_size(spec.ranks);
    let table: &[Entry] = memory.slice(start as usize, spec.ranks as usize);
    let mut meeting = Meeting {
        member,
        memory,
        table,
        backoff: Backoff::new(policy),
        checker: Checker::new(member, MEETING),
        unmarked: member.control().ranks().collect(),
        originals: Originals::default(),
    };

    let own = &table[rank as usize];
    store(&own[PID], std::process::id() as i32);
    store(&own[FINISHED], 0);
    store(&own[MARK], mark(rank));
    meeting.wait(Meeting::has_all_marks)?;
    if rank == 0 {
        meeting.wait(|meeting| meeting.have_others_finished())?;
        table[1..].iter().flatten().chain([&own[PID], &own[MARK]]).for_each(|word| store(word, -1));
    }
    store(&own[FINISHED], 1);
    meeting.wait(|_| load(&table[0][FINISHED]) != 0)?;
    member.control().note_meeting();
    Ok(meeting.originals)
}

struct Meeting<'a> {
    member: &'a Member,
    memory: &'a Region,
    table: &'a [Entry],
    backoff: Backoff<'a>,
    checker: Checker<'a>,
    /// The ranks whose marks are still to come.
    unmarked: Vec<u32>,
    originals: Originals,
}

impl Meeting<'_> {
    fn has_all_marks(&mut self) -> bool {
        self.unmarked.retain(|&rank| {
            let entry = &self.table[rank as usize];
            let has_come = load(&entry[MARK]) == mark(rank);
            if has_come && self.member.control().is_awaited(rank) {
                let pid = load(&entry[PID]) as u32;
                // This process's own pid there is junk, or from another PID namespace.
                let is_seen =
                    pid != std::process::id() && liveness::maps(pid, self.memory) == Some(true);
                self.originals.0.push((rank, is_seen.then_some(pid)));
            }
            !has_come
        });
        self.unmarked.is_empty()
    }

    /// Whether every rank but 0 has finished.
    fn have_others_finished(&self) -> bool {
        self.table[1..].iter().all(|entry| load(&entry[FINISHED]) == 1)
    }

    /// Waits until `is_done`, after this rank has taken a step.
    fn wait(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        let (member, control) = (self.member, self.member.control());
        // Only a step that completes a stage is worth waking the others for.
        if is_done(self) || self.have_others_finished() {
            control.notify();
        }
        loop {
            // Before the table, since a rank that has finished may leave, which looks like a failure.
            let (outcome, events) = (member.outcome(MEETING), control.events());
            if is_done(self) {
                return Ok(());
            }
            outcome.map_err(|failure| member.fail_with(failure, |rank| self.is_late(rank)))?;
            let is_tick = self.backoff.poll(|limit| control.sleep_until_notified(events, limit))?;
            if let Some(failure) = is_tick.then(|| self.find_failure()).flatten() {
                member.poison(MEETING, failure);
            }
        }
    }

    fn find_failure(&mut self) -> Option<Failure> {
        let is_dead = |pid| liveness::maps(pid, self.memory) == Some(false);
        if let Some(&(rank, _)) = self.originals.0.iter().find(|(_, pid)| pid.is_some_and(is_dead))
        {
            return Some(Failure(Cause::Died, rank));
        }
        self.checker.check_if_due().or_else(|| {
            let mut ranks = self.member.control().ranks();
            let late = ranks.find(|&rank| self.backoff.is_overdue() && self.is_late(rank))?;
            Some(Failure(Cause::Late, late))
        })
    }

    /// Whether a rank has not arrived, or cannot be told from a dead one and is holding others up.
    fn is_late(&self, rank: u32) -> bool {
        if !self.member.control().is_awaited(rank) {
            false
        } else if !self.unmarked.is_empty() {
            self.unmarked.contains(&rank)
        } else {
            let is_unseen = self.originals.pid(rank) == Some(None);
            is_unseen && load(&self.table[rank as usize][FINISHED]) != 1
        }
    }
}
