//! The process's heaps, their locks, and the cache of idle segments.
//!
//! Threads are dealt out to shards, so that they seldom meet. A shard has a heap for each policy in
//! use. No thread holds two locks, or makes a slow system call under one. A fork takes them all.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::heap::{self, Block, Heap};
use super::source::{self, Policy};
use super::{CACHE_LIMIT, DEFAULT_PAGE_SIZE};
use crate::Result;
use crate::error::error;
use crate::sys::fork::Origin;
use crate::sys::hooks;
use crate::sys::huge::Pages;

const COUNT: usize = 8;

struct Entry {
    policy: Policy,
    /// A forked child takes no new block from its parent's heaps: writing to an inherited reserved
    /// page needs a spare one, and is fatal without it.
    origin: Origin,
    heap: Heap,
}

/// Aligned so that two locks never share a cache line.
#[repr(align(128))]
struct Shard(Mutex<Vec<Entry>>);
type Locked = MutexGuard<'static, Vec<Entry>>;

static SHARDS: [Shard; COUNT] = [const { Shard(Mutex::new(Vec::new())) }; COUNT];
/// The sum of every heap's idle bytes. It changes only under that heap's lock.
static IDLE: AtomicUsize = AtomicUsize::new(0);

// Neither has a destructor, which would keep the library from being unloaded.
thread_local! {
    static HOME: Cell<Option<u8>> = const { Cell::new(None) };
    static FORKING: Cell<Option<ManuallyDrop<[Locked; COUNT]>>> = const { Cell::new(None) };
}

#[inline]
fn lock(shard: usize) -> Locked {
    SHARDS[shard % COUNT].0.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The calling thread's shard. Whatever locks a shard calls this first.
#[inline]
fn home() -> usize {
    HOME.get().map_or_else(move_in, usize::from)
}

#[cold]
fn move_in() -> usize {
    extern "C" fn before_fork() {
        FORKING.set(FORKING.take().or_else(|| Some(ManuallyDrop::new(std::array::from_fn(lock)))));
    }
    extern "C" fn after_fork() {
        drop(FORKING.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn unloading() {
        // Never waits: a signal handler may have called `exit` under the lock.
        for mut entries in SHARDS.iter().filter_map(|shard| shard.0.try_lock().ok()) {
            while evict_one(&mut entries, &|_| true).is_some() {}
            entries.shrink_to_fit();
        }
    }
    static HOOKED: AtomicBool = AtomicBool::new(false);
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    // Racing threads may each register: the hooks bear that, and no thread waits for another.
    if !HOOKED.load(Acquire) {
        hooks::around_fork(before_fork, after_fork);
        hooks::at_unload(unloading);
        HOOKED.store(true, Release);
    }
    let shard = THREADS.fetch_add(1, Relaxed) % COUNT;
    HOME.set(Some(shard as u8));
    shard
}

#[inline]
fn position(entries: &[Entry], policy: &Policy) -> Option<usize> {
    entries.iter().position(|entry| entry.policy == *policy && entry.origin.is_here())
}

#[inline]
fn alloc_in(shard: usize, policy: &Policy, size: usize, alignment: usize) -> Option<usize> {
    let mut entries = lock(shard);
    let index = position(&entries, policy)?;
    let heap = &mut entries[index].heap;
    let idle = heap.idle();
    let address =
        if policy.large { heap.alloc_whole(size, alignment) } else { heap.alloc(size, alignment) };
    if heap.idle() < idle {
        IDLE.fetch_sub(idle - heap.idle(), Relaxed);
    }
    address
}

/// Gives the address of a new block.
#[inline]
pub fn alloc(policy: &Policy, size: usize, alignment: usize) -> Result<usize> {
    // Larger pages are too precious to take one for each shard.
    let shard = home() * usize::from(policy.page_size <= DEFAULT_PAGE_SIZE);
    alloc_in(shard, policy, size, alignment).map(Ok).unwrap_or_else(|| {
        let elsewhere = || (0..COUNT).find_map(|other| alloc_in(other, policy, size, alignment));
        grow(shard, policy, size, alignment).or_else(|error| elsewhere().ok_or(error))
    })
}

#[cold]
fn grow(shard: usize, policy: &Policy, size: usize, alignment: usize) -> Result<usize> {
    let held = |entries: Locked| position(&entries, policy).map(|at| entries[at].heap.held());
    // Growing in proportion keeps segments few, and the unused part small.
    let share = held(lock(shard)).filter(|_| !policy.large).unwrap_or(0) / 16;
    let ample = share.min(CACHE_LIMIT / 2);
    let make_room = || evict(0, &|pages| pages.reserved_size() == Some(policy.page_size));
    let pages =
        source::obtain(policy, heap::footprint(size, alignment), ample, alignment, make_room)?;
    let size = if policy.large { pages.range().len() } else { size };

    let origin = Origin::here();
    let mut entries = lock(shard);
    let index = position(&entries, policy).unwrap_or_else(|| {
        entries.push(Entry { policy: *policy, origin, heap: Heap::new() });
        entries.len() - 1
    });
    Ok(entries[index].heap.grow(pages, size, alignment))
}

/// Runs `action` on the live block at `address`, under its lock.
#[inline]
pub fn with_block<T>(
    address: usize,
    action: impl FnOnce(&mut Heap, Block, &Policy) -> T,
) -> Result<T> {
    let home = home();
    for shard in home..home + COUNT {
        for entry in lock(shard).iter_mut() {
            if let Some(block) = entry.heap.find(address) {
                return Ok(action(&mut entry.heap, block, &entry.policy));
            }
        }
    }
    Err(error!(
        InvalidArgument,
        "{address:#x} is not the start of a live huge page block; it was freed already, or came \
         from another allocator"
    ))
}

/// Frees the block at `address`, and keeps the cache within its limit.
#[inline]
pub fn free(address: usize) -> Result<()> {
    let excess = with_block(address, |heap, block, _| {
        let pages = heap.free(block)?;
        let (range, limit) = (pages.range(), cache_limit(pages));
        (IDLE.fetch_add(range.len(), Relaxed) + range.len() > limit).then_some((range, limit))
    })?;
    if let Some((newest, limit)) = excess {
        // The newest is the likeliest to be wanted again, so it goes last, if it can stay at all.
        let can_stay = newest.len() <= limit;
        evict(limit, &|pages| (pages.range() == newest) != can_stay);
        evict(limit, &|_| true);
    }
    Ok(())
}

/// The cache has room for one page of any size.
fn cache_limit(pages: &Pages) -> usize {
    pages.reserved_size().unwrap_or(0).max(CACHE_LIMIT)
}

/// Unmaps idle segments that are `unwanted`, until `keep` bytes are idle. Tells whether any went.
pub fn evict(keep: usize, unwanted: &dyn Fn(&Pages) -> bool) -> bool {
    let (home, mut evicted) = (home(), false);
    for shard in home..home + COUNT {
        while IDLE.load(Relaxed) > keep {
            let Some(pages) = evict_one(&mut lock(shard), unwanted) else { break };
            drop(pages);
            evicted = true;
        }
    }
    evicted
}

fn evict_one(entries: &mut Vec<Entry>, unwanted: &dyn Fn(&Pages) -> bool) -> Option<Pages> {
    let pages = entries.iter_mut().find_map(|entry| entry.heap.evict(unwanted))?;
    IDLE.fetch_sub(pages.range().len(), Relaxed);
    entries.retain(|entry| entry.heap.held() > 0);
    Some(pages)
}

/// The bytes in every segment.
pub fn held() -> usize {
    let (home, held) = (home(), |entry: &Entry| entry.heap.held());
    (home..home + COUNT).map(|shard| lock(shard).iter().map(held).sum::<usize>()).sum()
}
