//! Leases, which spare a rank the clock while it writes on in a block that no other rank writes.
//!
//! Reading the clock costs as much as all the rest of a small write. But the time of an entry matters
//! only beside another rank's for the same bytes. An entry with no time counts as just after the one
//! before it in its lane, which is right if no other rank has written its block since that one.
//!
//! A rank takes a block's lease, and then reads the clock. Every write with a time reads the clock,
//! and then ends any other rank's lease on its blocks. So of two such writes, either one sees the
//! other's lease, or it has the earlier time. A write at the shared pointer may land anywhere, so the
//! first one ends all leases for as long as the file is open.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::*;

use crate::sys::clock;
use crate::sys::region::shared_struct;

const BLOCK_BITS: u32 = 18;
const RANK_BITS: u32 = 16;
const SLOTS: usize = 256;

shared_struct! {
    pub struct Leases: 2176 bytes {
        /// Each is 0, or a block << 16 | its holder plus 1. Blocks that share one displace each other.
        slots: [AtomicU64; SLOTS],
        are_ended: [AtomicU64; 16],
    }
}

impl Leases {
    #[inline]
    fn slot(&self, block: u64) -> &AtomicU64 {
        &self.slots[(block.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize]
    }

    /// The time for a write of `len` bytes at `offset`, if it needs one. `follows_on` says
    /// whether it starts where the rank's last one ended.
    #[inline(always)]
    pub fn time_at(
        &self,
        rank: u32,
        offset: u64,
        len: u64,
        follows_on: impl FnOnce() -> bool,
    ) -> Option<u64> {
        let (first, last) = (offset >> BLOCK_BITS, (offset + len) >> BLOCK_BITS);
        let own = first << RANK_BITS | (u64::from(rank) + 1);
        if first == last && self.are_ended[0].load(Relaxed) == 0 {
            if self.slot(first).load(Relaxed) == own {
                return None;
            } else if follows_on() {
                self.slot(first).swap(own, SeqCst);
            }
        }
        let time = clock::now();
        for block in [first, last] {
            let lease = self.slot(block).load(SeqCst);
            if lease >> RANK_BITS == block && lease != 0 && lease as u16 != own as u16 {
                self.slot(block).store(0, Relaxed);
            }
        }
        Some(time)
    }

    /// The time for a write at the shared pointer.
    #[inline(always)]
    pub fn time_anywhere(&self) -> u64 {
        if self.are_ended[0].load(Relaxed) == 0 {
            self.are_ended[0].swap(1, SeqCst);
        }
        clock::now()
    }

    /// For a new file, before any rank writes.
    pub fn reset(&self) {
        self.are_ended[0].store(0, Relaxed);
    }
}
