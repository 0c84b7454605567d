//! What flushes could not write. The writers have long returned, so every rank is told, once.
#![allow(unsafe_code, reason = "declares a layout")]

use std::io;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Result;
use crate::error::{Context, error};
use crate::sys::region::shared_struct;

/// In place of the system's error number: a lane was corrupt.
const CORRUPT: u32 = 0;
/// The same: the system wrote nothing, and gave no reason.
const NO_NUMBER: u32 = u32::MAX;

shared_struct! {
    pub struct Losses: 64 bytes {
        /// Stored with `Release` after the other fields.
        count: AtomicU32,
        /// Of the latest loss, as is `offset`.
        os_error: AtomicU32,
        offset: AtomicU64,
        /// Of all losses together.
        bytes: AtomicU64,
    }
}

/// What one flush could not write.
pub struct Loss {
    /// Of the first write that failed, as is `offset`.
    pub cause: io::Error,
    pub offset: u64,
    pub bytes: u64,
}

impl Losses {
    pub fn add(&self, Loss { cause, offset, bytes }: Loss) {
        self.store(cause.raw_os_error().map_or(NO_NUMBER, |number| number as u32), offset, bytes);
    }

    pub fn add_corrupt_lane(&self) {
        self.store(CORRUPT, 0, 0);
    }

    fn store(&self, os_error: u32, offset: u64, bytes: u64) {
        self.os_error.store(os_error, Relaxed);
        self.offset.store(offset, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        self.count.fetch_add(1, Release);
    }

    #[inline]
    pub fn are_more_than(&self, reported: &AtomicU32) -> bool {
        self.count.load(Relaxed) != reported.load(Relaxed)
    }

    /// Fails if there have been more losses than `reported`, which it brings up to date.
    #[inline]
    pub fn report(&self, reported: &AtomicU32) -> Result<()> {
        if !self.are_more_than(reported) {
            return Ok(());
        }
        let count = self.count.load(Acquire);
        // The swap lets only one thread of a rank report it.
        if reported.swap(count, Relaxed) == count {
            return Ok(());
        }
        let cause = match self.os_error.load(Relaxed) {
            CORRUPT => {
                return Err(error!(Corrupt, "records are lost: the write-behind ring held junk"));
            }
            NO_NUMBER => io::ErrorKind::WriteZero.into(),
            number => io::Error::from_raw_os_error(number as i32),
        };
        let (bytes, offset) = (self.bytes.load(Relaxed), self.offset.load(Relaxed));
        Err(cause).context(|| {
            format!("{bytes} bytes of earlier records were not written, lately at offset {offset}")
        })
    }
}
