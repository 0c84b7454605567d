//! Write-behind: records wait in shared memory, and reach the file in large writes.
//!
//! The ring has a lane for each rank, so the pointer is the only word that writers contend for and
//! none waits for another's half-made record. A rank whose lane is half full empties them all: it
//! sorts the records by offset, and writes each unbroken run with one call. Gaps, which are other
//! writers' ranges, are never written. Pending records never overlap, since the pointer moves back
//! only in a seek, which flushes first.
//!
//! A flush that fails drops its records and counts a loss, which every rank then reports once.

use std::io;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::file::{DataFile, Short};
use super::flush_lock::Held;
use super::lane::{self, Junk, Lane, Pending};
use super::layout::{self, Board, Lanes};
use crate::error::{Context, error};
use crate::group::{Group, Pace, Patience};
use crate::{Error, Result};

/// The most that one call writes.
const CHUNK: usize = 256 << 10;

/// From this size, the kernel gathers records faster than they can be copied together.
const LARGE: u32 = 1024;

/// A rank's own side of the ring.
pub struct Ring {
    lanes: Lanes,
    /// Makes this rank's threads one writer.
    writer: Mutex<()>,
    /// Makes them one flusher, and keeps its buffers.
    flusher: Mutex<Flusher>,
    losses_reported: AtomicU32,
    /// Records of this size or more gain nothing by waiting, and go direct.
    direct_from: AtomicUsize,
}

#[derive(Default)]
pub struct Flusher {
    records: Vec<Pending>,
    chunk: Vec<u8>,
}

/// The ring, with what it works on.
#[derive(Clone, Copy)]
pub struct Behind<'a> {
    pub ring: &'a Ring,
    pub group: &'a Group,
    pub file: &'a DataFile,
}

impl Ring {
    pub fn new(lanes: Lanes) -> Self {
        let (writer, flusher, losses_reported) = Default::default();
        Self {
            lanes,
            writer,
            flusher,
            losses_reported,
            direct_from: (lanes.size / 4).min(64 << 10).into(),
        }
    }

    /// Sends all later records direct.
    pub fn retire(&self) {
        self.direct_from.store(0, Relaxed);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Behind<'a> {
    #[inline]
    fn board(self) -> &'a Board {
        layout::board(self.group.memory())
    }

    #[inline]
    fn lane(self, rank: usize) -> Lane<'a> {
        self.ring.lanes.get(self.group.memory(), rank)
    }

    fn lanes(self) -> impl Iterator<Item = Lane<'a>> {
        (0..self.ring.lanes.count).map(move |rank| self.lane(rank))
    }

    /// Whether a record is small enough to gain by waiting.
    #[inline]
    pub fn takes(self, len: usize) -> bool {
        len < self.ring.direct_from.load(Relaxed)
    }

    /// Queues a record. `offset` is called once there is room, so that no range is held meanwhile.
    #[inline]
    pub fn push(self, data: &[u8], offset: impl FnOnce() -> Result<u64>) -> Result<()> {
        self.group.check_process()?;
        let _writer = lock(&self.ring.writer);
        let lane = self.lane(self.group.rank() as usize);
        let (size, needed) = (lane.size as u64, lane::footprint(data.len()));
        let is_full = || lane.used() > size - needed;
        if is_full() {
            self.drain_while(&mut lock(&self.ring.flusher), is_full);
        }
        lane.push(offset()?, data);
        if lane.used() >= size / 2 && self.board().flush_lock.holder().is_none() {
            self.drain_if_free();
        }
        Ok(())
    }

    fn drain_if_free(self) {
        if let Ok(mut flusher) = self.ring.flusher.try_lock() {
            if let Some(held) = self.board().flush_lock.take(self.group.rank(), None) {
                self.drain(&mut flusher, held);
            }
        }
    }

    /// Writes every record that any rank has finished queueing.
    pub fn flush(self) -> Result<()> {
        self.group.check_process()?;
        self.flush_as(&mut lock(&self.ring.flusher));
        Ok(())
    }

    /// Like [`Self::flush`], unless a thread of this rank is flushing. Says whether it did.
    pub fn try_flush(self) -> bool {
        self.ring.flusher.try_lock().map(|mut flusher| self.flush_as(&mut flusher)).is_ok()
    }

    fn flush_as(self, flusher: &mut Flusher) {
        self.drain_while(flusher, || !self.lanes().all(|lane| lane.is_empty()));
    }

    /// Waits for the flush lock and empties the ring, unless another rank removes the need first.
    ///
    /// A holder is only ever writing the file, so this wait needs no progress and has no timeout.
    fn drain_while(self, flusher: &mut Flusher, is_needed: impl Fn() -> bool) {
        let (flush_lock, rank, patience) =
            (&self.board().flush_lock, self.group.rank(), Patience::default());
        let mut pace = Pace::new(&patience);
        while is_needed() {
            let holder = flush_lock.holder();
            let is_free = holder.is_none_or(|holder| {
                let is_tick = pace.pause(|limit| flush_lock.sleep(holder, limit)).unwrap_or(true);
                // This rank's threads take turns, so its own number there is junk.
                is_tick && (holder == rank || !self.group.is_present(holder))
            });
            if let Some(held) = is_free.then(|| flush_lock.take(rank, holder)).flatten() {
                return self.drain(flusher, held);
            }
        }
    }

    fn drain(self, Flusher { records, chunk }: &mut Flusher, _held: Held<'_>) {
        // All ends first: the closer in time they are read, the fewer gaps there are.
        let ends: Vec<_> = self.lanes().map(|lane| lane.end()).collect();
        records.clear();
        for (lane, &end) in self.lanes().zip(&ends) {
            if let Err(Junk) = lane.list(end, records) {
                self.count_loss(0, 0, 0);
            }
        }
        // This sort merges runs that are in order already, which each lane is.
        records.sort_by_key(|record| record.offset);
        // If this fails, writing them again below finds out how far it got.
        let is_large = records.get(records.len() / 2).is_some_and(|typical| typical.len >= LARGE);
        if is_large && self.file.write_in_place(self.group.memory(), records) {
            records.clear();
        }
        chunk.resize(CHUNK + self.ring.lanes.size, 0);

        let mut loss: Option<(u32, u64, u64)> = None;
        let mut write = |offset: u64, bytes: &[u8]| {
            if let Err(Short { written, cause }) = self.file.write(offset, bytes) {
                let os_error = cause.raw_os_error().map_or(u32::MAX, |number| number as u32);
                loss.get_or_insert((os_error, offset + written as u64, 0)).2 +=
                    (bytes.len() - written) as u64;
            }
        };
        let (mut start, mut filled) = (0, 0);
        for record in records.iter() {
            if filled >= CHUNK || record.offset != start + filled as u64 {
                write(start, &chunk[..filled]);
                (start, filled) = (record.offset, 0);
            }
            self.group
                .memory()
                .read(record.data as usize, &mut chunk[filled..][..record.len as usize]);
            filled += record.len as usize;
        }
        write(start, &chunk[..filled]);
        if let Some((os_error, from, bytes)) = loss {
            self.count_loss(os_error, from, bytes);
        }
        self.lanes().zip(ends).for_each(|(lane, end)| lane.release(end));
    }

    fn count_loss(self, os_error: u32, from: u64, bytes: u64) {
        let board = self.board();
        board.os_error.store(os_error, Relaxed);
        board.lost_from.store(from, Relaxed);
        board.lost_bytes.fetch_add(bytes, Relaxed);
        board.losses.fetch_add(1, Release);
    }

    /// Fails if a flush, by any rank, has lost data since this last failed.
    #[inline]
    pub fn report_loss(self) -> Result<()> {
        let (board, reported) = (self.board(), &self.ring.losses_reported);
        let losses = board.losses.load(Acquire);
        if reported.load(Relaxed) == losses || reported.swap(losses, Relaxed) == losses {
            return Ok(());
        }
        let cause: Error = match board.os_error.load(Relaxed) {
            0 => return Err(error!(Corrupt, "records are lost: the write-behind ring held junk")),
            u32::MAX => io::Error::from(io::ErrorKind::WriteZero).into(),
            number => io::Error::from_raw_os_error(number as i32).into(),
        };
        let (bytes, from) = (board.lost_bytes.load(Relaxed), board.lost_from.load(Relaxed));
        Err(cause).context(|| {
            format!("{bytes} bytes of earlier records were not written, lately at offset {from}")
        })
    }
}
