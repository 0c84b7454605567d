//! A heap with its threads' caches: what happens under the lock when a cache is empty or full.

use std::collections::TryReserveError;
use std::{mem, ptr};

use super::heap::{Block, Heap, NewBlock};
use super::layout::{Class, Layout};
use super::stacks::{DEPTH, limit};
use super::threads::Caches;
use crate::sys::huge::Pages;

pub struct CachedHeap {
    pub heap: Heap,
    /// `None` if all its blocks go through the lock.
    caches: Option<Caches>,
}

impl CachedHeap {
    pub fn new(heap: Heap, caches: Option<Caches>) -> Self {
        Self { heap, caches }
    }

    /// Whether it has neither a chunk nor a cache.
    pub fn is_empty(&self) -> bool {
        self.heap.held() == 0 && self.caches.as_ref().is_none_or(Caches::is_empty)
    }

    /// Gives a new block, if there is room, and fills the calling thread's cache with more.
    pub fn alloc(&mut self, layout: Layout) -> Result<Option<NewBlock>, TryReserveError> {
        let block = self.heap.alloc(layout)?;
        if let (Some(_), Some(class)) = (&block, layout.class()) {
            self.refill(class);
        }
        Ok(block)
    }

    fn refill(&mut self, class: Class) {
        let Some(cache) = self.caches.as_mut().and_then(Caches::own) else { return };
        let (mut slots, mut count) = ([(0, ptr::null()); DEPTH / 2], 0);
        let wanted = (limit(class) / 2).saturating_sub(cache.count(class));
        self.heap.take_slots(class, wanted, |address, state| {
            slots[count] = (address, ptr::from_ref(state));
            count += 1;
        });
        // Backwards, so that blocks are handed out in the order of their addresses.
        for &(address, state) in slots[..count].iter().rev() {
            // SAFETY: the slot has just been taken.
            unsafe {
                cache.room(class.number()).expect("it is not half full").fill(address, state)
            };
        }
    }

    /// Frees a block, unless another thread has just done so.
    pub fn free(&mut self, block: &Block) -> Option<()> {
        let Some(class) = block.class else {
            self.heap.free_span(block);
            return Some(());
        };
        self.caches.iter().for_each(Caches::share);
        self.heap.end_life(block)?;
        let own = self.caches.as_mut().and_then(|caches| Some((caches.heap(), caches.own()?)));
        let Some((number, cache)) = own else {
            self.heap.give_back(block.address);
            return Some(());
        };
        if cache.room(class.number()).is_none() {
            cache.drain(class, limit(class) / 2, |slot| self.heap.give_back(slot));
        }
        let states = self.heap.states(block);
        states.publish(block.address, number);
        // SAFETY: the slot is still taken, and this call has ended its life.
        unsafe { cache.room(class.number())?.fill(block.address, states.at(block.address)?) };
        Some(())
    }

    /// Makes the count of idle bytes leave out the chunks that have a live block.
    pub fn anchor_chunks(&mut self) {
        if self.heap.is_any_in_doubt(|_| true) {
            self.caches.iter().for_each(Caches::share);
            self.heap.anchor_chunks();
        }
    }

    /// Leaves no `unwanted` chunk in doubt: each is then either anchored or empty.
    pub fn resolve(&mut self, unwanted: impl Fn(&Pages) -> bool + Copy) {
        if self.heap.is_any_in_doubt(unwanted) {
            self.anchor_chunks();
        }
        if self.heap.is_any_in_doubt(unwanted) {
            self.remove_caches();
            self.anchor_chunks();
        }
    }

    /// Takes back the slots of threads that have ended, or been quiet since the last call.
    pub fn remove_unused_caches(&mut self) {
        if let Some(caches) = &mut self.caches {
            caches.remove_unused(|slot| self.heap.give_back(slot));
        }
    }

    pub fn remove_caches(&mut self) {
        if let Some(caches) = &mut self.caches {
            caches.remove_all(|slot| self.heap.give_back(slot));
        }
    }

    /// In a forked child: ends the caches for good, so that a new heap can have this one's number.
    pub fn give_up_number(&mut self) {
        self.remove_caches();
        if let Some(caches) = self.caches.take() {
            self.heap.all_states().for_each(|states| states.withdraw(caches.heap()));
        }
    }

    /// Gives up the oldest empty chunk that is `unwanted`.
    pub fn evict(&mut self, unwanted: impl Fn(&Pages) -> bool) -> Option<Pages> {
        let chunk = self.heap.evict(unwanted)?;
        if let (Some(states), Some(caches)) = (chunk.states, &self.caches) {
            states.withdraw(caches.heap());
            // A free of a wrong address may be looking at them.
            if !caches.await_sections() {
                mem::forget(states);
            }
        }
        if self.heap.held() == 0 {
            self.remove_caches();
        }
        Some(chunk.pages)
    }
}
