//! The process's heaps, their locks, and the cache of idle chunks.
//!
//! Threads are dealt out to shards, so that they seldom meet. A shard has a heap for each kind of
//! block in use. No slow system call is made under a shard's lock.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

use super::CACHE_LIMIT;
use super::heap::{Block, Heap, Layout};
use crate::error::error;
use crate::pages::{self, DEFAULT_PAGE_SIZE, Policy};
use crate::sys::fork::{Generation, Lock};
use crate::sys::huge::Pages;
use crate::sys::process;
use crate::sys::thread::NoCancel;
use crate::{ErrorKind, Result, memory};

const COUNT: usize = 8;
/// From this size, rounding a block up to whole pages wastes little.
const LARGE: usize = 4 * DEFAULT_PAGE_SIZE;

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
    heap: Heap,
}

/// Aligned so that two locks never share a cache line.
#[repr(align(128))]
struct Shard(Lock<Vec<Entry>>);

static SHARDS: [Shard; COUNT] = [const { Shard(Lock::new(Vec::new())) }; COUNT];
/// The sum of every heap's idle bytes. It changes only under that heap's lock.
static IDLE: AtomicUsize = AtomicUsize::new(0);

/// The index of the calling thread's shard.
#[inline]
fn home() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static HOME: Cell<Option<usize>> = const { Cell::new(None) };
    }
    HOME.get().unwrap_or_else(|| {
        let home = THREADS.fetch_add(1, Relaxed) % COUNT;
        HOME.set(Some(home));
        home
    })
}

/// Every shard, starting with the calling thread's.
#[inline]
fn all() -> impl Iterator<Item = &'static Shard> {
    let home = home();
    (home..home + COUNT).map(|index| &SHARDS[index % COUNT])
}

/// Gives the address of a new block.
#[inline]
pub fn alloc(family: &Family, layout: Layout) -> Result<usize> {
    let kind =
        Kind { family: *family, is_large: layout.size >= LARGE.max(family.policy.page_size) };
    let shard = &SHARDS[if family.has_precious_pages() { 0 } else { home() }];
    match shard.alloc(&kind, layout)? {
        Some(address) => Ok(address),
        None => alloc_slowly(shard, &kind, layout),
    }
}

/// Takes a new chunk; or else room in another thread's heap; or else a chunk in place of the cache.
#[cold]
fn alloc_slowly(shard: &'static Shard, kind: &Kind, layout: Layout) -> Result<usize> {
    let _no_cancel = NoCancel::new();
    match shard.grow(kind, layout, false) {
        Err(error) if matches!(error.kind(), ErrorKind::NoMemory | ErrorKind::NoSpace) => {}
        outcome => return outcome,
    }
    if let Some(address) = all().find_map(|other| other.alloc(kind, layout).ok()?) {
        return Ok(address);
    }
    trim();
    shard.grow(kind, layout, true)
}

#[inline]
fn heap_of<'a>(entries: &'a mut [Entry], kind: &Kind) -> Option<&'a mut Heap> {
    let is_it = |entry: &&mut Entry| entry.kind == *kind && entry.generation.is_current();
    entries.iter_mut().find(is_it).map(|entry| &mut entry.heap)
}

impl Shard {
    /// Gives the address of a new block, if there is room.
    #[inline(always)]
    fn alloc(&'static self, kind: &Kind, layout: Layout) -> Result<Option<usize>> {
        self.0.with(|entries| {
            let Some(heap) = heap_of(entries, kind) else { return Ok(None) };
            let idle = heap.idle();
            let address = heap.alloc(layout)?;
            if heap.idle() < idle {
                IDLE.fetch_sub(idle - heap.idle(), Relaxed);
            }
            Ok(address)
        })
    }

    /// Gives the address of a block in a new chunk, which is no larger than need be if `is_short`.
    fn grow(&'static self, kind: &Kind, layout: Layout, is_short: bool) -> Result<usize> {
        memory::check_heap()?;
        release_cache_at_unload();
        let held = self.0.with(|entries| heap_of(entries, kind).map_or(0, |heap| heap.held()));
        // Growing in proportion keeps chunks few, and the unused part small.
        let ample = if kind.is_large || is_short { 0 } else { (held / 16).min(CACHE_LIMIT / 2) };
        let policy = &kind.family.policy;
        let make_room = || evict(0, &|pages| pages.reserved_size() == Some(policy.page_size));
        let pages = pages::obtain(policy, layout.footprint(), ample, layout.alignment, make_room)?;

        let generation = Generation::current();
        self.0.with(|entries| {
            if heap_of(entries, kind).is_none() {
                entries.push(Entry { kind: *kind, generation, heap: Heap::new(kind.is_large) });
            }
            Ok(heap_of(entries, kind).expect("it has just been added").grow(pages, layout)?)
        })
    }
}

fn release_cache_at_unload() {
    extern "C" fn release() {
        for shard in &SHARDS {
            // Without waiting: a signal handler may have called `exit` under the lock.
            shard.0.try_with(|entries| {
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
    mut action: impl FnMut(&mut Heap, Block, &Family) -> T,
) -> Result<T> {
    for shard in all() {
        let outcome = shard.0.with(|entries| {
            entries.iter_mut().find_map(|entry| {
                let block = entry.heap.find(address)?;
                Some(action(&mut entry.heap, block, &entry.kind.family))
            })
        });
        if let Some(outcome) = outcome {
            return Ok(outcome);
        }
    }
    Err(error!(
        InvalidArgument,
        "{address:#x} is not the start of a live huge page block; it was freed already, or came \
         from another allocator"
    ))
}

/// Frees the block at `address`, and keeps the cache within its limit.
///
/// # Safety
/// If a live block starts there, it is the caller's, and is not used again.
#[inline]
pub unsafe fn free(address: usize) -> Result<()> {
    let overflow = with_block(address, |heap, block, _| {
        let chunk = heap.free(block)?;
        // The cache has room for one page of any size.
        let limit = CACHE_LIMIT.max(chunk.reserved_size().unwrap_or(0));
        let len = chunk.range().len();
        (IDLE.fetch_add(len, Relaxed) + len > limit).then(|| (chunk.range(), limit))
    })?;
    if let Some((newest, limit)) = overflow {
        if newest.len() > limit {
            evict(limit, &|chunk| chunk.range() == newest);
        } else {
            // The newest is the likeliest to be wanted again, so the others go first.
            evict(limit, &|chunk| chunk.range() != newest);
        }
        evict(limit, &|_| true);
    }
    Ok(())
}

/// Unmaps every idle chunk.
pub fn trim() {
    evict(0, &|_| true);
}

/// Unmaps idle chunks that are `unwanted`, until `keep` bytes are idle. Tells whether any went.
fn evict(keep: usize, unwanted: &dyn Fn(&Pages) -> bool) -> bool {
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
    let pages = entries.iter_mut().find_map(|entry| entry.heap.evict(unwanted))?;
    IDLE.fetch_sub(pages.range().len(), Relaxed);
    entries.retain(|entry| entry.heap.held() > 0);
    Some(pages)
}

/// The bytes in every chunk.
pub fn held() -> usize {
    let held = |entries: &mut Vec<Entry>| entries.iter().map(|it| it.heap.held()).sum::<usize>();
    all().map(|shard| shard.0.with(held)).sum()
}
