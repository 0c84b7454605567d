//! MPICH2's own meeting, through a table at the end of the segment, which original ranks also use.
//!
//! Each rank has three 32-bit words, at any alignment: a mark, its pid, and whether it has finished.
//!
//! 1. Each rank stores its pid, "not finished", and then its mark.
//! 2. It waits for every other mark, and notes the pid beside it.
//! 3. The other ranks store "finished", and wait until rank 0 has too.
//! 4. Rank 0 waits for them, sets every word to -1, and stores "finished" last.
//!
//! Original ranks wake nobody and take no seat. So waiting polls, and an original is known to be
//! dead only when a process that was seen to map the segment no longer does. One that was never seen
//! may be in another PID namespace, or dead: the timeout applies to it.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::*;

use super::fault::{Cause, Fault};
use super::seat::Member;
use super::{Pace, Patience};
use crate::Result;
use crate::sys::region::Region;
use crate::sys::{futex, peer};

/// The bytes that each rank adds to the segment.
pub const TABLE_ENTRY: u64 = size_of::<Entry>() as u64;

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

struct Meeting<'a> {
    member: &'a Member,
    memory: &'a Region,
    table: &'a [Entry],
    pace: Pace<'a>,
    patrols: u32,
    /// The ranks whose marks are still to come.
    awaited: Vec<u32>,
    originals: Vec<(u32, Option<u32>)>,
}

/// Meets the other ranks, and gives those that are original code, with their pids if usable.
pub fn meet(
    member: &Member,
    memory: &Region,
    patience: &Patience,
) -> Result<Vec<(u32, Option<u32>)>> {
    let (terms, rank) = (member.control.terms(), member.rank);
    let start = terms.size - u64::from(terms.ranks) * TABLE_ENTRY;
    let table: &[Entry] = memory.slice(start as usize, terms.ranks as usize);
    let (pace, awaited) = (Pace::new(patience), (0..terms.ranks).collect());
    let mut meeting = Meeting {
        member,
        memory,
        table,
        pace,
        patrols: member.patrols(),
        awaited,
        originals: Vec::new(),
    };

    let own = &table[rank as usize];
    store(&own[PID], std::process::id() as i32);
    store(&own[FINISHED], 0);
    store(&own[MARK], mark(rank));
    meeting.wait(Meeting::has_all_marks)?;
    if rank == 0 {
        meeting.wait(|meeting| meeting.has_all_finished())?;
        table[1..].iter().flatten().chain([&own[PID], &own[MARK]]).for_each(|word| store(word, -1));
    }
    store(&own[FINISHED], 1);
    meeting.wait(|_| load(&table[0][FINISHED]) != 0)?;
    member.control.header().has_met.store(1, Relaxed);
    Ok(meeting.originals)
}

impl Meeting<'_> {
    fn has_all_marks(&mut self) -> bool {
        self.awaited.retain(|&rank| {
            let entry = &self.table[rank as usize];
            let has_come = load(&entry[MARK]) == mark(rank);
            if has_come && self.member.control.is_awaited(rank) {
                let pid = load(&entry[PID]) as u32;
                // This process's own number there is junk, or from another PID namespace.
                let is_seen =
                    pid != std::process::id() && peer::shares(pid, self.memory).unwrap_or(false);
                self.originals.push((rank, is_seen.then_some(pid)));
            }
            !has_come
        });
        self.awaited.is_empty()
    }

    /// Tells sleeping ranks of this one's last step, and waits until `is_done`.
    fn wait(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> Result<()> {
        let (member, bell) = (self.member, &self.member.control.header().bell);
        // Only the step that completes a stage is worth waking the others for.
        let mut is_first_look = true;
        loop {
            // Looked at first, since a rank that has finished may leave, which counts as a fault.
            let (round, rung) = (member.look(0), bell.load(Acquire));
            let is_done = is_done(self);
            if std::mem::take(&mut is_first_look) && (is_done || self.has_all_finished()) {
                bell.fetch_add(1, Release);
                futex::wake_all(bell);
            }
            if is_done {
                return Ok(());
            }
            round.map_err(|fault| member.explain_with(fault, |rank| self.is_late(rank)))?;
            if self.pace.poll(|limit| futex::wait(bell, rung, limit))? {
                self.patrol().inspect(|&fault| member.shatter(0, fault));
            }
        }
    }

    fn has_all_finished(&self) -> bool {
        self.table[1..].iter().all(|entry| load(&entry[FINISHED]) == 1)
    }

    /// Whether a rank has not arrived, or cannot be told from a dead one and is holding others up.
    fn is_late(&self, rank: u32) -> bool {
        let is_unfinished = || load(&self.table[rank as usize][FINISHED]) != 1;
        self.member.control.is_awaited(rank)
            && (self.awaited.contains(&rank)
                || self.awaited.is_empty()
                    && self.originals.contains(&(rank, None))
                    && is_unfinished())
    }

    fn patrol(&mut self) -> Option<Fault> {
        let is_dead = |pid| peer::shares(pid, self.memory).is_ok_and(|shares| !shares);
        let dead = self.originals.iter().find(|(_, pid)| pid.is_some_and(is_dead));
        let dead = dead.map(|&(rank, _)| Fault(Cause::Died, rank));
        let fault = dead.or_else(|| self.member.patrol_if_due(0, &mut self.patrols));
        let late = || (0..self.table.len() as u32).find(|&rank| self.is_late(rank));
        fault.or_else(|| self.pace.is_overdue().then(late)?.map(|rank| Fault(Cause::Late, rank)))
    }
}
