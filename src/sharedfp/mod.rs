//! One file pointer shared by a group of ranks, with no MPI.
//!
//! ```
//! use mapmoor::sharedfp::{Options, SharedFile};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("log");
//! let log = SharedFile::open(path, mapmoor::shm::unique_name()?, 0, 1, &Options::default())?;
//! log.write(b"started\n")?;
//! assert_eq!(log.position(), 8);
//! log.close()?;
//! # Ok::<(), mapmoor::Error>(())
//! ```
//!
//! Every rank makes the *collective* calls, in the same order, from one thread at a time. Any
//! threads may make the others at once.
#![deny(unsafe_code)]

pub(crate) mod exit;
mod file;
mod handle;
#[cfg(all(feature = "internal", target_os = "linux"))]
pub(crate) mod journal;
mod layout;
pub(crate) mod mode;
mod open;
mod options;
mod pointer;
mod position;
mod ring;
pub(crate) mod timer;
mod write_behind;

use std::sync::Arc;

use exit::Finish;
use file::DataFile;
use handle::Handle;
pub use options::{Access, Options, Whence};

use crate::Result;
use crate::sys::OutBuffer;
pub use crate::wait::Progress;

/// A rank's handle on a file and its shared pointer.
///
/// Dropping it flushes. That waits only for another rank's flush, and for a second at most.
pub struct SharedFile(Arc<Handle>, Option<timer::Timer>);

impl SharedFile {
    /// Reads the next bytes, and gives their number. At the end of the file there are fewer than
    /// were asked for, and the pointer still moves by the whole amount.
    pub fn read(&self, into: &mut [u8]) -> Result<usize> {
        self.read_into(into.into())
    }

    pub(crate) fn read_into(&self, into: OutBuffer<'_>) -> Result<usize> {
        self.0.attempt("read", |handle| {
            let file = handle.prepare_read()?;
            file.read(handle.pointer().advance(into.len() as u64)?, into)
        })
    }

    /// Writes a record into a range that no other call gets.
    #[inline]
    pub fn write(&self, data: &[u8]) -> Result<()> {
        self.0.attempt("write", |handle| {
            handle.file()?.check_writable()?;
            handle.write(data, || handle.pointer().advance(data.len() as u64))
        })
    }

    /// Like [`Self::read`], with the ranges in rank order. Collective.
    pub fn read_ordered(&self, into: &mut [u8]) -> Result<usize> {
        self.read_ordered_into(into.into())
    }

    pub(crate) fn read_ordered_into(&self, into: OutBuffer<'_>) -> Result<usize> {
        self.0.attempt("read", |handle| {
            let amount = handle.prepare_read().map(|_| into.len() as u64);
            let offset = handle.pointer().advance_ordered(amount)?;
            // Another rank's flush for this very call may have lost data.
            handle.report_loss()?;
            handle.file()?.read(offset, into)
        })
    }

    /// Like [`Self::write`], with the records in rank order. Collective.
    pub fn write_ordered(&self, data: &[u8]) -> Result<()> {
        self.0.attempt("write", |handle| {
            let ready = handle.file().and_then(DataFile::check_writable);
            let offset = handle.pointer().advance_ordered(ready.map(|()| data.len() as u64))?;
            handle.write(data, || Ok(offset))
        })
    }

    /// Takes the next `amount` bytes for the caller's own I/O, and gives their offset.
    #[inline]
    pub fn advance(&self, amount: u64) -> Result<u64> {
        self.0.attempt("advance", |handle| handle.pointer().advance(amount))
    }

    /// Like [`Self::advance`], with the ranges in rank order. Collective.
    pub fn advance_ordered(&self, amount: u64) -> Result<u64> {
        self.0.attempt("advance", |handle| handle.pointer().advance_ordered(Ok(amount)))
    }

    /// Flushes, and moves the pointer. Collective, with the same arguments in every rank.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.0.attempt("seek in", |handle| {
            let seek = |flushed: Result<()>| {
                let has_end = if whence == Whence::End { handle.file().map(drop) } else { Ok(()) };
                let target = has_end.and(flushed).map(|()| (offset, whence));
                handle.pointer().seek(target, handle.file.as_ref())
            };
            // A record that was still waiting after the seek could overwrite a newer one.
            match handle.write_behind() {
                Some(write_behind) => write_behind.with_empty_lane(seek)?,
                None => seek(Ok(()))?,
            };
            handle.report_loss()
        })
    }

    /// Where the pointer is.
    pub fn position(&self) -> u64 {
        self.0.pointer().position()
    }

    /// Hands every rank's pending records to the system, so that other readers see them. It does
    /// not wait for the disk.
    pub fn flush(&self) -> Result<()> {
        self.0.attempt("flush", |handle| handle.flush().and_then(|()| handle.report_loss()))
    }

    /// Flushes, and waits until every rank has. Collective. In a forked child it only lets go.
    pub fn close(self) -> Result<()> {
        if self.0.group.check_process().is_err() {
            return Ok(());
        }
        self.0.attempt("close", |handle| {
            handle.flush()?;
            let all_closed = handle.pointer().close();
            // A rank that died may have left records since.
            handle.flush()?;
            handle.report_loss()?;
            handle.file.as_ref().map_or(Ok(()), DataFile::check_close)?;
            all_closed
        })
    }

    /// Passes a checked argument on. A bad one makes the collective call fail in every rank.
    #[cfg(feature = "capi")]
    pub(crate) fn or_abstain<T>(&self, call: Collective, argument: Result<T>) -> Result<T> {
        argument.inspect_err(|error| {
            let _ = match call {
                Collective::Ordered => self.0.pointer().advance_ordered(Err(error.clone())),
                Collective::Seek => self.0.pointer().seek(Err(error.clone()), None),
            };
        })
    }
}

/// A kind of collective call.
#[cfg(feature = "capi")]
pub(crate) enum Collective {
    Ordered,
    Seek,
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        self.1 = None;
        self.0.finish();
    }
}
