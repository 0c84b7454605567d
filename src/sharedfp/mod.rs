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

mod exit;
mod file;
mod flush_lock;
mod lane;
mod layout;
mod open;
mod options;
mod pointer;
mod position;
mod ring;

use std::sync::Arc;

use file::{DataFile, Short};
pub use options::{Access, Options, Whence};
use pointer::Pointer;
use ring::{Behind, Ring};

use crate::Result;
use crate::error::{Context, error};
use crate::group::Group;
pub use crate::group::Progress;

/// A rank's handle on a file and its shared pointer. Dropping it flushes, and waits for no rank.
pub struct SharedFile(Arc<Handle>);

struct Handle {
    group: Group,
    file: Option<DataFile>,
    ring: Option<Ring>,
    /// The file or the group, for messages.
    label: String,
}

impl Handle {
    #[inline]
    fn pointer(&self) -> Pointer<'_> {
        Pointer(&self.group)
    }

    #[inline]
    fn behind(&self) -> Option<Behind<'_>> {
        Some(Behind { ring: self.ring.as_ref()?, group: &self.group, file: self.file.as_ref()? })
    }

    #[inline]
    fn file(&self) -> Result<&DataFile> {
        self.file
            .as_ref()
            .ok_or_else(|| error!(Unsupported, "this pointer was opened without a file"))
    }

    #[inline]
    fn file_unless(&self, forbidding: Access) -> Result<&DataFile> {
        self.file().and_then(|file| file.check(forbidding).map(|()| file))
    }

    fn flush(&self) -> Result<()> {
        self.behind().map_or(Ok(()), Behind::flush)
    }

    #[inline]
    fn report_loss(&self) -> Result<()> {
        self.behind().map_or(Ok(()), Behind::report_loss)
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.flush()?;
        self.report_loss()?;
        self.file()?.read(offset, into)
    }

    #[inline]
    fn write_at(&self, data: &[u8], offset: impl FnOnce() -> Result<u64>) -> Result<()> {
        match self.behind().filter(|behind| behind.takes(data.len())) {
            Some(behind) => behind.push(data, offset)?,
            None => {
                let offset = offset()?;
                if let Err(Short { written, cause }) = self.file()?.write(offset, data) {
                    let len = data.len();
                    return Err(cause).context(|| {
                        format!("{written} of {len} bytes were written at offset {offset}")
                    });
                }
            }
        }
        self.report_loss()
    }

    /// Runs a call, and says in its error what it was.
    #[inline]
    fn attempt<T>(&self, verb: &str, call: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        call(self).map_err(|error| error.prefixed(&format_args!("cannot {verb} {}", self.label)))
    }
}

impl SharedFile {
    /// Reads the next bytes, and gives their number. At the end of the file there are fewer than
    /// were asked for, and the pointer still moves by the whole amount.
    pub fn read(&self, into: &mut [u8]) -> Result<usize> {
        self.0.attempt("read", |handle| {
            handle.file_unless(Access::WriteOnly)?;
            handle.read_at(handle.pointer().advance(into.len() as u64)?, into)
        })
    }

    /// Writes a record into a range that no other call gets.
    #[inline]
    pub fn write(&self, data: &[u8]) -> Result<()> {
        self.0.attempt("write", |handle| {
            handle.file_unless(Access::ReadOnly)?;
            handle.write_at(data, || handle.pointer().advance(data.len() as u64))
        })
    }

    /// Like [`Self::read`], with the ranges in rank order. Collective.
    pub fn read_ordered(&self, into: &mut [u8]) -> Result<usize> {
        self.0.attempt("read", |handle| {
            let amount = handle.file_unless(Access::WriteOnly).map(|_| into.len() as u64);
            handle.read_at(handle.pointer().advance_ordered(amount)?, into)
        })
    }

    /// Like [`Self::write`], with the records in rank order. Collective.
    pub fn write_ordered(&self, data: &[u8]) -> Result<()> {
        self.0.attempt("write", |handle| {
            let amount = handle.file_unless(Access::ReadOnly).map(|_| data.len() as u64);
            let offset = handle.pointer().advance_ordered(amount)?;
            handle.write_at(data, || Ok(offset))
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
            let can_count = if whence == Whence::End { handle.file().map(drop) } else { Ok(()) };
            let to = can_count.and_then(|()| handle.flush()).map(|()| (offset, whence));
            handle.pointer().seek(to, handle.file.as_ref())?;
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
            handle.file.as_ref().map_or(Ok(()), DataFile::settle)?;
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
        exit::abandon(&self.0);
    }
}
