//! Threads that bring loaded ranges into the page cache before the caller touches them.
//!
//! The oldest load and the newest take turns, since the caller may be waiting for either: XNNPACK
//! loads all of a graph's weights and then reads them in order, while a model of many graphs uses
//! each load at once, and hardly touches the large table that it loaded first.
//!
//! Each block is read once, through a mapping that ends with the read, so the resident set does not
//! grow. A forked child has none of the threads, and so never touches what they share.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::BLOCK;
use super::source::Source;
use crate::Result;
use crate::error::Context;
use crate::sys::fork::Origin;
use crate::sys::{background, file_map};

/// They mostly wait for the disk, which is quickest with several requests at once.
const THREADS: u64 = 4;
/// Past each load, this many times its size is read too, up to `MAX_AHEAD` bytes.
const AHEAD_FACTOR: u64 = 8;
const MAX_AHEAD: u64 = 32 << 20;

pub struct Prefetcher {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    origin: Origin,
}

struct Shared {
    source: Arc<Source>,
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
    pub fn start(source: &Arc<Source>) -> Result<Self> {
        let (queue, changed) = Default::default();
        let shared = Arc::new(Shared { source: Arc::clone(source), queue, changed });
        let mut this = Self { shared, threads: Vec::new(), origin: Origin::here() };
        let start = source.extent().start;
        this.want(&(start..start + 1));
        for _ in 0..source.size().div_ceil(BLOCK).min(THREADS) {
            let shared = Arc::clone(&this.shared);
            let thread = background::spawn("mapmoor-fetch", move || shared.work());
            this.threads.push(thread.context(|| "cannot start a thread to prefetch with")?);
        }
        Ok(this)
    }

    /// Notes that `range` of the file has been loaded. This never waits for the disk.
    pub fn want(&self, range: &Range<u64>) {
        if !self.origin.is_here() {
            return;
        }
        let ahead = (range.end - range.start).saturating_mul(AHEAD_FACTOR).clamp(BLOCK, MAX_AHEAD);
        let end = (range.end + ahead).min(self.shared.source.extent().end).div_ceil(BLOCK);
        let mut queue = self.shared.queue();
        if let Some(first) = (range.start / BLOCK..end).find(|block| !queue.taken.contains(block)) {
            queue.wanted.push_back(first..end);
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        if !self.origin.is_here() {
            return mem::forget(mem::take(&mut self.threads));
        }
        self.shared.queue().closed = true;
        self.shared.changed.notify_all();
        // Waited for, so that the library may be unloaded next.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let mut scratch = Vec::new();
        while let Some(block) = self.next_block() {
            let start = block * BLOCK;
            let size = (self.source.extent().end - start).min(BLOCK) as usize;
            if file_map::read_in(self.source.file(), start, size).is_err() {
                scratch.resize(size, 0);
                // A file that cannot be read is reported to whoever uses it.
                let _ = self.source.read(start, &mut scratch);
            }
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
