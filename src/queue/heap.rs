//! The space of a queue's messages: a chain of blocks that covers a run of 64-byte lines.
//!
//! A block's first line is its header, and the rest is its message. The header's first word has the
//! block's [`State`] and its length in lines, so that one store changes both. Its second word is
//! the message's size in bytes.
//!
//! Only the owner of the producers' lock changes the chain. It looks for a run of free blocks from
//! the *rover*, which is where the last block was cut, so the space is used as a ring. Unlike a
//! ring, it steps over messages that are being made or read, so one that is kept holds up no
//! others.
//!
//! Cutting takes these `Release` stores. The chain is whole after each, and the rover is at a
//! header or at the end, so a death needs no repair.
//!
//! 1. If the run is too long, a header for the rest, in lines that are free and that nothing leads to.
//! 2. The rover, to the start of the run, since step 3 may swallow the header where it was.
//! 3. The new header, which names its producer.
//! 4. The rover, to the end of the new block.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::*;

use crate::error::error;
use crate::sys::prefetch;
use crate::sys::sync::{AtomicU32, AtomicU64};
use crate::{Error, Result};

pub const LINE: u64 = 64;
pub type Line = [AtomicU64; 8];

/// A word has 2 bits for the state, and this many each for its number and for the length.
const BITS: u32 = 31;
const MASK: u32 = (1 << BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Free,
    /// The holder with this number is filling it.
    Reserved(u32),
    /// It has been put at this index of the list.
    Committed(u32),
    /// The holder with this number is reading it.
    Received(u32),
}

/// A header, as it was read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    /// The header's line.
    pub at: u32,
    pub lines: u32,
    pub state: State,
}

/// What a search does about a block that is not free.
pub enum Verdict {
    Stop,
    StepOver,
    /// A death has left it, so it is freed, unless it has changed meanwhile.
    Reclaim,
}

pub fn corrupt() -> Error {
    error!(Corrupt, "its control data holds junk; did a process write outside its message?")
}

/// The length of the block for a message. An empty one takes a line too.
pub fn lines_for(size: u64) -> u32 {
    1 + size.div_ceil(LINE).max(1) as u32
}

impl Block {
    fn word(self) -> u64 {
        let (state, number) = match self.state {
            State::Free => (0, 0),
            State::Reserved(holder) => (1, holder),
            State::Committed(index) => (2, index),
            State::Received(holder) => (3, holder),
        };
        (state << BITS | u64::from(number)) << BITS | u64::from(self.lines)
    }

    fn end(self) -> u32 {
        self.at + self.lines
    }
}

#[derive(Clone, Copy)]
pub struct Heap<'a> {
    pub lines: &'a [Line],
    pub rover: &'a AtomicU32,
}

impl Heap<'_> {
    /// Makes all of a new heap's lines one free block.
    pub fn prepare(lines: &[Line]) {
        let all = Block { at: 0, lines: lines.len() as u32, state: State::Free };
        lines[0][0].store(all.word(), Relaxed);
    }

    /// Reads a header. Whoever finds a block free sees all that its last user did.
    #[inline]
    pub fn block(self, at: u32) -> Result<Block> {
        let word = self.lines.get(at as usize).ok_or_else(corrupt)?[0].load(Acquire);
        let (lines, number) = (word as u32 & MASK, (word >> BITS) as u32 & MASK);
        let state = match word >> (2 * BITS) {
            0 if number == 0 => State::Free,
            0 => return Err(corrupt()),
            1 => State::Reserved(number),
            2 => State::Committed(number),
            _ => State::Received(number),
        };
        let fits = lines > 0 && lines as usize <= self.lines.len() - at as usize;
        if fits { Ok(Block { at, lines, state }) } else { Err(corrupt()) }
    }

    #[inline]
    pub fn store(self, block: Block) {
        self.lines[block.at as usize][0].store(block.word(), Release);
    }

    /// The size of a block's message.
    #[inline]
    pub fn size(self, block: Block) -> Result<u64> {
        let size = self.lines[block.at as usize][1].load(Relaxed);
        if size <= u64::from(block.lines - 1) * LINE { Ok(size) } else { Err(corrupt()) }
    }

    #[inline]
    pub fn set_size(self, block: Block, size: u64) {
        self.lines[block.at as usize][1].store(size, Relaxed);
    }

    /// Starts to fetch a header's line and the next. The other side had them last, and waiting for
    /// them would be most of the cost of a small message.
    #[inline]
    pub fn prefetch(self, at: u32) {
        self.lines.iter().skip(at as usize).take(2).for_each(prefetch::for_writing);
    }

    /// Cuts a block of so many `lines` for a producer, if there is room.
    #[inline]
    pub fn cut(
        self,
        lines: u32,
        holder: u32,
        mut judge: impl FnMut(Block) -> Result<Verdict>,
    ) -> Result<Option<Block>> {
        for first in [self.rover.load(Relaxed), 0] {
            // The run of free blocks so far.
            let (mut start, mut end) = (first, first);
            while end as usize != self.lines.len() {
                let block = self.block(end)?;
                if block.state == State::Free {
                    end = block.end();
                    if end - start >= lines {
                        let new = Block { at: start, lines, state: State::Reserved(holder) };
                        self.free_rest(new, end);
                        self.rover.store(start, Release);
                        self.store(new);
                        self.rover.store(new.end(), Release);
                        return Ok(Some(new));
                    }
                    continue;
                }
                match judge(block)? {
                    Verdict::Stop => return Ok(None),
                    Verdict::StepOver => (start, end) = (block.end(), block.end()),
                    Verdict::Reclaim => {
                        let (word, free) =
                            (&self.lines[end as usize][0], Block { state: State::Free, ..block });
                        let _ = word.compare_exchange(block.word(), free.word(), Relaxed, Relaxed);
                    }
                }
            }
        }
        Ok(None)
    }

    /// Shortens a reserved block to so many `lines`, by steps 1, 3 and 4.
    #[inline]
    pub fn trim(self, block: Block, lines: u32) -> Block {
        let short = Block { lines, ..block };
        if lines < block.lines {
            self.free_rest(short, block.end());
            self.store(short);
            if self.rover.load(Relaxed) == block.end() {
                self.rover.store(short.end(), Release);
            }
        }
        short
    }

    #[inline]
    fn free_rest(self, block: Block, end: u32) {
        if block.end() < end {
            self.store(Block { at: block.end(), lines: end - block.end(), state: State::Free });
        }
    }
}
