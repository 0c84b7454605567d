//! Threads that bring loaded ranges into the page cache before the caller touches them.
//!
//! The oldest load and the newest take turns, since the caller may be waiting for either: XNNPACK
//! loads all of a graph's weights and then reads them in order, while a model of many graphs uses
//! each load at once, and hardly touches the large table that it loaded first.
//!
//! Each block is read once, through a mapping that ends with the read, so the resident set does not
//! grow. A forked child has none of the threads, and so never touches what they share.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::BLOCK;
use super::file_part::FilePart;
use crate::log::log;
use crate::memory;
use crate::sys::fork::Generation;
use crate::sys::{file, file_map, thread};

/// They mostly wait for the disk, which is quickest with several requests at once.
const THREADS: u64 = 4;
/// The addresses that each takes, most of them for a heap that glibc's `malloc` sets aside.
const ADDRESSES_PER_THREAD: u64 = 68 << 20;
/// Past each load, this many times its size is read too, up to `MAX_AHEAD` bytes.
const AHEAD_FACTOR: u64 = 8;
const MAX_AHEAD: u64 = 32 << 20;

/// Threads that read ahead. Dropping this waits for them, so that the library may be unloaded next.
pub struct Threads {
    handles: Vec<JoinHandle<()>>,
    generation: Generation,
}

impl Threads {
    /// Starts as many as are of use for so many blocks. Prefetch is only a hint, so none is no error.
    pub fn start(blocks: u64, work: impl Fn() + Clone + Send + 'static) -> Self {
        let mut this = Self { handles: Vec::new(), generation: Generation::current() };
        for count in 1..=blocks.min(THREADS) {
            if !memory::can_spare_addresses(count * ADDRESSES_PER_THREAD) {
                log!("loader: no prefetch thread {count}, because of ulimit -v or mlockall");
                break;
            }
            match thread::spawn("mapmoor-fetch", Box::new(work.clone())) {
                Ok(thread) => this.handles.push(thread),
                Err(error) => {
                    log!("loader: cannot start prefetch thread {count}: {error}");
                    break;
                }
            }
        }
        this
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if !self.generation.is_current() {
            return mem::forget(mem::take(&mut self.handles));
        }
        self.handles.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Brings up to a block into the page cache, by a copy into `scratch` if there is no better way.
pub fn read_block(file: &File, block: Range<u64>, scratch: &mut Vec<u8>) {
    let size = (block.end - block.start) as usize;
    if file_map::read_in(file, block.start, size).is_err()
        && scratch.try_reserve_exact(size).is_ok()
    {
        // A file that cannot be read is reported to whoever uses it.
        let _ =
            file::read_at(file, (&mut scratch.spare_capacity_mut()[..size]).into(), block.start);
    }
}

pub struct Prefetcher {
    shared: Arc<Shared>,
    threads: Threads,
}

struct Shared {
    part: Arc<FilePart>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// Blocks, by their number in the file.
#[derive(Default)]
struct Queue {
    wanted: VecDeque<Range<u64>>,
    taken: BTreeSet<u64>,
    closed: bool,
}

impl Queue {
    fn take(&mut self) -> Option<u64> {
        let oldest = self.taken.len() % 2 == 0;
        loop {
            let load = if oldest { self.wanted.front_mut() } else { self.wanted.back_mut() }?;
            if let Some(block) = load.find(|&block| self.taken.insert(block)) {
                return Some(block);
            }
            if oldest {
                self.wanted.pop_front()
            } else {
                self.wanted.pop_back()
            };
        }
    }
}

impl Prefetcher {
    /// Gives `None` if no thread can start.
    pub fn start(part: &Arc<FilePart>) -> Option<Self> {
        let (queue, changed) = Default::default();
        let shared = Arc::new(Shared { part: Arc::clone(part), queue, changed });
        let theirs = Arc::clone(&shared);
        let threads = Threads::start(part.size().div_ceil(BLOCK), move || theirs.work());
        let this = Self { shared, threads };
        // Nearly every format begins with a header.
        let start = part.extent().start;
        this.want(&(start..start + 1));
        (!this.threads.handles.is_empty()).then_some(this)
    }

    /// Notes that `range` of the file has been loaded. This never waits for the disk.
    pub fn want(&self, range: &Range<u64>) {
        if !self.threads.generation.is_current() {
            return;
        }
        let ahead = (range.end - range.start).saturating_mul(AHEAD_FACTOR).clamp(BLOCK, MAX_AHEAD);
        let end = (range.end + ahead).min(self.shared.part.extent().end).div_ceil(BLOCK);
        let mut queue = self.shared.queue();
        let first = (range.start / BLOCK..end).find(|block| !queue.taken.contains(block));
        if let Some(first) = first.filter(|_| queue.wanted.try_reserve(1).is_ok()) {
            queue.wanted.push_back(first..end);
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        if self.threads.generation.is_current() {
            self.shared.queue().closed = true;
            self.shared.changed.notify_all();
        }
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let mut scratch = Vec::<u8>::new();
        while let Some(block) = memory::check_heap().ok().and_then(|()| self.next_block()) {
            let start = block * BLOCK;
            let end = self.part.extent().end.min(start + BLOCK);
            read_block(self.part.file(), start..end, &mut scratch);
        }
    }

    /// Waits for a block to read, or for the loader to close.
    fn next_block(&self) -> Option<u64> {
        let mut queue = self.queue();
        while !queue.closed {
            if let Some(block) = queue.take() {
                return Some(block);
            }
            queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}
