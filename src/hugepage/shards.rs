//! The process's heaps, their locks, and the cache of idle chunks.
//!
//! Threads are dealt out to shards, so that they seldom meet. A shard has a heap for each kind of
//! block in use. Pages are neither taken nor unmapped under a shard's lock.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

use super::CACHE_LIMIT;
use super::cached::CachedHeap;
use super::heap::{Block, Heap, NewBlock};
use super::layout::{Class, Layout};
use super::states::{self, HEAPS, States};
use super::threads::{self, Caches, SHARDS as COUNT, Thread, Which};
use crate::error::error;
use crate::pages::{self, DEFAULT_PAGE_SIZE, Policy};
use crate::sys::fork::{Generation, Lock};
use crate::sys::huge::Pages;
use crate::sys::process;
use crate::sys::thread::NoCancel;
use crate::{Error, ErrorKind, Result, memory};

/// From this size, rounding a block up to whole pages wastes little.
pub const LARGE: usize = 4 * DEFAULT_PAGE_SIZE;

/// What a block keeps for life, or until it shrinks.
#[derive(Clone, Copy, PartialEq)]
pub struct Family {
    pub policy: Policy,
    /// A block changes sides as it shrinks. It would otherwise fill a hole beside its old place,
    /// and keep that whole chunk from going back.
    side: bool,
}

impl Family {
    #[inline]
    pub fn new(policy: Policy) -> Self {
        Self { policy, side: false }
    }

    pub fn shrunk(self) -> Self {
        Self { side: !self.side && !self.has_precious_pages(), ..self }
    }

    /// Whether its pages are too large to take one for each shard and side.
    #[inline]
    fn has_precious_pages(&self) -> bool {
        self.policy.page_size > DEFAULT_PAGE_SIZE
    }

    /// The index of the shard that serves a thread whose own is given.
    #[inline]
    fn shard(&self, own: usize) -> usize {
        if self.has_precious_pages() { 0 } else { own }
    }

    /// The number of its heap in the first shard, if threads have caches of its heaps. The default
    /// policy has them, and so do the first few others that are `admitted`.
    #[inline(always)]
    fn first_heap(&self, is_admitted: bool) -> Option<usize> {
        static OTHERS: [AtomicU64; HEAPS / COUNT - 1] =
            [const { AtomicU64::new(0) }; HEAPS / COUNT - 1];
        if self.side {
            return None;
        } else if self.policy == Policy::DEFAULT {
            return Some(0);
        }
        let key = self.policy.key();
        let has_it = |other: &AtomicU64| {
            if is_admitted {
                let _ = other.compare_exchange(0, key, Relaxed, Relaxed);
            }
            other.load(Relaxed) == key
        };
        OTHERS.iter().position(has_it).map(|index| (index + 1) * COUNT)
    }
}

/// What blocks must agree on to share a heap.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    family: Family,
    /// Each large block has a chunk to itself, so that no small one keeps its pages from going back.
    is_large: bool,
}

struct Entry {
    kind: Kind,
    /// A forked child takes no new block from its parent's heaps: writing to an inherited reserved
    /// page needs a spare one, and is fatal without it.
    generation: Generation,
    cached: CachedHeap,
}

impl Entry {
    /// Runs `action`, and keeps `IDLE` right.
    #[inline]
    fn change<T>(&mut self, action: impl FnOnce(&mut CachedHeap) -> T) -> T {
        let before = self.cached.heap.idle();
        let outcome = action(&mut self.cached);
        if self.cached.heap.idle() != before {
            IDLE.fetch_add(self.cached.heap.idle().wrapping_sub(before), Relaxed);
        }
        outcome
    }
}

/// Aligned so that two locks never share a cache line.
#[repr(align(128))]
struct Shard(Lock<Vec<Entry>>);

static SHARDS: [Shard; COUNT] = [const { Shard(Lock::new(Vec::new())) }; COUNT];
/// The sum of every heap's idle bytes. It changes only under that heap's lock.
static IDLE: AtomicUsize = AtomicUsize::new(0);

/// Every shard, from the one with this index, or a multiple of `COUNT` more.
#[inline]
fn starting_at(first: usize) -> impl Iterator<Item = &'static Shard> {
    (first..first + COUNT).map(|index| &SHARDS[index % COUNT])
}

/// Every shard, starting with the calling thread's.
fn all() -> impl Iterator<Item = &'static Shard> {
    starting_at(Thread::own_shard())
}

/// Gives the address of a new block, if the calling thread's cache has one.
#[inline(always)]
pub fn alloc_cached(family: &Family, class: Class) -> Option<usize> {
    let which = match family.first_heap(false)? {
        0 => Which::Usual,
        first => Which::Numbered(first + family.shard(Thread::own_shard())),
    };
    threads::alloc(Thread::current()?, class, which)
}

/// Gives a new block, under a lock.
pub fn alloc(family: &Family, layout: Layout) -> Result<NewBlock> {
    let kind =
        Kind { family: *family, is_large: layout.size >= LARGE.max(family.policy.page_size) };
    let shard = family.shard(Thread::own_shard());
    match SHARDS[shard].alloc(&kind, layout)? {
        Some(block) => Ok(block),
        None => alloc_slowly(shard, &kind, layout),
    }
}

/// Takes a new chunk; or else room in any heap; or else a chunk in place of the cache.
#[cold]
fn alloc_slowly(shard: usize, kind: &Kind, layout: Layout) -> Result<NewBlock> {
    let _no_cancel = NoCancel::new();
    match grow(shard, kind, layout, false) {
        Err(error) if matches!(error.kind(), ErrorKind::NoMemory | ErrorKind::NoSpace) => {}
        outcome => return outcome,
    }
    change_all(CachedHeap::remove_caches);
    if let Some(block) = all().find_map(|other| other.alloc(kind, layout).ok()?) {
        return Ok(block);
    }
    trim();
    grow(shard, kind, layout, true)
}

#[inline]
fn entry_of<'a>(entries: &'a mut [Entry], kind: &Kind) -> Option<&'a mut Entry> {
    entries.iter_mut().find(|entry| entry.kind == *kind && entry.generation.is_current())
}

impl Shard {
    /// Gives a new block, if there is room.
    fn alloc(&'static self, kind: &Kind, layout: Layout) -> Result<Option<NewBlock>> {
        self.0.with(|entries| {
            let Some(entry) = entry_of(entries, kind) else { return Ok(None) };
            Ok(entry.change(|cached| cached.alloc(layout))?)
        })
    }
}

/// Gives a block in a new chunk, which is no larger than need be if `is_short`.
fn grow(shard: usize, kind: &Kind, layout: Layout, is_short: bool) -> Result<NewBlock> {
    memory::check_heap()?;
    release_cache_at_unload();
    let lock = &SHARDS[shard].0;
    let held_now = || lock.with(|it| entry_of(it, kind).map_or(0, |it| it.cached.heap.held()));
    let held = held_now();
    // Growing in proportion keeps chunks few, and the unused part small.
    let ample = if kind.is_large || is_short { 0 } else { (held / 16).min(CACHE_LIMIT / 2) };
    let policy = &kind.family.policy;
    let make_room = || evict(0, &|pages| pages.reserved_size() == Some(policy.page_size));
    let pages = pages::obtain(policy, layout.footprint(), ample, layout.alignment, make_room)?;
    let states = (!kind.is_large).then(|| States::new(pages.range())).transpose()?;
    memory::check_heap()?;

    // Threads that start together all find the heap full. One chunk will do for them.
    if held_now() > held {
        if let Some(block) = SHARDS[shard].alloc(kind, layout)? {
            return Ok(block);
        }
    }
    let generation = Generation::current();
    lock.with(|entries| {
        if entry_of(entries, kind).is_none() {
            let inherited = entries.iter_mut().filter(|entry| !entry.generation.is_current());
            inherited.for_each(|entry| entry.cached.give_up_number());
            let first = if kind.is_large { None } else { kind.family.first_heap(true) };
            let caches = first.map(|first| Caches::new(first + shard, generation));
            let cached = CachedHeap::new(Heap::new(kind.is_large), caches);
            entries.try_reserve(1)?;
            entries.push(Entry { kind: *kind, generation, cached });
        }
        let entry = entry_of(entries, kind).expect("it has just been added");
        entry.cached.remove_unused_caches();
        Ok(entry.change(|cached| cached.heap.grow(pages, states, layout))?)
    })
}

fn release_cache_at_unload() {
    extern "C" fn release() {
        for shard in &SHARDS {
            // Without waiting: a signal handler may have called `exit` under the lock.
            shard.0.try_with(|entries| {
                entries.iter_mut().for_each(|entry| entry.cached.remove_caches());
                while evict_one(entries, &|_| true).is_some() {}
                entries.shrink_to_fit();
            });
        }
    }
    static IS_ARRANGED: AtomicBool = AtomicBool::new(false);
    if !IS_ARRANGED.swap(true, Relaxed) {
        let _ = process::at_exit(release);
    }
}

/// Runs `action` on the live block at `address`, under its lock.
#[inline]
pub fn with_block<T>(
    address: usize,
    mut action: impl FnMut(&mut CachedHeap, Block, &Family) -> T,
) -> Result<T> {
    let likeliest = states::look_up(address).map_or_else(Thread::own_shard, |(heap, _)| heap);
    let outcome = starting_at(likeliest).find_map(|shard| {
        shard.0.with(|entries| {
            entries.iter_mut().find_map(|entry| {
                let (block, family) = (entry.cached.heap.find(address)?, entry.kind.family);
                Some(entry.change(|cached| action(cached, block, &family)))
            })
        })
    });
    outcome.ok_or_else(|| not_live(address))
}

fn not_live(address: usize) -> Error {
    error!(
        InvalidArgument,
        "{address:#x} is not the start of a live huge page block; it was freed already, or came \
         from another allocator"
    )
}

/// A chunk that has just lost its last anchor.
struct Newest {
    range: Range<usize>,
    is_in_doubt: bool,
    /// The cache has room for one page of any size.
    limit: usize,
}

/// Frees the block at `address` under its lock, and keeps the cache within its limit.
///
/// # Safety
/// If a live block starts there, it is the caller's, and is not used again.
pub unsafe fn free(address: usize) -> Result<()> {
    let newest = with_block(address, |cached, block, _| {
        let idle = cached.heap.idle();
        cached.free(&block).ok_or_else(|| not_live(address))?;
        let chunk = cached.heap.chunk(&block);
        Ok::<_, Error>((cached.heap.idle() > idle).then(|| Newest {
            range: chunk.pages.range(),
            is_in_doubt: chunk.busy > 0,
            limit: CACHE_LIMIT.max(chunk.pages.reserved_size().unwrap_or(0)),
        }))
    })??;
    if let Some(newest) = newest.filter(|it| IDLE.load(Relaxed) > it.limit) {
        shrink_cache(newest);
    }
    Ok(())
}

#[cold]
fn shrink_cache(Newest { range, is_in_doubt, limit }: Newest) {
    if is_in_doubt {
        // Its next anchor may last no longer, so it is better to make room for it as it is.
        evict_empty(limit, &|_| true);
    }
    if IDLE.load(Relaxed) > limit {
        change_all(CachedHeap::anchor_chunks);
    }
    // The newest is the likeliest to be wanted again, so the others go first, if it can stay at all.
    evict(limit, &|chunk| (chunk.range() == range) == (range.len() > limit));
    evict(limit, &|_| true);
}

/// Empties the threads' caches, and unmaps every chunk with no live block.
pub fn trim() {
    change_all(CachedHeap::remove_caches);
    evict(0, &|_| true);
}

fn change_all(action: impl Fn(&mut CachedHeap)) {
    for shard in &SHARDS {
        shard.0.with(|entries| entries.iter_mut().for_each(|entry| entry.change(&action)));
    }
}

/// Unmaps chunks with no live block that are `unwanted`, until `keep` bytes are idle. Tells whether
/// any went.
fn evict(keep: usize, unwanted: &dyn Fn(&Pages) -> bool) -> bool {
    let has_evicted = evict_empty(keep, unwanted);
    if IDLE.load(Relaxed) > keep {
        change_all(|cached| cached.resolve(unwanted));
    }
    evict_empty(keep, unwanted) || has_evicted
}

/// The same, but leaves those that are in doubt.
fn evict_empty(keep: usize, unwanted: &dyn Fn(&Pages) -> bool) -> bool {
    let mut has_evicted = false;
    for shard in all() {
        while IDLE.load(Relaxed) > keep {
            // The chunk is unmapped here, after the lock is given up.
            let Some(_chunk) = shard.0.with(|entries| evict_one(entries, unwanted)) else { break };
            has_evicted = true;
        }
    }
    has_evicted
}

fn evict_one(entries: &mut Vec<Entry>, unwanted: &dyn Fn(&Pages) -> bool) -> Option<Pages> {
    let pages = entries.iter_mut().find_map(|entry| entry.change(|it| it.evict(unwanted)))?;
    entries.retain(|entry| !entry.cached.is_empty());
    Some(pages)
}

/// The bytes in every chunk.
pub fn held() -> usize {
    let held = |entry: &Entry| entry.cached.heap.held();
    SHARDS.iter().map(|shard| shard.0.with(|entries| entries.iter().map(held).sum::<usize>())).sum()
}
