//! Write-behind for one open file.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mapmoor::internal::{Journal, Kind, MAX_OFFSET, Mode, Timer, print};

use crate::error::{Outcome, decode, encode};
use crate::payoff::Payoff;
use crate::team::Team;

/// Which kinds of write can wait, besides what the mode says.
#[derive(Clone, Copy)]
pub struct Reach {
    pub shared: bool,
    pub ordered: bool,
}

pub struct Behind {
    // Dropped first, so that their thread lets go of the journal.
    _timers: Vec<Timer>,
    pub journal: Arc<Journal>,
    pub mode: Mode,
    pub reach: Reach,
    payoff: Payoff,
    /// Makes this rank's threads one writer, if it may have several.
    writer: Option<Mutex<()>>,
    /// Whether a record may be waiting that will move the shared pointer.
    has_unplaced: AtomicBool,
    /// A loss that this rank has reported, and that those of other nodes have not heard of.
    untold_loss: AtomicU64,
}

/// The right to add entries.
pub struct Writer<'a> {
    behind: &'a Behind,
    _alone: Option<MutexGuard<'a, ()>>,
}

impl Behind {
    pub fn new(
        journal: Arc<Journal>,
        timers: Vec<Timer>,
        mode: Mode,
        reach: Reach,
        has_threads: bool,
    ) -> Self {
        let (payoff, has_unplaced, untold_loss) = Default::default();
        let writer = has_threads.then(Mutex::default);
        Self { _timers: timers, journal, mode, reach, payoff, writer, has_unplaced, untold_loss }
    }

    #[inline(always)]
    pub fn writer(&self) -> Writer<'_> {
        let lock = |mutex| Mutex::lock(mutex).unwrap_or_else(PoisonError::into_inner);
        Writer { behind: self, _alone: self.writer.as_ref().map(lock) }
    }

    /// Whether a record of this size and offset can be an entry.
    #[inline(always)]
    pub fn takes(&self, offset: u64, len: u64) -> bool {
        self.journal.takes(len) && offset <= MAX_OFFSET
    }

    #[inline(always)]
    pub fn holds_independent(&self) -> bool {
        if self.journal.is_scattered() {
            self.payoff.note_scatter();
        }
        self.payoff.holds_independent()
    }

    pub fn has_threads(&self) -> bool {
        self.writer.is_some()
    }

    /// [`Self::holds_collective`], if that is true with no vote. Otherwise the call does not count.
    #[inline]
    pub fn holds_without_vote(&self) -> bool {
        self.payoff.holds_without_vote()
    }

    /// Whether this collective write begins a round. The answer is the same in all ranks.
    #[inline(always)]
    pub fn holds_collective(&self, team: &Team) -> Outcome<bool> {
        self.payoff.holds_collective(|is_poor| {
            let flushed = self.journal.flush();
            let [is_poor, _] = team.max([is_poor.into(), 0])?;
            self.journal.calm_down();
            Ok(flushed.map(|()| is_poor != 0)?)
        })
    }

    /// For a call that needs the file to be current.
    #[inline]
    pub fn flush(&self) -> Outcome {
        self.note_flush();
        Ok(self.journal.flush()?)
    }

    /// For a call that moves the shared pointer in all ranks.
    pub fn flush_unplaced(&self) -> Outcome {
        let is_needed = self.has_unplaced.swap(false, Relaxed) || self.mode == Mode::On;
        if is_needed { self.flush() } else { Ok(()) }
    }

    #[inline]
    fn note_flush(&self) {
        if let waiting @ 1.. = self.journal.waiting() {
            self.payoff.note_flush(waiting);
        }
    }

    /// Fails if records were lost since this last failed.
    #[inline(always)]
    pub fn report_loss(&self) -> Outcome {
        if self.journal.has_loss() { self.print_loss() } else { Ok(()) }
    }

    #[cold]
    fn print_loss(&self) -> Outcome {
        // Printed, since many programs never look at what a write returns.
        let report = self.journal.report_loss();
        let report = report.inspect_err(|error| print(format_args!("mpi: error: {error}")));
        let outcome = report.map_err(Into::into);
        self.untold_loss.fetch_max(encode(&outcome), Relaxed);
        outcome
    }

    pub fn take_untold_loss(&self) -> Outcome {
        decode(self.untold_loss.swap(0, Relaxed))
    }
}

impl Writer<'_> {
    #[inline(always)]
    pub fn push(&self, kind: Kind, offset: u64, data: &[u8]) -> Outcome {
        let Behind { journal, has_unplaced, mode, .. } = self.behind;
        if kind.needs_place() {
            has_unplaced.store(true, Relaxed);
        }
        journal.push(kind, offset, data)?;
        if kind == Kind::Ordered && *mode == Mode::On {
            journal.await_round()?;
        } else if kind == Kind::Ordered {
            journal.keep_up()?;
        }
        self.behind.report_loss()
    }

    /// Takes part in an ordered call with bytes that the caller moves, and gives their position.
    pub fn claim(&self, amount: u64) -> Outcome<u64> {
        self.behind.payoff.note_flush(self.behind.journal.waiting() + 1);
        Ok(self.behind.journal.claim(amount)?)
    }
}
