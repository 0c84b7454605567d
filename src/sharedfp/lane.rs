//! One rank's lane of the write-behind ring: a queue of records, each with its place in the file.
//!
//! `head` and `tail` count the bytes that have ever entered and left. Only the lane's rank moves
//! `head`, with `Release`, after it has copied a whole record; only the holder of the flush lock
//! moves `tail`, with `Release`, after the records are in the file. So a writer that dies leaves
//! either a whole record or none, and a flusher that dies leaves records to be written again.
//!
//! A record is its offset and its length, 8 bytes each, then its data, padded to 16 bytes. Data may
//! wrap around the end of the lane; a header never does.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::Ordering::*;

use crate::sys::region::{Region, shared_struct};
use crate::sys::sync::AtomicU64;

const HEADER: u64 = 16;

shared_struct! {
    /// A count on a cache line of its own.
    pub struct Mark: 64 bytes {
        pub bytes: AtomicU64,
    }
}

/// A record that is not yet in the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pending {
    pub offset: u64,
    pub len: u32,
    /// Where in the region its data starts.
    pub data: u32,
}

/// Marks or headers that make no sense.
#[derive(Debug, PartialEq)]
pub struct Junk;

#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub head: &'a AtomicU64,
    pub tail: &'a AtomicU64,
    pub region: &'a Region,
    /// Where in the region the lane starts.
    pub start: usize,
    /// A power of two.
    pub size: usize,
}

/// The bytes that a record with `len` bytes of data takes.
#[inline]
pub fn footprint(len: usize) -> u64 {
    HEADER + (len as u64).next_multiple_of(HEADER)
}

impl Lane<'_> {
    #[inline]
    fn position(&self, count: u64) -> usize {
        self.start + (count as usize & (self.size - 1))
    }

    /// The bytes in use, as the lane's rank sees them.
    #[inline]
    pub fn used(&self) -> u64 {
        self.head.load(Relaxed).wrapping_sub(self.tail.load(Acquire))
    }

    /// Appends a record. The caller is the lane's only writer, and has seen that there is room.
    #[inline]
    pub fn push(&self, offset: u64, data: &[u8]) {
        let head = self.head.load(Relaxed) & !(HEADER - 1);
        let header = u128::from(offset) | (data.len() as u128) << 64;
        self.region.write(self.position(head), &header.to_le_bytes());
        let at = self.position(head.wrapping_add(HEADER));
        let (before_end, wrapped) = data.split_at(data.len().min(self.start + self.size - at));
        self.region.write(at, before_end);
        if !wrapped.is_empty() {
            self.region.write(self.start, wrapped);
        }
        self.head.store(head.wrapping_add(footprint(data.len())), Release);
    }

    /// Where the finished records end.
    pub fn end(&self) -> u64 {
        self.head.load(Acquire)
    }

    pub fn is_empty(&self) -> bool {
        self.end() == self.tail.load(Acquire)
    }

    /// Lists the records up to `end`. One whose data wraps is listed as two.
    pub fn list(&self, end: u64, into: &mut Vec<Pending>) -> Result<(), Junk> {
        let mut at = self.tail.load(Relaxed);
        if end.wrapping_sub(at) > self.size as u64 || (at | end) % HEADER != 0 {
            return Err(Junk);
        }
        while at != end {
            let mut header = [0; HEADER as usize];
            self.region.read(self.position(at), &mut header);
            let header = u128::from_le_bytes(header);
            let (offset, len) = (header as u64, (header >> 64) as u64);
            if len > end.wrapping_sub(at) - HEADER || offset > i64::MAX as u64 - len {
                return Err(Junk);
            }
            let data = self.position(at.wrapping_add(HEADER));
            let before_end = len.min((self.start + self.size - data) as u64);
            into.push(Pending { offset, len: before_end as u32, data: data as u32 });
            if before_end < len {
                let (offset, len) = (offset + before_end, (len - before_end) as u32);
                into.push(Pending { offset, len, data: self.start as u32 });
            }
            at = at.wrapping_add(footprint(len as usize));
        }
        Ok(())
    }

    /// Frees the room of the records up to `end`.
    pub fn release(&self, end: u64) {
        self.tail.store(end, Release);
    }
}
