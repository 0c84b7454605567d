//! The segment of a shared file pointer.
//!
//! Format 1 of a group whose purpose is a file pointer, in the machine's byte order: a [`Board`];
//! then, with write-behind, a head and a tail for each rank, padding up to a multiple of 4096,
//! and a lane for each rank.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::flush_lock::FlushLock;
use super::lane::{Lane, Mark};
use crate::sys::region::{Region, shared_struct};

shared_struct! {
    pub struct Board: 192 bytes {
        pub pointer: Mark,
        pub flush_lock: FlushLock,
        /// Counts the flushes that lost data. The fields below describe the latest.
        pub losses: AtomicU32,
        /// 0 if the ring held junk, and `u32::MAX` if the system gave no number.
        pub os_error: AtomicU32,
        pub lost_from: AtomicU64,
        pub lost_bytes: AtomicU64,
    }
}

#[inline]
pub fn board(region: &Region) -> &Board {
    region.get(0)
}

/// Where the lanes of a group are.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub count: usize,
    pub size: usize,
    start: usize,
}

impl Lanes {
    /// Lanes share 16 MiB, within limits on each. Larger ones only fall out of the caches.
    pub fn new(ranks: u32) -> Self {
        let count = ranks as usize;
        let size = ((16 << 20) / count.next_power_of_two()).clamp(16 << 10, 512 << 10);
        let start = (size_of::<Board>() + 2 * count * size_of::<Mark>()).next_multiple_of(4096);
        Self { count, size, start }
    }

    /// The size of the whole segment.
    pub fn end(&self) -> u64 {
        (self.start + self.count * self.size) as u64
    }

    #[inline]
    pub fn get<'a>(&self, region: &'a Region, rank: usize) -> Lane<'a> {
        let [head, tail] =
            region.get::<[Mark; 2]>(size_of::<Board>() + 2 * rank * size_of::<Mark>());
        Lane {
            head: &head.bytes,
            tail: &tail.bytes,
            region,
            start: self.start + rank * self.size,
            size: self.size,
        }
    }
}
