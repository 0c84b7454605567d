//! Looking, while a rank waits, for a reason why it would wait for ever.
//!
//! Nothing tells a sleeping rank of a death. So waiting ranks wake at each tick, and one of them
//! checks the others. What it finds wrong it writes into the barrier, which wakes all of them with
//! the same error.
#![forbid(unsafe_code)]

use std::time::Duration;

use super::control::RankState;
use super::failure::{Cause, Failure};
use super::member::Member;
use super::slot::SlotState;
use crate::wait::Backoff;
use crate::{Result, liveness};

/// One rank's share in the checks during one round.
pub struct Checker<'a> {
    member: &'a Member,
    round: u32,
    /// How many checks there had been at this rank's last tick.
    seen: u32,
}

impl<'a> Checker<'a> {
    pub fn new(member: &'a Member, round: u32) -> Self {
        Self { member, round, seen: member.control().checks() }
    }

    /// Checks the group, unless another rank has since this was last called.
    pub fn check_if_due(&mut self) -> Option<Failure> {
        let control = self.member.control();
        let is_due = control.begin_check(self.seen);
        self.seen = control.checks();
        if is_due { self.check_data().or_else(|| self.check_liveness()) } else { None }
    }

    fn check_data(&self) -> Option<Failure> {
        let control = self.member.control();
        let is_miscounted = control.slots().iter().all(|slot| slot.is_in(self.round))
            && !control.barrier().is_full(self.round, control.spec().ranks);
        (is_miscounted || !control.is_intact()).then_some(Failure::CORRUPT)
    }

    fn check_liveness(&self) -> Option<Failure> {
        let control = self.member.control();
        // Where asking is slow, ranks take turns, unless there is a quicker sign of their end.
        let turns = control.turns();
        let is_due = |&rank: &u32| {
            rank % turns == self.seen % turns
                || control.slot(rank).state() != Some(SlotState::Taken)
                || control.pid(rank, self.member.rank()).is_some_and(liveness::has_ended)
        };
        let mut first_left = None;
        for rank in control.ranks().filter(is_due) {
            match control.state(rank) {
                // A death comes first: it may be why others have left.
                RankState::Dead => return Some(Failure(Cause::Died, rank)),
                RankState::Left => first_left = first_left.or(Some(Failure(Cause::Left, rank))),
                RankState::Awaited if self.round > 0 => return Some(Failure::CORRUPT),
                RankState::Awaited | RankState::Present => {}
            }
        }
        first_left
    }
}

/// A wait for one round, which poisons the barrier when it finds cause.
pub struct Watch<'a> {
    checker: Checker<'a>,
    backoff: Backoff<'a>,
}

impl<'a> Watch<'a> {
    pub fn new(member: &'a Member, round: u32, backoff: Backoff<'a>) -> Self {
        Self { checker: Checker::new(member, round), backoff }
    }

    /// Lets a little time pass. The caller then looks at the barrier again.
    pub fn pause(&mut self, sleep: impl FnOnce(Duration)) -> Result<()> {
        let Checker { member, round, .. } = self.checker;
        match self.backoff.pause(sleep) {
            Ok(false) => {}
            Ok(true) => {
                if let Some(failure) = self.checker.check_if_due().or_else(|| self.late_rank()) {
                    member.poison(round, failure);
                }
            }
            Err(cancelled) => {
                member.poison(round, Failure(Cause::Left, member.rank()));
                // If the round has opened meanwhile, the others have gone on, and so must this rank.
                if member.outcome(round) != Ok(true) {
                    return Err(cancelled);
                }
            }
        }
        Ok(())
    }

    fn late_rank(&self) -> Option<Failure> {
        if !self.backoff.is_overdue() {
            return None;
        }
        let control = self.checker.member.control();
        control
            .ranks()
            .find(|&rank| control.is_awaited(rank))
            .map(|rank| Failure(Cause::Late, rank))
    }
}
