//! Where the live small blocks of a chunk start, and a directory that finds this with no lock.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering::*};

use super::layout::GRAIN;
use crate::Result;
use crate::error::ensure;
use crate::pages::DEFAULT_PAGE_SIZE as PAGE;

/// Added to the class in the state of a block that must be freed under its heap's lock.
pub const ANCHOR: u8 = 0x80;
/// How many heaps the directory tells apart. It keeps a heap's number in a pointer's low bits.
pub const HEAPS: usize = align_of::<PageStates>();

/// By the low bits of a page's number. Two pages that collide take turns, which is only slower.
static DIRECTORY: [AtomicPtr<PageStates>; 1 << 14] =
    [const { AtomicPtr::new(ptr::null_mut()) }; 1 << 14];

#[inline(always)]
fn entry(address: usize) -> &'static AtomicPtr<PageStates> {
    &DIRECTORY[address / PAGE % DIRECTORY.len()]
}

/// The number of the heap that likely has an address, and the states of one of that heap's pages.
#[inline(always)]
pub fn look_up(address: usize) -> Option<(usize, *const PageStates)> {
    let tagged = entry(address).load(Acquire).cast_const();
    (!tagged.is_null()).then(|| (tagged.addr() % HEAPS, tagged.map_addr(|it| it & !(HEAPS - 1))))
}

/// A byte for each grain of 2 MiB: the class of the live block that starts there, or 0.
#[repr(C, align(32))]
pub struct PageStates {
    start: usize,
    /// By the grain's place in its cache line, and then by the line. Only tiny blocks start inside
    /// a line, so three quarters of these are seldom touched, and take no memory.
    bytes: [[AtomicU8; PAGE / 64]; 64 / GRAIN],
}

impl PageStates {
    /// The state at an address, if a block in this page could start there.
    #[inline(always)]
    pub fn at(&self, address: usize) -> Option<&AtomicU8> {
        let is_here = address & !(PAGE - GRAIN) == self.start;
        is_here.then(|| &self.bytes[address % 64 / GRAIN][address % PAGE / 64])
    }

    fn tagged(&self, heap: usize) -> *mut Self {
        ptr::from_ref(self).cast_mut().map_addr(|it| it | heap)
    }
}

/// The states of every page that a chunk lies in.
pub struct States {
    allocation: NonNull<u8>,
    layout: Layout,
    first: NonNull<PageStates>,
    count: usize,
    /// The address of the first page.
    start: usize,
}

// SAFETY: it owns its allocation, which has only atomics and constants.
unsafe impl Send for States {}

impl States {
    pub fn new(chunk: Range<usize>) -> Result<Self> {
        let start = chunk.start - chunk.start % PAGE;
        let count = (chunk.end - start).div_ceil(PAGE);
        // Aligned by hand, since only `calloc` leaves its zeros untouched.
        let size = count * size_of::<PageStates>() + align_of::<PageStates>();
        let layout = Layout::array::<u8>(size).expect("it is less than the chunk");
        // SAFETY: the size is not 0.
        let bytes = unsafe { alloc::alloc_zeroed(layout) };
        ensure!(
            !bytes.is_null(),
            NoMemory,
            "malloc has no more memory; free some, or raise ulimit -v"
        );
        // SAFETY: the allocation has room for the padding and all pages, and zeros are valid.
        unsafe {
            let allocation = NonNull::new_unchecked(bytes);
            let padding = bytes.addr().wrapping_neg() % align_of::<PageStates>();
            let first = allocation.add(padding).cast::<PageStates>();
            (0..count).for_each(|index| first.add(index).as_mut().start = start + index * PAGE);
            Ok(Self { allocation, layout, first, count, start })
        }
    }

    #[inline]
    fn pages(&self) -> &[PageStates] {
        // SAFETY: `new` made them, and they last until this is dropped.
        unsafe { slice::from_raw_parts(self.first.as_ptr(), self.count) }
    }

    /// The state at an address, if a block of this chunk could start there.
    #[inline]
    pub fn at(&self, address: usize) -> Option<&AtomicU8> {
        self.pages().get(address.wrapping_sub(self.start) / PAGE)?.at(address)
    }

    /// Lets [`look_up`] find the page of an address in this chunk.
    pub fn publish(&self, address: usize, heap: usize) {
        let tagged = self.pages()[(address - self.start) / PAGE].tagged(heap);
        // A store would take the line from every thread that reads it.
        if entry(address).load(Relaxed) != tagged {
            entry(address).store(tagged, Release);
        }
    }

    /// Undoes every `publish`. A thread may still be using what it has looked up.
    pub fn withdraw(&self, heap: usize) {
        for page in self.pages() {
            let (entry, tagged) = (entry(page.start), page.tagged(heap));
            let _ = entry.compare_exchange(tagged, ptr::null_mut(), Relaxed, Relaxed);
        }
    }
}

impl Drop for States {
    fn drop(&mut self) {
        // SAFETY: it came from this allocator and layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) };
    }
}
