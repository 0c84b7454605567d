//! Each thread's caches of free slots, which serve most small blocks with no lock.
//!
//! # Who may touch a cache
//!
//! A cache belongs to one thread and one heap. Its thread uses it either under the heap's lock, or
//! in a *section*: a few instructions, with [`Thread::is_busy`] set, that take no lock. A section
//! follows a pointer from the directory only if its thread has a cache of that same heap.
//!
//! Another thread that holds the lock can take the cache away, or free a chunk's states. It clears
//! the pointer to them, has the system put a fence in every thread, and waits until it has seen
//! `is_busy` clear in each thread that has a cache. A section that set the flag before its fence is
//! waited for, and its Release pairs with the waiter's Acquire. One that set it later sees the
//! cleared pointer. So a section needs no fence of its own. On a system that has no such call there
//! are no caches; if it fails later, or a thread stays busy, nothing is taken away.
//!
//! # Two frees of one block
//!
//! A free turns a block's state from its class to 0, and only one may succeed. While a heap has one
//! cache, its thread does that with a load and a store. Before another thread changes a live
//! block's state, it sets [`Cache::is_shared`] and waits as above; from then on all use
//! compare-and-swap. States order nothing: a block passes between threads by the program's own
//! means, and a free slot by the heap's lock.
//!
//! # Forks, and threads that end
//!
//! The system wipes the table of threads in a child, so no section there finds a parent's cache,
//! and those can be emptied with no wait. Their threads may have stopped at any instruction. Stores
//! are so ordered, by Release, that this can lose a slot, but never leaves one both live and cached.
//!
//! Nothing runs when a thread ends, since that would keep a plug-in from being unloaded. A thread is
//! known by the address of its thread-local storage, and the next one to have that address goes on
//! with its caches; the C library orders that after the end of the last. Until then they are taken
//! away like any others.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize, compiler_fence};
use std::time::{Duration, Instant};

use super::layout::Class;
use super::stacks::{Cache, CacheBox};
use super::states::{self, HEAPS};
use crate::sys::fork::Generation;
use crate::sys::huge;

/// How many locks threads are dealt out to.
pub const SHARDS: usize = 8;
const ENTRIES: usize = 2048;
/// Some entries stay vacant, so that every search ends soon.
const MAX_THREADS: usize = ENTRIES / 4 * 3;
/// A signal handler may have interrupted a section, and be waiting for the lock in a fork.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A hash table that only grows. It is static, so that unloading has nothing to free.
#[repr(C)]
struct Table {
    /// Only whole pages can be wiped, and these keep the neighbours out of them.
    before: [AtomicU8; 64 << 10],
    threads: [Thread; ENTRIES],
    count: AtomicUsize,
    after: [AtomicU8; 64 << 10],
}

// SAFETY: it has only atomics, for which zeros are valid.
static TABLE: Table = unsafe { std::mem::zeroed() };

/// Whether the system has what caches need. The first call prepares the table for forks.
fn can_have_caches() -> bool {
    // Not a `OnceLock`, which a fork could catch half done.
    static ANSWER: AtomicU8 = AtomicU8::new(0);
    if ANSWER.load(Relaxed) == 0 {
        let start = ptr::from_ref(&TABLE).expose_provenance();
        // SAFETY: zeros are an empty table, in which the child's one thread has no entry yet.
        let wipe = || unsafe { huge::wipe_at_fork(start..start + size_of::<Table>()) };
        ANSWER.store(1 + u8::from(huge::can_fence_threads() && wipe().is_ok()), Relaxed);
    }
    ANSWER.load(Relaxed) == 2
}

/// What tells the calling thread from all others that live. It is not 0.
#[inline(always)]
fn own_id() -> usize {
    // In a shared library, the address of a thread-local variable costs a call.
    #[cfg(all(linux_kernel, target_arch = "x86_64", target_pointer_width = "64"))]
    // SAFETY: the ABI puts a thread's control block at `fs`, and starts it with its own address.
    unsafe {
        let id;
        std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, readonly, preserves_flags));
        id
    }
    #[cfg(not(all(linux_kernel, target_arch = "x86_64", target_pointer_width = "64")))]
    {
        thread_local!(static MARK: AtomicU8 = const { AtomicU8::new(0) });
        MARK.with(|mark| mark.as_ptr().addr())
    }
}

/// A thread that has used the allocator.
#[repr(C, align(512))]
pub struct Thread {
    /// 0 in a vacant entry.
    id: AtomicUsize,
    /// Which shard serves it.
    shard: AtomicU8,
    is_busy: AtomicBool,
    /// Repeats the entry below for the default policy's heap in its own shard, which saves a load.
    usual_cache: AtomicPtr<Cache>,
    /// By the heap's number. They change under that heap's lock.
    caches: [AtomicPtr<Cache>; HEAPS],
}

impl Thread {
    /// Where the search for a thread starts.
    #[inline(always)]
    fn first_index(id: usize) -> usize {
        ((id as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - ENTRIES.ilog2())) as usize
    }

    /// The entry of a thread, or else the vacant one where it belongs.
    #[inline]
    fn search(id: usize) -> Result<&'static Self, &'static Self> {
        let mut index = Self::first_index(id);
        loop {
            let thread = &TABLE.threads[index];
            match thread.id.load(Relaxed) {
                found if found == id => return Ok(thread),
                0 => return Err(thread),
                _ => index = (index + 1) % ENTRIES,
            }
        }
    }

    /// The calling thread, if it is found with no search, as nearly all are.
    #[inline(always)]
    pub fn at_once() -> Option<Caller> {
        let id = own_id();
        let thread = &TABLE.threads[Self::first_index(id)];
        (thread.id.load(Relaxed) == id).then_some(Caller(thread, PhantomData))
    }

    /// The calling thread, unless there have been too many.
    #[inline]
    pub fn current() -> Option<Caller> {
        Some(Caller(Self::search(own_id()).ok().or_else(Self::add)?, PhantomData))
    }

    #[cold]
    fn add() -> Option<&'static Self> {
        let one_more = |count| (count < MAX_THREADS).then_some(count + 1);
        let number = TABLE.count.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        loop {
            let vacant = Self::search(own_id()).err()?;
            if vacant.id.compare_exchange(0, own_id(), Relaxed, Relaxed).is_ok() {
                vacant.shard.store((number % SHARDS) as u8, Relaxed);
                return Some(vacant);
            }
        }
    }

    /// The shard that the calling thread is dealt out to.
    pub fn own_shard() -> usize {
        Self::current().map_or_else(|| own_id() % 251, |it| it.0.shard.load(Relaxed).into())
            % SHARDS
    }

    #[inline(always)]
    fn section<T>(&self, body: impl FnOnce() -> Option<T>) -> Option<T> {
        self.is_busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        let outcome = body();
        self.is_busy.store(false, Release);
        outcome
    }

    fn set_cache(&self, heap: usize, cache: *const Cache) {
        self.caches[heap].store(cache.cast_mut(), Relaxed);
        if heap == self.shard.load(Relaxed).into() {
            self.usual_cache.store(cache.cast_mut(), Relaxed);
        }
    }
}

/// The calling thread's entry, which cannot be sent to another.
#[derive(Clone, Copy)]
pub struct Caller(&'static Thread, PhantomData<*const ()>);

/// Which heap of the calling thread's is meant.
#[derive(Clone, Copy)]
pub enum Which {
    /// The one with the number of its shard: that of the default policy.
    Usual,
    Numbered(usize),
}

/// Gives a block from the calling thread's cache of a heap.
#[inline(always)]
pub fn alloc(Caller(thread, _): Caller, class: Class, which: Which) -> Option<usize> {
    let cache = match which {
        Which::Usual => &thread.usual_cache,
        Which::Numbered(heap) => &thread.caches[heap % HEAPS],
    };
    // SAFETY: whoever frees a cache clears the pointers to it, and then waits for the section.
    thread.section(|| unsafe { cache.load(Relaxed).as_ref() }?.pop(class))
}

/// Tells the compiler to keep a branch out of the common path.
#[cold]
#[inline]
fn seldom() {}

/// Frees a live small block into the calling thread's cache. Otherwise it changes nothing.
///
/// # Safety
/// If a live block starts at `address`, it is the caller's, and is not used after success.
#[inline(always)]
pub unsafe fn free(Caller(thread, _): Caller, address: usize) -> Option<()> {
    thread.section(|| {
        let (heap, states) = states::look_up(address)?;
        // SAFETY: as in `alloc`. Since the thread has a cache of the heap, whoever withdraws that
        // heap's states also waits for the section before freeing them.
        let (cache, states) = unsafe { (thread.caches[heap].load(Relaxed).as_ref()?, &*states) };
        let state = states.at(address)?;
        let class = state.load(Relaxed);
        // There is never room under a state that is 0, or an anchor's.
        let room = cache.room(class)?;
        if cache.is_shared.load(Relaxed) {
            seldom();
            state.compare_exchange(class, 0, Relaxed, Relaxed).ok()?;
        } else {
            state.store(0, Relaxed);
        }
        // SAFETY: the slot was a live block, so it is taken, and now it is nobody's.
        unsafe { room.fill(address, state) };
        Some(())
    })
}

/// A thread and its cache.
struct User {
    thread: &'static Thread,
    cache: CacheBox,
    /// Whether the thread has come for it since the last [`Caches::remove_unused`].
    is_recent: bool,
}

impl User {
    fn is_caller(&self) -> bool {
        self.thread.id.load(Relaxed) == own_id()
    }
}

/// All the caches of one heap. It is used under the heap's lock.
pub struct Caches {
    /// The heap's number, which no other heap of this process has while this one has caches.
    heap: usize,
    generation: Generation,
    users: Vec<User>,
}

impl Caches {
    /// For a heap of the calling process.
    pub fn new(heap: usize, generation: Generation) -> Self {
        assert!(heap < HEAPS);
        Self { heap, generation, users: Vec::new() }
    }

    pub fn heap(&self) -> usize {
        self.heap
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty()
    }

    /// The calling thread's cache, which is made if need be, unless it cannot have one.
    pub fn own(&mut self) -> Option<&Cache> {
        let Caller(thread, _) = Thread::current().filter(|_| self.generation.is_current())?;
        let known = self.users.iter().position(|user| ptr::eq(user.thread, thread));
        let index = known.or_else(|| {
            (can_have_caches() && self.users.try_reserve(1).is_ok()).then_some(())?;
            self.share();
            self.users.push(User { thread, cache: CacheBox::new()?, is_recent: true });
            Some(self.users.len() - 1)
        })?;
        let is_shared = self.users.len() > 1;
        let user = &mut self.users[index];
        user.is_recent = true;
        user.cache.is_shared.store(is_shared, Relaxed);
        thread.set_cache(self.heap, &*user.cache);
        Some(&user.cache)
    }

    /// Makes it safe for the calling thread to change the states of live blocks atomically.
    pub fn share(&self) {
        if let [only] = &self.users[..] {
            if !only.is_caller() && !only.cache.is_shared.swap(true, Relaxed) {
                // A failure costs no more than an anchor, or the notice of a simultaneous free.
                self.await_sections();
            }
        }
    }

    /// Waits for the sections that are under way. Tells whether they have surely ended.
    pub fn await_sections(&self) -> bool {
        if !self.generation.is_current() {
            return true;
        }
        if !self.users.iter().all(User::is_caller) && huge::fence_threads().is_err() {
            return false;
        }
        let start = Instant::now();
        self.users.iter().all(|user| {
            while user.thread.is_busy.load(Acquire) {
                // The caller is busy only if a signal handler has called `exit`.
                if user.is_caller() || start.elapsed() > LONGEST_WAIT {
                    return false;
                }
                std::thread::yield_now();
            }
            true
        })
    }

    /// Takes every cache away, and gives each of their slots to `give`.
    pub fn remove_all(&mut self, give: impl FnMut(usize)) {
        self.users.iter_mut().for_each(|user| user.is_recent = false);
        self.remove_unused(give);
    }

    /// The same for the threads that have not come for theirs since the last call.
    pub fn remove_unused(&mut self, mut give: impl FnMut(usize)) {
        let mut is_any_unused = false;
        for user in self.users.iter().filter(|user| !user.is_recent) {
            user.thread.set_cache(self.heap, ptr::null());
            is_any_unused = true;
        }
        let can_remove = is_any_unused && self.await_sections();
        self.users.retain_mut(|user| {
            let goes = !std::mem::take(&mut user.is_recent) && can_remove;
            if goes {
                Class::all().for_each(|class| user.cache.drain(class, 0, &mut give));
            }
            !goes
        });
    }
}

impl Drop for Caches {
    fn drop(&mut self) {
        self.remove_all(|_| {});
        self.users.drain(..).for_each(std::mem::forget);
    }
}
