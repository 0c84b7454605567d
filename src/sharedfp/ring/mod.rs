//! The ring, in which records wait in shared memory until they reach the file in large writes.
//!
//! It has a lane for each rank, so the pointer is the only word that writers contend for, and none
//! waits for another's half-made record. A rank whose lane is half full takes the flush lock and
//! empties all lanes.
//!
//! Waiting records never overlap each other or a direct write, so the order in which they are written
//! does not matter. That holds because the pointer moves back only in a seek, for which each rank
//! pauses its lane and flushes.
//!
//! The files of this folder use nothing of the library but `error` and `sys`, so that loom can run them.

mod flush_lock;
mod flusher;
mod lane;
mod losses;

use std::io;
use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::*;
use std::time::Duration;

pub use flush_lock::FlushLock;
use flusher::Flusher;
pub use lane::{Counters, Lane};
#[cfg(all(feature = "internal", target_os = "linux"))]
pub use losses::Loss;
pub use losses::Losses;

use super::layout::{Lanes, header};
use crate::sys::region::Region;
use crate::sys::sync::{AtomicU32, Mutex, MutexGuard};
use crate::sys::thread::SignalsBlocked;
use crate::{Error, Result};

/// The rank that is using the ring, and its file.
pub trait Rank {
    fn number(&self) -> u32;
    /// The group's segment.
    fn memory(&self) -> &Region;
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), ShortWrite>;
    /// Writes ranges of the segment one after another, if it can. Says whether all were written.
    fn write_pieces(&self, offset: u64, pieces: &[Range<usize>]) -> bool;
}

/// A write that stopped early.
pub struct ShortWrite {
    pub written: usize,
    pub cause: io::Error,
}

impl ShortWrite {
    /// For a caller that wrote `len` bytes at `offset` itself.
    pub fn into_error(self, offset: u64, len: usize) -> Error {
        let attempt = format!("{} of {len} bytes were written at offset {offset}", self.written);
        Error::from(self.cause).prefixed(attempt)
    }
}

/// A way to wait for the flush lock.
pub trait Wait {
    /// Lets a little time pass, perhaps by calling `sleep` with a limit. Gives true if the lock is
    /// to be taken from `holder`, and an error to end the wait.
    fn pause(&mut self, holder: u32, sleep: impl FnOnce(Duration)) -> Result<bool>;
}

/// A rank's own side of the ring. Neither mutex is held while waiting for another rank.
pub struct Ring {
    lanes: Lanes,
    /// Makes this rank's threads one writer.
    writer: Mutex<()>,
    /// Makes them one flusher.
    flusher: Mutex<Flusher>,
    /// While this is above 0, the lane takes no record.
    pauses: AtomicU32,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ring {
    pub fn new(lanes: Lanes) -> Result<Self> {
        let flusher = Mutex::new(Flusher::new(lanes.count() as usize)?);
        Ok(Self { lanes, writer: Mutex::new(()), flusher, pauses: AtomicU32::new(0) })
    }

    /// Whether a record is small enough to gain by waiting.
    #[inline]
    pub fn takes(&self, len: usize) -> bool {
        len < (self.lanes.size() / 4).min(64 << 10)
    }

    /// Queues a record, or gives false if the lane is paused. `offset` is called only once there is
    /// room, so that no range of the file is held during a wait.
    #[inline]
    pub fn push(
        &self,
        rank: &impl Rank,
        data: &[u8],
        offset: impl FnOnce() -> Result<u64>,
        wait: &mut impl Wait,
    ) -> Result<bool> {
        let lane = self.lanes.get(rank.memory(), rank.number());
        loop {
            let writer = lock(&self.writer);
            if self.pauses.load(Acquire) > 0 {
                return Ok(false);
            } else if lane.has_room(data.len()) {
                lane.push(offset()?, data);
                break;
            }
            drop(writer);
            self.flush_while(rank, || !lane.has_room(data.len()), wait)?;
        }
        if lane.is_half_full() && header(rank.memory()).flush_lock.holder().is_none() {
            self.try_flush(rank, None);
        }
        Ok(true)
    }

    /// Makes [`Self::push`] refuse records until [`Self::resume`]. One that has begun may go on.
    pub fn pause(&self) {
        self.pauses.fetch_add(1, Relaxed);
    }

    /// After a pause, waits for any record that had begun.
    pub fn wait_for_writer(&self) {
        drop(lock(&self.writer));
    }

    pub fn resume(&self) {
        self.pauses.fetch_sub(1, Release);
    }

    /// Writes every record that any rank has finished queueing.
    pub fn flush(&self, rank: &impl Rank, wait: &mut impl Wait) -> Result<()> {
        let has_records = || self.lanes.iter(rank.memory()).any(|lane| !lane.is_empty());
        self.flush_while(rank, has_records, wait)
    }

    /// Writes this rank's records without the flush lock, for a rank that cannot wait for it.
    ///
    /// They stay in the lane, and will be written again. The lane must be paused for good: then
    /// their bytes stay as they are, even if the lock's holder releases them meanwhile.
    pub fn write_own_lane(&self, rank: &impl Rank) {
        let (lane, losses) =
            (self.lanes.get(rank.memory(), rank.number()), &header(rank.memory()).losses);
        let _signals = SignalsBlocked::new();
        let _ = lock(&self.flusher).write(rank, [lane].into_iter(), losses);
    }

    /// Waits for the flush lock and flushes, unless another rank removes the need first.
    #[cold]
    fn flush_while(
        &self,
        rank: &impl Rank,
        is_needed: impl Fn() -> bool,
        wait: &mut impl Wait,
    ) -> Result<()> {
        let flush_lock = &header(rank.memory()).flush_lock;
        while is_needed() {
            let holder = flush_lock.holder();
            let may_take = match holder {
                Some(holder) => wait.pause(holder, |limit| flush_lock.sleep(holder, limit))?,
                None => true,
            };
            if may_take && self.try_flush(rank, holder) {
                break;
            }
        }
        Ok(())
    }

    /// Empties all lanes, if the flush lock can be taken from `holder`.
    #[cold]
    fn try_flush(&self, rank: &impl Rank, holder: Option<u32>) -> bool {
        let (memory, header) = (rank.memory(), header(rank.memory()));
        // A handler that calls `exit` would find both locks held by its own thread.
        let _signals = SignalsBlocked::new();
        let mut flusher = lock(&self.flusher);
        let Some(_held) = header.flush_lock.take(rank.number(), holder) else { return false };
        let readers = flusher.write(rank, self.lanes.iter(memory), &header.losses);
        self.lanes.iter(memory).zip(readers).for_each(|(lane, reader)| lane.release(reader));
        true
    }
}
