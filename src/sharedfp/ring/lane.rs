//! One rank's lane of the ring: a circular queue of records, each with its offset in the file.
//!
//! `head` and `tail` count the bytes that have ever entered and left. Only the lane's rank moves
//! `head`, with `Release`, after it has copied a whole record; only the holder of the flush lock
//! moves `tail`, with `Release`, after the records are in the file. So a writer that dies leaves
//! either a whole record or none, and a flusher that dies leaves records to be written again.
//!
//! A record is its offset and its length, 8 little-endian bytes each, then its data, padded to 16
//! bytes. Data may wrap around the end of the lane; a header never does.
#![allow(unsafe_code, reason = "declares a layout")]

use std::ops::Range;
use std::sync::atomic::Ordering::*;

use crate::sys::region::{Region, shared_struct};
use crate::sys::sync::AtomicU64;

const HEADER: u64 = 16;

shared_struct! {
    /// A count on a cache line of its own.
    struct Counter: 64 bytes {
        bytes: AtomicU64,
    }
}

shared_struct! {
    pub struct Counters: 128 bytes {
        head: Counter,
        tail: Counter,
    }
}

/// Where in the region a lane's bytes lie.
#[derive(Clone, Copy)]
struct Space {
    start: usize,
    /// A power of two.
    size: usize,
}

impl Space {
    /// Where the byte lies that entered after `count` others.
    #[inline]
    fn locate(self, count: u64) -> usize {
        self.start + (count as usize & (self.size - 1))
    }

    /// Where `len` bytes lie from there on: up to the lane's end, and then from its start.
    #[inline]
    fn pieces(self, count: u64, len: usize) -> [Range<usize>; 2] {
        let at = self.locate(count);
        let before_end = len.min(self.start + self.size - at);
        [at..at + before_end, self.start..self.start + len - before_end]
    }
}

/// The bytes that a record with `len` bytes of data takes.
#[inline]
fn footprint(len: usize) -> u64 {
    HEADER + (len as u64).next_multiple_of(HEADER)
}

#[derive(Clone, Copy)]
pub struct Lane<'a> {
    head: &'a AtomicU64,
    tail: &'a AtomicU64,
    region: &'a Region,
    space: Space,
}

impl<'a> Lane<'a> {
    #[inline]
    pub fn new(counters: &'a Counters, region: &'a Region, start: usize, size: usize) -> Self {
        let (head, tail) = (&counters.head.bytes, &counters.tail.bytes);
        Self { head, tail, region, space: Space { start, size } }
    }

    /// The bytes in use, as the lane's own rank sees them.
    #[inline]
    fn used(&self) -> u64 {
        self.head.load(Relaxed).wrapping_sub(self.tail.load(Acquire))
    }

    #[inline]
    pub fn has_room(&self, len: usize) -> bool {
        self.used() <= self.space.size as u64 - footprint(len)
    }

    #[inline]
    pub fn is_half_full(&self) -> bool {
        self.used() >= self.space.size as u64 / 2
    }

    pub fn is_empty(&self) -> bool {
        self.head.load(Acquire) == self.tail.load(Acquire)
    }

    /// Appends a record. The caller is the lane's only writer, and has seen that there is room.
    #[inline(always)]
    pub fn push(&self, offset: u64, data: &[u8]) {
        // Aligned, so that a corrupt count cannot put the header across the lane's end.
        let head = self.head.load(Relaxed) & !(HEADER - 1);
        self.region.write_pair(self.space.locate(head), [offset, data.len() as u64]);
        let [first, wrapped] = self.space.pieces(head.wrapping_add(HEADER), data.len());
        self.region.write(first.start, &data[..first.len()]);
        if !wrapped.is_empty() {
            self.region.write(wrapped.start, &data[first.len()..]);
        }
        self.head.store(head.wrapping_add(footprint(data.len())), Release);
    }

    /// A reader of the records that are finished now.
    pub fn reader(&self) -> Reader {
        Reader { space: self.space, end: self.head.load(Acquire), at: self.tail.load(Relaxed) }
    }

    /// Frees the room of all the records that `reader` was made for.
    pub fn release(&self, reader: &Reader) {
        self.tail.store(reader.end, Release);
    }
}

/// A record that is not yet in the file.
#[derive(Clone, Default)]
pub struct Record {
    pub offset: u64,
    /// Where in the region its data lies. The second piece is usually empty.
    pub pieces: [Range<usize>; 2],
}

/// Counters or a header that make no sense.
pub struct Corrupt;

pub struct Reader {
    space: Space,
    at: u64,
    end: u64,
}

impl Reader {
    #[inline(always)]
    pub fn next(&mut self, region: &Region) -> Result<Option<Record>, Corrupt> {
        let left = self.end.wrapping_sub(self.at);
        if left > self.space.size as u64 || (self.at | self.end) % HEADER != 0 {
            return Err(Corrupt);
        } else if left == 0 {
            return Ok(None);
        }
        let [offset, len] = region.read_pair(self.space.locate(self.at));
        if len > left - HEADER || offset > i64::MAX as u64 - len {
            return Err(Corrupt);
        }
        let pieces = self.space.pieces(self.at.wrapping_add(HEADER), len as usize);
        self.at = self.at.wrapping_add(footprint(len as usize));
        Ok(Some(Record { offset, pieces }))
    }
}
