//! How a queue's producers and consumers pass messages, when any of them may die at any step.
//!
//! Messages lie in the heap (`heap.rs`). The *list* is a ring of their lines, in the order of their
//! commits, from `head` to `tail`. It has more entries than the heap can have blocks, so it is
//! never full. Producers share one lock and consumers another. Each is held for a few stores, never
//! while a user fills or reads. The stores are `Release` and in the order below, and each leaves a
//! state that is valid, so whoever takes a lock from a dead owner simply goes on.
//!
//! | Call | Store | After a death here |
//! |---|---|---|
//! | Reserve | The header: `Reserved` by this holder | The block is reclaimed, unseen |
//! | Commit | The list's entry at `tail` | The same; the entry is overwritten |
//! | | The header: `Committed` at that index | The list does not lead to it, so it is reclaimed |
//! | | `tail`, which publishes the message | It is delivered |
//! | Receive | The header: `Received` by this holder | It is still at `head`, for the next consumer |
//! | | `head`, which takes the message | It is reclaimed, and never delivered again |
//! | Release | The header: `Free`, with no lock | Nothing is left to do |
//!
//! The consumers' copy of `tail` is stored before it is used, and only moves forward, so a death
//! leaves it valid too. A commit's spare end is freed first, as `heap.rs` describes.
//!
//! A producer reclaims when such a block is in its way. It does not have the consumers' lock, so it
//! reads `head` with `Acquire` and then frees by a swap: if `head` has passed the block because a
//! living consumer took it, that one changed the header first, and the swap fails.
//!
//! Small messages would take each bit of space as it came free, and a large one would never fit. So
//! a producer that goes to sleep takes the *turn*, and the others give way to it. They do so only
//! while the list has messages, since that one may be stopped, or may need space that they keep.
//! The turn guards no data, and whoever finds that its holder has died ends it.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::*;
use std::time::Duration;

use super::heap::{Block, Heap, Line, State, Verdict, corrupt, lines_for};
use crate::Result;
use crate::error::{ensure, error};
use crate::sync::{Event, Holders, Lock, Step, Timer};
use crate::sys::region::shared_struct;
use crate::sys::sync::AtomicU32;

/// A lock is waited for at least this long, so that a short timeout does not take a busy queue for
/// a full or an empty one.
const LOCK_TIME: Duration = Duration::from_secs(1);

/// How many waiting messages a producer looks behind before it sleeps or gives up. Commits out of
/// order leave free space there. To look behind all could take milliseconds, with the lock held.
const MOST_PASSED: u32 = 256;

/// How long a consumer that has caught up with a stream lets messages gather. Each look at `tail`
/// takes cache lines from the producer, and one for every few messages would halve the speed of
/// both.
const GATHERING: Duration = Duration::from_micros(6);
/// A stream is what brings a look a few small messages, in a heap that gathering cannot fill.
const FEW: Range<u32> = 2..64;
const SMALL: u32 = 8;
const ROOMY: usize = 1024;
/// How many small messages ahead each side prefetches.
const AHEAD: u32 = 4;

shared_struct! {
    /// A word in a cache line of its own.
    pub struct Alone: 64 bytes {
        word: AtomicU32,
    }
}

shared_struct! {
    pub struct Consumers: 64 bytes {
        head: AtomicU32,
        /// A copy of `tail`, which may lag. It spares them a line that the producers keep writing.
        known_tail: AtomicU32,
        /// Not 0 if the last look at `tail` found a stream. It is only a hint.
        is_streaming: AtomicU32,
    }
}

shared_struct! {
    pub struct Control: 512 bytes {
        producers_lock: Lock,
        rover: Alone,
        consumers_lock: Lock,
        consumers: Consumers,
        committed: Event,
        released: Event,
        tail: Alone,
        /// Not 0 once any handle has been a producer.
        had_producer: AtomicU32,
        /// The number of the holder whose turn it is, or 0.
        turn: AtomicU32,
    }
}

/// How many entries the list needs. A message takes at least two lines.
pub fn list_len(lines: u32) -> u32 {
    lines / 2 + 1
}

/// A queue, as one holder sees it.
pub struct Protocol<'a, H> {
    pub control: &'a Control,
    pub lines: &'a [Line],
    pub list: &'a [AtomicU32],
    pub holders: &'a H,
}

impl<H: Holders> Protocol<'_, H> {
    /// Gives the line of a block for `size` bytes, or `None` if the time ran out. If it leaves
    /// `has_turn` set, the caller tries again or [gives up](Self::give_up_turn).
    #[inline]
    pub fn reserve(
        &self,
        size: u64,
        timeout: Duration,
        has_turn: &mut bool,
    ) -> Result<Option<u32>> {
        let Control { producers_lock, released, turn, .. } = self.control;
        let own = self.holders.own();
        let block = released.wait_for(timeout, |step| {
            if !*has_turn && matches!(step, Step::Sleep(_)) {
                *has_turn = turn.compare_exchange(0, own, Relaxed, Relaxed).is_ok();
            }
            if !*has_turn && self.must_give_way(step) {
                return Ok(None);
            }
            let mut to_pass = if step == Step::Yield { 0 } else { MOST_PASSED };
            let judge = |block| match step {
                Step::Spin => Ok(Verdict::Stop),
                _ => self.judge(block, &mut to_pass),
            };
            self.locked(producers_lock, timeout, || self.heap().cut(lines_for(size), own, judge))
        })?;
        if block.is_some() && mem::take(has_turn) {
            self.give_up_turn();
        }
        Ok(block.inspect(|&block| self.heap().set_size(block, size)).map(|block| block.at))
    }

    pub fn give_up_turn(&self) {
        self.end_turn(self.holders.own());
    }

    /// Whether another producer has the turn, and messages wait whose space it may get.
    #[inline]
    fn must_give_way(&self, step: Step) -> bool {
        let Control { turn, consumers, tail, .. } = self.control;
        let holder = turn.load(Relaxed);
        if holder == 0 {
            return false;
        }
        if !matches!(step, Step::Spin | Step::Yield) && !self.holders.is_alive(holder) {
            self.end_turn(holder);
            return false;
        }
        consumers.head.load(Relaxed) != tail.word.load(Relaxed)
    }

    #[cold]
    fn end_turn(&self, holder: u32) {
        let _ = self.control.turn.compare_exchange(holder, 0, Relaxed, Relaxed);
        self.control.released.notify();
    }

    /// Publishes the first `size` bytes of the block at this line, and frees the rest.
    #[inline]
    pub fn commit(&self, at: u32, size: u64, timeout: Duration) -> Result<()> {
        let (heap, tail) = (self.heap(), &self.control.tail.word);
        let block =
            heap.block(at).ok().filter(|it| it.state == State::Reserved(self.holders.own()));
        let block =
            block.ok_or_else(|| error!(InvalidArgument, "this handle has not reserved it"))?;
        let reserved = heap.size(block)?;
        ensure!(size <= reserved, OutOfRange, "it has {size} bytes, but {reserved} were reserved");
        let short = self.locked(&self.control.producers_lock, timeout, || {
            heap.set_size(block, size);
            let (short, index) = (heap.trim(block, lines_for(size)), tail.load(Relaxed));
            self.entry(index)?.store(at, Release);
            heap.store(Block { state: State::Committed(index), ..short });
            tail.store(self.after(index), Release);
            Ok(short)
        })?;
        heap.prefetch(short.at.saturating_add(short.lines.saturating_mul(AHEAD)));
        self.control.committed.notify();
        if short != block {
            self.control.released.notify();
        }
        Ok(())
    }

    /// Gives the line and the size of the oldest message, or `None` if the time ran out.
    /// `is_abandoned` tells that no producer lives.
    #[inline]
    pub fn receive(
        &self,
        timeout: Duration,
        is_abandoned: impl Fn() -> bool,
    ) -> Result<Option<(u32, u64)>> {
        let Control { consumers, tail, .. } = self.control;
        let has_caught_up = consumers.head.load(Relaxed) == consumers.known_tail.load(Relaxed);
        if has_caught_up && !timeout.is_zero() && consumers.is_streaming.load(Relaxed) != 0 {
            Timer::linger(GATHERING);
        }
        self.control.committed.wait_for(timeout, |step| {
            let is_early = matches!(step, Step::Spin | Step::Yield);
            let head = consumers.head.load(Relaxed);
            if is_early
                && [&consumers.known_tail, &tail.word].iter().all(|it| it.load(Relaxed) == head)
            {
                return Ok(None);
            }
            // Asked first, since a producer may commit and then leave.
            let has_ended =
                !is_early && self.control.had_producer.load(Acquire) != 0 && is_abandoned();
            let message = self.locked(&self.control.consumers_lock, timeout, || self.take())?;
            ensure!(
                message.is_some() || !has_ended,
                PeerGone,
                "it is empty, and no producer is left"
            );
            Ok(message)
        })
    }

    #[inline]
    fn take(&self) -> Result<Option<(u32, u64)>> {
        let Consumers { head, known_tail: tail, is_streaming } = &self.control.consumers;
        let index = head.load(Relaxed);
        let must_look = index == tail.load(Relaxed);
        if must_look {
            tail.store(self.control.tail.word.load(Acquire), Release);
            if index == tail.load(Relaxed) {
                return Ok(None);
            }
        }
        // Too large where the list wraps around, which the hints can bear.
        let known = tail.load(Relaxed).wrapping_sub(index);
        if known > AHEAD {
            let later = self.list.get(index.wrapping_add(AHEAD) as usize);
            later.inspect(|entry| self.heap().prefetch(entry.load(Relaxed)));
        }
        let block = self.heap().block(self.entry(index)?.load(Relaxed))?;
        if block.state != State::Committed(index) && !matches!(block.state, State::Received(_)) {
            return Err(corrupt());
        }
        let size = self.heap().size(block)?;
        if must_look {
            let is_stream =
                FEW.contains(&known) && block.lines <= SMALL && self.lines.len() >= ROOMY;
            is_streaming.store(is_stream.into(), Relaxed);
        }
        self.heap().store(Block { state: State::Received(self.holders.own()), ..block });
        head.store(self.after(index), Release);
        Ok(Some((block.at, size)))
    }

    /// Frees the block at this line, which this holder has received or reserved.
    #[inline]
    pub fn release(&self, at: u32) -> Result<()> {
        let own = [State::Received(self.holders.own()), State::Reserved(self.holders.own())];
        let block = self.heap().block(at).ok().filter(|block| own.contains(&block.state));
        let block = block.ok_or_else(|| error!(InvalidArgument, "this handle does not have it"))?;
        self.heap().store(Block { state: State::Free, ..block });
        self.control.released.notify();
        Ok(())
    }

    /// Notes that there has been a producer, which already shows that it lives.
    pub fn note_producer(&self) {
        self.control.had_producer.store(1, Release);
    }

    /// Has all waiters look again, after this holder has stopped showing that it lives.
    pub fn announce_leaving(&self) {
        self.control.committed.notify();
        self.control.released.notify();
    }

    /// Decides about a block in a producer's way. Once it has passed `to_pass` messages that wait,
    /// the next ends the search: consumers will come to it, and most of what lies behind is newer.
    #[cold]
    fn judge(&self, block: Block, to_pass: &mut u32) -> Result<Verdict> {
        if let State::Reserved(holder) | State::Received(holder) = block.state {
            if self.holders.is_alive(holder) {
                return Ok(Verdict::StepOver);
            }
        }
        let head = self.control.consumers.head.load(Acquire);
        let tail = self.control.tail.word.load(Relaxed);
        let index = if let State::Committed(index) = block.state { index } else { head };
        // Unsigned differences order the indices as the ring does, from `head` on.
        let is_listed = index.wrapping_sub(head) < tail.wrapping_sub(head)
            && self.entry(index)?.load(Relaxed) == block.at;
        if !is_listed {
            return Ok(Verdict::Reclaim);
        }
        let verdict = if *to_pass > 0 { Verdict::StepOver } else { Verdict::Stop };
        *to_pass = to_pass.saturating_sub(1);
        Ok(verdict)
    }

    #[inline]
    fn locked<T>(
        &self,
        lock: &Lock,
        timeout: Duration,
        section: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let taken = lock.take(self.holders, timeout.max(LOCK_TIME));
        ensure!(taken.is_some(), Timeout, "another process is stopped in the middle of a call");
        let outcome = section();
        lock.give_up();
        outcome
    }

    #[inline]
    fn heap(&self) -> Heap<'_> {
        Heap { lines: self.lines, rover: &self.control.rover.word }
    }

    #[inline]
    fn entry(&self, index: u32) -> Result<&AtomicU32> {
        self.list.get(index as usize).ok_or_else(corrupt)
    }

    #[inline]
    fn after(&self, index: u32) -> u32 {
        if index as usize + 1 == self.list.len() { 0 } else { index + 1 }
    }
}
