//! The memory behind buffers: a mapping that many share, or one buffer's copy.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{Mmap, MmapMut};

use super::BLOCK;
use super::file_part::FilePart;
use super::fork_safe::ForkSafe;
use super::lock_counts::LockCounts;
use crate::error::{Context, error};
use crate::sys::{self, file_map};
use crate::units::Bytes;
use crate::{ErrorKind, Result, memory, range};

/// From this size on, a free is worth a system call of its own.
const LARGE: usize = 64 << 10;

/// Ranges here count from the view's first byte.
pub struct View {
    memory: Memory,
    locks: ForkSafe<LockCounts>,
    /// The bytes that the latest small frees have covered, each near the last. It only guides
    /// advice to the system, so threads may race on it.
    streak_start: AtomicUsize,
    streak_end: AtomicUsize,
}

enum Memory {
    /// With its part's count of `KeepPages`.
    File(Mmap, Arc<AtomicUsize>),
    /// A copy with pages of its own, which can be locked, and go back to the system when freed.
    Pages(MmapMut),
    Heap(Vec<u8>),
}

impl View {
    fn new(memory: Memory) -> Arc<Self> {
        let (locks, streak_start, streak_end) = Default::default();
        Arc::new(Self { memory, locks, streak_start, streak_end })
    }

    /// Maps `range` of the file, which starts on a page.
    pub(super) fn map(part: &FilePart, range: &Range<u64>) -> Result<Arc<Self>> {
        Ok(Self::new(Memory::File(part.map(range)?, Arc::clone(&part.keepers))))
    }

    /// Copies `range` of the file to `phase` bytes past a multiple of `alignment`, and says where
    /// in the view that is.
    pub(super) fn copy(
        part: &FilePart,
        range: &Range<u64>,
        alignment: usize,
        phase: usize,
        lockable: bool,
    ) -> Result<(Arc<Self>, Range<usize>)> {
        /// Vector kernels, such as XNNPACK's, read a little past the end of their data.
        const SLACK: usize = 128;
        let size = range::addressable(range.end - range.start)?;
        let room = size + 2 * alignment + SLACK;
        let fill = |memory: &mut [u8]| {
            let start = memory.as_ptr().align_offset(alignment) + phase;
            part.read(range.start, (&mut memory[start..][..size]).into())
                .map(|()| start..start + size)
        };
        memory::check_heap()?;
        if size < LARGE && !lockable {
            let mut heap = Vec::new();
            heap.try_reserve_exact(room)?;
            heap.resize(room, 0);
            return fill(&mut heap).map(|bytes| (Self::new(Memory::Heap(heap)), bytes));
        }
        let mut pages = MmapMut::map_anon(room).map_err(|cause| {
            error!(NoMemory, "no memory for an aligned copy: {cause}")
                .with_advice(format_args!("store the data at a multiple of {alignment} bytes"))
        })?;
        fill(&mut pages).map(|bytes| (Self::new(Memory::Pages(pages)), bytes))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.memory {
            Memory::File(map, _) => map,
            Memory::Pages(pages) => pages,
            Memory::Heap(heap) => heap,
        }
    }

    /// Locks every page that holds some of `bytes`, until a matching `unlock`.
    pub(super) fn lock(&self, bytes: &Range<usize>) -> Result<()> {
        let pages = self.widen(bytes, sys::process::page_size());
        memory::check_heap()?;
        // Counted first, so that no other thread unlocks these pages while the disk is read.
        self.locks.with(|locks| locks.add(&pages, 1));
        let locked = file_map::lock(&self.bytes()[pages.clone()]);
        let needed = Bytes(pages.len().next_multiple_of(sys::process::page_size()) as u64);
        locked.context(|| format!("cannot lock {needed} more in memory")).map_err(|refusal| {
            // The system may have locked some of them.
            self.uncount(pages, false);
            refusal.with_kind(ErrorKind::LockRefused).with_advice(file_map::lock_advice())
        })
    }

    pub(super) fn unlock(&self, bytes: &Range<usize>) {
        let pages = self.widen(bytes, sys::process::page_size());
        self.uncount(pages, file_map::LOCKS_NEST);
    }

    /// Unlocks those of `pages` that no other buffer wants, or `all` of them.
    fn uncount(&self, pages: Range<usize>, all: bool) {
        let unlock = |pages: Range<usize>| file_map::unlock(&self.bytes()[pages]);
        self.locks.with(|locks| {
            locks.add(&pages, -1);
            if all { unlock(pages) } else { locks.gaps(pages).for_each(unlock) }
        });
    }

    /// Takes freed `bytes` out of the resident set: at once if they are many, and otherwise when
    /// the frees before them add up.
    #[inline]
    pub(super) fn give_back(&self, bytes: &Range<usize>) {
        let Memory::File(map, keepers) = &self.memory else { return };
        let (start, end) = (self.streak_start.load(Relaxed), self.streak_end.load(Relaxed));
        let near = bytes.start < end + LARGE && start < bytes.end + LARGE;
        let mut streak =
            if near { start.min(bytes.start)..end.max(bytes.end) } else { bytes.clone() };
        if bytes.len() >= LARGE || streak.len() >= 2 * BLOCK as usize {
            if keepers.load(Relaxed) == 0 {
                self.evict(map, &streak);
            }
            streak = bytes.start..bytes.start;
        }
        self.streak_start.store(streak.start, Relaxed);
        self.streak_end.store(streak.end, Relaxed);
    }

    /// Whole blocks go, since touching a buffer also maps the pages around it. A live neighbour
    /// gets its pages back from the page cache, at its next touch.
    fn evict(&self, map: &Mmap, bytes: &Range<usize>) {
        let blocks = self.widen(bytes, BLOCK as usize);
        self.locks.with(|locks| locks.gaps(blocks).for_each(|gap| file_map::evict(map, gap)));
    }

    fn widen(&self, bytes: &Range<usize>, unit: usize) -> Range<usize> {
        bytes.start / unit * unit..bytes.end.next_multiple_of(unit).min(self.bytes().len())
    }
}
