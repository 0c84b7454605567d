//! Write-behind for one open file: the ring, joined to its group and its file.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use super::file::DataFile;
use super::layout::{Lanes, header};
use super::ring::{Rank, Ring, ShortWrite, Wait};
use crate::Result;
use crate::error::ensure;
use crate::group::Group;
use crate::sys::region::Region;
use crate::sys::thread::NoCancel;
use crate::wait::{Backoff, WaitPolicy};

/// How long a rank that is leaving, or its timer, waits for the flush lock.
const LEAVING: &WaitPolicy = &WaitPolicy { timeout: Duration::from_secs(1), progress: None };

thread_local! {
    /// Whether this thread may hold its lane's lock. If it gets here again meanwhile, a signal
    /// handler has interrupted it, and must not wait for that lock.
    static USES_LANE: Cell<bool> = const { Cell::new(false) };
}

/// What a handle keeps for write-behind.
pub struct State {
    ring: Ring,
    losses_reported: AtomicU32,
}

impl State {
    pub fn new(lanes: Lanes) -> Result<Self> {
        Ok(Self { ring: Ring::new(lanes)?, losses_reported: AtomicU32::new(0) })
    }
}

#[derive(Clone, Copy)]
pub struct WriteBehind<'a> {
    state: &'a State,
    group: &'a Group,
    file: &'a DataFile,
}

impl<'a> WriteBehind<'a> {
    #[inline]
    pub fn new(state: &'a State, group: &'a Group, file: &'a DataFile) -> Self {
        Self { state, group, file }
    }

    /// Queues a record at `offset()`, or gives false if it is to be written directly.
    #[inline]
    pub fn push(self, data: &[u8], offset: impl FnOnce() -> Result<u64>) -> Result<bool> {
        if !self.state.ring.takes(data.len()) {
            return Ok(false);
        }
        self.group.check_process()?;
        if USES_LANE.replace(true) {
            return Ok(false);
        }
        let pushed = self.state.ring.push(&self, data, offset, &mut self.wait(None));
        USES_LANE.set(false);
        pushed
    }

    /// Writes every record that any rank has finished queueing.
    pub fn flush(self) -> Result<()> {
        self.group.check_process()?;
        self.state.ring.flush(&self, &mut self.wait(None))
    }

    /// The same in bounded time, and without calling the host. A later call reports any loss.
    pub fn flush_unattended(self) {
        let _ = self.state.ring.flush(&self, &mut self.wait(Some(LEAVING)));
    }

    /// Flushes, and passes the outcome to `call`. Until that returns, other threads write directly.
    pub fn with_empty_lane<T>(self, call: impl FnOnce(Result<()>) -> T) -> T {
        if let Err(refusal) = self.group.check_process() {
            return call(Err(refusal));
        }
        self.pause();
        let outcome = call(self.flush());
        self.state.ring.resume();
        outcome
    }

    /// Gets this rank's records into the file, in bounded time and without calling the host. Any
    /// later ones are written directly. In a forked child this does nothing.
    pub fn finish(self) -> Result<()> {
        if self.group.check_process().is_err() {
            return Ok(());
        }
        self.pause();
        if self.state.ring.flush(&self, &mut self.wait(Some(LEAVING))).is_err() {
            self.state.ring.write_own_lane(&self);
        }
        self.report_loss()
    }

    /// Fails if a flush, by any rank, has lost data since this last failed.
    #[inline]
    pub fn report_loss(self) -> Result<()> {
        header(self.group.memory()).losses.report(&self.state.losses_reported)
    }

    fn pause(self) {
        self.state.ring.pause();
        if !USES_LANE.replace(true) {
            self.state.ring.wait_for_writer();
            USES_LANE.set(false);
        }
    }

    #[inline]
    fn wait(self, limit: Option<&'static WaitPolicy>) -> FlushWait<'a> {
        let backoff = Backoff::new(limit.unwrap_or(WaitPolicy::SLEEP));
        FlushWait { group: self.group, backoff, is_leaving: limit.is_some() }
    }
}

impl Rank for WriteBehind<'_> {
    #[inline]
    fn number(&self) -> u32 {
        self.group.rank()
    }

    #[inline]
    fn memory(&self) -> &Region {
        self.group.memory()
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), ShortWrite> {
        self.file.write(offset, bytes)
    }

    fn write_pieces(&self, offset: u64, pieces: &[Range<usize>]) -> bool {
        self.file.write_pieces(offset, self.memory(), pieces)
    }
}

/// The holder of the flush lock is only writing the file, and needs nothing of this rank. So this
/// sleeps, and calls the host's progress function only at each tick, in case the holder is stopped.
struct FlushWait<'a> {
    group: &'a Group,
    backoff: Backoff<'static>,
    is_leaving: bool,
}

impl Wait for FlushWait<'_> {
    fn pause(&mut self, holder: u32, sleep: impl FnOnce(Duration)) -> Result<bool> {
        if !self.backoff.pause(sleep)? {
            return Ok(false);
        }
        let _no_cancel = NoCancel::new();
        // This rank's threads take the flush lock only under one mutex. If the lock still names
        // this rank once we have that mutex, it is corrupt, and taking it over is right.
        if holder == self.group.rank() || !self.group.is_present(holder) {
            return Ok(true);
        }
        ensure!(!self.backoff.is_overdue(), Timeout, "rank {holder} is stopped in a flush");
        if !self.is_leaving {
            self.group.make_progress()?;
        }
        Ok(false)
    }
}
