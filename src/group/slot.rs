//! What one rank tells the others: that it has come or gone, and what it brings to a collective call.

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::liveness::Process;
use crate::sys::region::shared_struct;

/// A rank's arguments to a collective call, and then its result.
pub type Payload = [u64; 2];

const NO_PID_SPACE: u64 = u64::MAX;

shared_struct! {
    /// Only its rank writes it, except that the leader of a collective call stores each result.
    /// The barrier orders `call` and `payload`.
    pub struct RankSlot: 64 bytes {
        /// A [`SlotState`], stored with `Release` after the process.
        state: AtomicU32,
        pid: AtomicU32,
        pid_space: AtomicU64,
        /// How many rounds of the barrier the rank has entered.
        rounds: AtomicU32,
        call: AtomicU32,
        payload: [AtomicU64; 2],
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SlotState {
    Empty = 0,
    /// The rank has arrived and not left. It may have died.
    Taken = 1,
    Left = 2,
}

impl RankSlot {
    /// `None` if the slot is corrupt.
    pub fn state(&self) -> Option<SlotState> {
        let state = self.state.load(Acquire);
        [SlotState::Empty, SlotState::Taken, SlotState::Left].get(state as usize).copied()
    }

    pub fn take(&self, process: Process) {
        self.pid.store(process.pid, Relaxed);
        self.pid_space.store(process.pid_space.unwrap_or(NO_PID_SPACE), Relaxed);
        self.state.store(SlotState::Taken as u32, Release);
    }

    pub fn leave(&self) {
        self.state.store(SlotState::Left as u32, Release);
    }

    /// The process that has taken it.
    pub fn process(&self) -> Process {
        let pid_space = Some(self.pid_space.load(Relaxed)).filter(|&it| it != NO_PID_SPACE);
        Process { pid: self.pid.load(Relaxed), pid_space }
    }

    pub fn note_entry(&self, round: u32) {
        self.rounds.store(round.wrapping_add(1), Release);
    }

    /// Whether `round` is the latest that the rank has entered.
    pub fn is_in(&self, round: u32) -> bool {
        self.rounds.load(Acquire) == round.wrapping_add(1)
    }

    pub fn begin_call(&self, call: u32, arguments: Payload) {
        self.call.store(call, Relaxed);
        self.set_payload(arguments);
    }

    pub fn call(&self) -> u32 {
        self.call.load(Relaxed)
    }

    pub fn payload(&self) -> Payload {
        self.payload.each_ref().map(|word| word.load(Relaxed))
    }

    pub fn set_payload(&self, payload: Payload) {
        self.payload.iter().zip(payload).for_each(|(word, value)| word.store(value, Relaxed));
    }
}
