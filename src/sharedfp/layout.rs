//! The segment of a shared file pointer.
//!
//! Format 1, in the machine's byte order: a [`Header`]; then, with write-behind, each rank's
//! [`Counters`], padding up to a multiple of 4096, and each rank's lane.
#![allow(unsafe_code, reason = "declares a layout")]

use super::position::Position;
use super::ring::{Counters, FlushLock, Lane, Losses};
use crate::sys::region::{Region, shared_struct};

shared_struct! {
    pub struct Header: 192 bytes {
        pub position: Position,
        pub flush_lock: FlushLock,
        pub losses: Losses,
    }
}

#[inline]
pub fn header(region: &Region) -> &Header {
    region.get(0)
}

/// Where the lanes of a group are.
#[derive(Clone, Copy)]
pub struct Lanes {
    count: u32,
    size: usize,
    start: usize,
}

impl Lanes {
    /// Lanes share 16 MiB, within limits on each. Larger ones only fall out of the caches.
    pub fn new(ranks: u32) -> Self {
        let size = ((16 << 20) / ranks.next_power_of_two()).clamp(16 << 10, 512 << 10);
        Self::of_size(ranks, size as usize)
    }

    /// `size` is a power of two.
    pub fn of_size(count: u32, size: usize) -> Self {
        Self { count, size, start: Self::counters_of(count).next_multiple_of(4096) }
    }

    fn counters_of(rank: u32) -> usize {
        size_of::<Header>() + rank as usize * size_of::<Counters>()
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The bytes in each.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The size of the whole segment.
    pub fn end(&self) -> u64 {
        (self.start + self.count as usize * self.size) as u64
    }

    #[inline]
    pub fn get<'a>(&self, region: &'a Region, rank: u32) -> Lane<'a> {
        let start = self.start + rank as usize * self.size;
        Lane::new(region.get(Self::counters_of(rank)), region, start, self.size)
    }

    pub fn iter<'a>(&self, region: &'a Region) -> impl Iterator<Item = Lane<'a>> {
        (0..self.count).map(move |rank| self.get(region, rank))
    }
}
