//! An allocator of huge pages that needs no set-up, and tells the truth about what it got.
//!
//! ```
//! use mapmoor::hugepage::{self, Options};
//!
//! let block = hugepage::alloc(4 << 20, 0, &Options::default())?;
//! println!("{}", hugepage::backing(block)?.0);
//! // SAFETY: the block is ours, and is not used again.
//! unsafe { hugepage::free(block)? };
//! # Ok::<(), mapmoor::Error>(())
//! ```

// Memory comes from the system in chunks. A heap (`heap.rs`) cuts those into blocks, and into slabs
// of slots for small blocks (`layout.rs`), under the lock of one of a few shards (`shards.rs`). Each
// thread keeps some free slots (`stacks.rs`), and moves them to and from the heap in batches
// (`cached.rs`). A byte beside the chunk says whether a slot is a live block (`states.rs`), so that
// every free is checked.
// `threads.rs` describes all that happens with no lock, and its memory orderings.
mod cached;
mod chunks;
mod heap;
mod hints;
mod layout;
mod shards;
mod spans;
mod stacks;
mod states;
mod threads;

use std::ptr::{self, NonNull};

pub use crate::units::parse_size;
use heap::NewBlock;
pub use hints::{Choice, query, query_among};
use layout::Layout;
use shards::Family;
pub use system::sizes;
use threads::Thread;

use crate::error::ensure;
use crate::pages::{self, DEFAULT_PAGE_SIZE, Policy};
pub use crate::pages::{Backing, system};
use crate::sys::thread::NoCancel;
use crate::units::Bytes;
use crate::{Result, sys};

/// The most memory that is kept for reuse with no block in it, unless one page is larger.
pub const CACHE_LIMIT: usize = 64 << 20;
/// The largest size, alignment and page size: 64 TiB, or 2 GiB less a byte in a 32-bit process.
const LIMIT: u64 = if usize::BITS < 64 { i32::MAX as u64 } else { 1 << 46 };

/// How to allocate, and how to answer a [`query`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The size of page to use; 2 MiB by default.
    pub page_size: u64,
    /// Fail, rather than give pages of any other size.
    pub strict: bool,
    /// Leave new pages untouched, for whichever thread uses them first. Never uses reserved pages.
    pub lazy: bool,
    /// Take memory from this NUMA node only.
    pub numa_node: Option<u32>,
    /// What a query's priority starts from; 50 by default.
    pub priority: i32,
}

impl Default for Options {
    fn default() -> Self {
        let page_size = DEFAULT_PAGE_SIZE as u64;
        Self { page_size, strict: false, lazy: false, numa_node: None, priority: 50 }
    }
}

/// Allocates `size` bytes, with unspecified contents.
///
/// `alignment` is a power of two, or 0 for 64. A block is aligned to 64 bytes at least, unless it
/// asks for less and has at most 48 bytes; then to 16. A whole number of pages starts on a page.
#[inline]
pub fn alloc(size: u64, alignment: u64, options: &Options) -> Result<NonNull<u8>> {
    let (family, layout) = request(size, alignment, options)?;
    Ok(pointer(alloc_block(&family, layout)?.address))
}

/// The same as [`alloc`], but the `size` bytes are zeros. New pages are not written to.
pub fn alloc_zeroed(size: u64, alignment: u64, options: &Options) -> Result<NonNull<u8>> {
    let (family, layout) = request(size, alignment, options)?;
    let NewBlock { address, dirty } = alloc_block(&family, layout)?;
    // SAFETY: the block is new, and at least this long.
    unsafe { pointer(address).write_bytes(0, dirty.min(layout.size)) };
    Ok(pointer(address))
}

/// What [`alloc`] does with the default options, if that needs no lock. It cannot panic.
#[cfg(feature = "capi")]
#[inline(always)]
pub(crate) fn try_alloc(size: u64, alignment: u64) -> Option<*mut u8> {
    let class = layout::Class::of(size, alignment)?;
    let address = threads::alloc(Thread::at_once()?, class, threads::Which::Usual)?;
    Some(ptr::with_exposed_provenance_mut(address))
}

#[inline(always)]
fn request(size: u64, alignment: u64, options: &Options) -> Result<(Family, Layout)> {
    let Options { page_size, strict, lazy, numa_node, .. } = *options;
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        InvalidArgument,
        "the alignment, {alignment}, is not a power of two"
    );
    ensure!(
        page_size.is_power_of_two(),
        InvalidArgument,
        "the page size, {page_size}, is not a power of two"
    );
    let policy = Policy { page_size: bounded(page_size, "a page")?, strict, lazy, numa_node };
    let layout =
        Layout::new(block_size(size)?, bounded(alignment, "an alignment")?, policy.page_size);
    Ok((Family::new(policy), layout))
}

#[inline]
fn bounded(bytes: u64, what: &str) -> Result<usize> {
    ensure!(
        bytes <= LIMIT,
        OutOfRange,
        "{what} of {} passes the limit, {}",
        Bytes(bytes),
        Bytes(LIMIT)
    );
    Ok(bytes as usize)
}

#[inline]
fn block_size(size: u64) -> Result<usize> {
    ensure!(size > 0, InvalidArgument, "a block's size cannot be 0");
    bounded(size, "a block")
}

#[inline(always)]
fn alloc_block(family: &Family, layout: Layout) -> Result<NewBlock> {
    match layout.class().and_then(|class| shards::alloc_cached(family, class)) {
        Some(address) => Ok(NewBlock { address, dirty: layout.size }),
        None => shards::alloc(family, layout),
    }
}

#[inline]
fn pointer(address: usize) -> NonNull<u8> {
    NonNull::new(ptr::with_exposed_provenance_mut(address)).expect("no mapping starts at 0")
}

/// Resizes a block, keeping its contents, alignment and options. On failure it is left as it was.
///
/// # Safety
///
/// If a live block starts at `block`, it is the caller's, and after success it is not used again.
pub unsafe fn realloc(block: NonNull<u8>, size: u64) -> Result<NonNull<u8>> {
    let (address, size) = (block.addr().get(), block_size(size)?);
    let (old, alignment, family) =
        shards::with_block(address, |_, block, family| (block.size, block.alignment, *family))?;
    let layout = Layout::new(size, alignment, family.policy.page_size);
    let moved = if size <= old && address % layout.alignment == 0 {
        // Moving only saves memory, so it is no error if there is none to move to.
        let smaller = (size < old / 2).then(|| alloc_block(&family.shrunk(), layout).ok());
        let Some(smaller) = smaller.flatten() else { return Ok(block) };
        smaller
    } else if let Some(extended) = extend(address, old, layout, &family.policy) {
        return Ok(pointer(extended));
    } else {
        // Room to spare keeps the copying linear for a block that grows in small steps.
        let roomy = layout.with_size(old + old / 4);
        let spacious = (old..roomy.size).contains(&size).then(|| alloc_block(&family, roomy).ok());
        spacious.flatten().map_or_else(|| alloc_block(&family, layout), Ok)?
    };
    let moved = pointer(moved.address);
    // SAFETY: both blocks are live, distinct, and at least this long, and the caller gives the old
    // one up.
    unsafe {
        moved.copy_from_nonoverlapping(block, old.min(size));
        free(block).map(|()| moved)
    }
}

/// Grows a block that has a chunk to itself by remapping that, if it can. Gives its new address.
fn extend(address: usize, old: usize, layout: Layout, policy: &Policy) -> Option<usize> {
    (old >= shards::LARGE && layout.size > old).then_some(())?;
    let _no_cancel = NoCancel::new();
    let extension = pages::Extension::plan(policy, old, layout.size, layout.alignment)?;
    let range = shards::with_block(address, |cached, block, _| {
        cached.heap.extend(&block, |pages| extension.map(pages))
    });
    let range = range.ok()??;
    extension.fill(range.start + old..range.end);
    Some(range.start)
}

/// Frees a block, from any thread. An address at which no live block starts is an error.
///
/// # Safety
///
/// If a live block starts at `block`, it is the caller's, and is not used again.
#[inline]
pub unsafe fn free(block: NonNull<u8>) -> Result<()> {
    let address = block.addr().get();
    // SAFETY: the caller's promise.
    unsafe {
        let cached = Thread::current().and_then(|thread| threads::free(thread, address));
        cached.map_or_else(|| shards::free(address), Ok)
    }
}

/// What [`free`] does, if that needs no lock and succeeds. It cannot panic.
///
/// # Safety
///
/// As for [`free`].
#[cfg(feature = "capi")]
#[inline(always)]
pub(crate) unsafe fn try_free(block: *mut u8) -> Option<()> {
    // SAFETY: the caller's promise.
    unsafe { threads::free(Thread::at_once()?, block.addr()) }
}

/// How many bytes of a block may be used: at least what was asked for. [`realloc`] keeps them all.
pub fn usable_size(block: NonNull<u8>) -> Result<u64> {
    shards::with_block(block.addr().get(), |_, block, _| block.size as u64)
}

/// Tells what pages a block has now, and their size: the smaller for a mix, and 0 for none.
pub fn backing(block: NonNull<u8>) -> Result<(Backing, u64)> {
    let address = block.addr().get();
    let (size, reserved) = shards::with_block(address, |cached, block, _| {
        (block.size, cached.heap.chunk(&block).pages.reserved_size())
    })?;
    if let Some(page_size) = reserved {
        return Ok((Backing::Reserved, page_size as u64));
    }
    let backing = Backing::of(address..address + size);
    let page_size = match backing {
        Backing::Untouched => 0,
        Backing::Transparent => system::transparent().map_or(0, |it| it.page_size),
        _ => sys::process::page_size() as u64,
    };
    Ok((backing, page_size))
}

/// The bytes that the allocator holds from the system: blocks, the room between them, and the cache.
pub fn bytes_allocated() -> u64 {
    shards::held() as u64
}

/// Gives the whole cache back to the system, with what every thread has kept for itself.
pub fn trim() {
    shards::trim();
}
