//! One thread's cache of one heap: a stack of free slots for each class.
//!
//! One thread at a time uses it; `threads.rs` says which. The heap counts its slots as taken.

use std::alloc::{self, Layout};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize, Ordering::*};

use super::layout::{CLASSES, Class};

/// The most slots in a stack.
pub const DEPTH: usize = 128;

/// How many slots the stack of a class can hold.
pub fn limit(class: Class) -> usize {
    ((256 << 10) / class.size()).clamp(8, DEPTH)
}

struct Slot {
    address: AtomicUsize,
    /// Null in the entry below each stack.
    state: AtomicPtr<AtomicU8>,
}

#[repr(C)]
pub struct Cache {
    /// Whether other threads free blocks of its heap too.
    pub is_shared: AtomicBool,
    /// The newest entry of each stack, or the one below it. Each is from `bottoms` to `ends`. Any
    /// byte is an index, which saves a test: for one that is no class's number, both are null.
    tops: [AtomicPtr<Slot>; 256],
    ends: [*mut Slot; 256],
    bottoms: [*mut Slot; CLASSES],
}

/// The place for the next slot of a stack, until that stack changes.
pub struct Room<'a> {
    top: &'a AtomicPtr<Slot>,
    next: *mut Slot,
}

impl Room<'_> {
    /// # Safety
    /// The cache's heap counts the slot as taken, which keeps its `state` in memory. It is neither
    /// live nor in a cache.
    #[inline(always)]
    pub unsafe fn fill(self, address: usize, state: *const AtomicU8) {
        // SAFETY: the entry is within its stack.
        let slot = unsafe { &*self.next };
        slot.address.store(address, Relaxed);
        slot.state.store(state.cast_mut(), Relaxed);
        self.top.store(self.next, Release);
    }
}

impl Cache {
    /// Room in the stack of the class with this number, if there is such a class.
    #[inline(always)]
    pub fn room(&self, class: u8) -> Option<Room<'_>> {
        let top = &self.tops[class as usize];
        let newest = top.load(Relaxed);
        (newest != self.ends[class as usize]).then(|| Room { top, next: newest.wrapping_add(1) })
    }

    /// Makes a live block of the newest slot.
    #[inline(always)]
    pub fn pop(&self, class: Class) -> Option<usize> {
        let newest = self.tops[class.index()].load(Relaxed);
        // SAFETY: a top points to an entry, and whoever filled that has vouched for its state.
        let (slot, state) = unsafe { (&*newest, (*newest).state.load(Relaxed).as_ref()?) };
        let address = slot.address.load(Relaxed);
        self.tops[class.index()].store(newest.wrapping_sub(1), Relaxed);
        state.store(class.number(), Release);
        Some(address)
    }

    pub fn count(&self, class: Class) -> usize {
        let bytes =
            self.tops[class.index()].load(Relaxed).addr() - self.bottoms[class.index()].addr();
        bytes / size_of::<Slot>()
    }

    /// Gives up all but the newest `keep` slots of a class.
    #[inline]
    pub fn drain(&self, class: Class, keep: usize, mut give: impl FnMut(usize)) {
        let bottom = self.bottoms[class.index()];
        // SAFETY: these are the entries up to the top.
        let slots = unsafe { &*ptr::slice_from_raw_parts(bottom.add(1), self.count(class)) };
        let (old, kept) = slots.split_at(slots.len().saturating_sub(keep));
        old.iter().for_each(|slot| give(slot.address.load(Relaxed)));
        for (to, from) in slots.iter().zip(kept) {
            to.address.store(from.address.load(Relaxed), Relaxed);
            to.state.store(from.state.load(Relaxed), Relaxed);
        }
        self.tops[class.index()].store(bottom.wrapping_add(kept.len()), Relaxed);
    }
}

/// Owns a cache and, behind it, its entries. A `Box` would claim that nothing else points to them.
pub struct CacheBox(NonNull<Cache>);

// SAFETY: a cache has only atomics, and constant pointers to its own entries.
unsafe impl Send for CacheBox {}

impl CacheBox {
    fn layout() -> Layout {
        let entries: usize = Class::all().map(|class| 1 + limit(class)).sum();
        let size = size_of::<Cache>() + entries * size_of::<Slot>();
        Layout::from_size_align(size, align_of::<Cache>()).expect("it is small")
    }

    /// `None` if there is no memory.
    pub fn new() -> Option<Self> {
        // SAFETY: zeros are valid throughout, the entries fit the layout and are aligned as the
        // cache is, and nothing else points to it yet.
        unsafe {
            let mut cache = NonNull::new(alloc::alloc_zeroed(Self::layout()))?.cast::<Cache>();
            let mut bottom = cache.add(1).cast::<Slot>().as_ptr();
            for class in Class::all() {
                let (it, end) = (cache.as_mut(), bottom.add(limit(class)));
                it.tops[class.index()] = AtomicPtr::new(bottom);
                (it.bottoms[class.index()], it.ends[class.index()]) = (bottom, end);
                bottom = end.add(1);
            }
            Some(Self(cache))
        }
    }
}

impl Deref for CacheBox {
    type Target = Cache;

    fn deref(&self) -> &Cache {
        // SAFETY: it lasts until this is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for CacheBox {
    fn drop(&mut self) {
        // SAFETY: it came from this allocator and layout.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), Self::layout()) };
    }
}
