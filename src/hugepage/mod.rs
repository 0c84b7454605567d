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

mod chunks;
mod heap;
mod hints;
mod shards;
mod spans;

use std::ptr::{self, NonNull};

pub use crate::units::parse_size;
use heap::Layout;
pub use hints::{Choice, query, query_among};
use shards::Family;
pub use system::sizes;

use crate::error::ensure;
pub use crate::pages::{Backing, system};
use crate::pages::{DEFAULT_PAGE_SIZE, Policy};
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
/// `alignment` is a power of two, or 0. Every block is aligned to 64 bytes at least, and a whole
/// number of pages starts on a page.
#[inline]
pub fn alloc(size: u64, alignment: u64, options: &Options) -> Result<NonNull<u8>> {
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
    alloc_block(&Family::new(policy), layout)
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
fn alloc_block(family: &Family, layout: Layout) -> Result<NonNull<u8>> {
    let address = shards::alloc(family, layout)?;
    Ok(NonNull::new(ptr::with_exposed_provenance_mut(address)).expect("no mapping starts at 0"))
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
    } else {
        // Room to spare keeps the copying linear for a block that grows in small steps.
        let roomy = layout.with_size(old + old / 4);
        let spacious = (old..roomy.size).contains(&size).then(|| alloc_block(&family, roomy).ok());
        spacious.flatten().map_or_else(|| alloc_block(&family, layout), Ok)?
    };
    // SAFETY: both blocks are live, distinct, and at least this long, and the caller gives the old
    // one up.
    unsafe {
        moved.copy_from_nonoverlapping(block, old.min(size));
        shards::free(address).map(|()| moved)
    }
}

/// Frees a block, from any thread. An address at which no live block starts is an error.
///
/// # Safety
///
/// If a live block starts at `block`, it is the caller's, and is not used again.
#[inline]
pub unsafe fn free(block: NonNull<u8>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { shards::free(block.addr().get()) }
}

/// Tells what pages a block has now, and their size: the smaller for a mix, and 0 for none.
pub fn backing(block: NonNull<u8>) -> Result<(Backing, u64)> {
    let address = block.addr().get();
    let (size, reserved) = shards::with_block(address, |heap, block, _| {
        (block.size, heap.pages(&block).reserved_size())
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

/// Gives the whole cache back to the system.
pub fn trim() {
    shards::trim();
}
