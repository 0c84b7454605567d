//! The huge page allocator.

use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};

use super::args::{self, out};
use super::status::{MAPMOOR_OK, guard, mapmoor_status, quick_guard};
use crate::error::{ensure, error};
use crate::hugepage::{self, Backing, Options};
use crate::{HugePages, Result};

/// A flag: fail, rather than give pages of any other size.
pub const MAPMOOR_HUGEPAGE_STRICT: u32 = 1;
/// A flag: leave new pages untouched, for whichever thread uses them first. It never uses reserved
/// pages, and cannot be strict.
pub const MAPMOOR_HUGEPAGE_LAZY: u32 = 2;
/// A flag: take memory from `numa_node` only.
pub const MAPMOOR_HUGEPAGE_BIND: u32 = 4;

/// How to allocate, and how to answer a query. NULL, or a zero field, means the default.
#[repr(C)]
pub struct mapmoor_hugepage_options {
    /// `sizeof(mapmoor_hugepage_options)`.
    pub struct_size: u32,
    /// Any of `MAPMOOR_HUGEPAGE_STRICT`, `MAPMOOR_HUGEPAGE_LAZY` and `MAPMOOR_HUGEPAGE_BIND`.
    pub flags: u32,
    /// The size of page to use; 2 MiB by default.
    pub page_size: u64,
    /// The node for `MAPMOOR_HUGEPAGE_BIND`.
    pub numa_node: u32,
    /// What a query's priority starts from; 50 by default.
    pub priority: i32,
}

/// The pages behind some memory: a `MAPMOOR_BACKING_*` value.
pub type mapmoor_backing = u32;

/// Small pages; or the system would not say.
pub const MAPMOOR_BACKING_SMALL: mapmoor_backing = 1;
/// Some transparent huge pages, and some small ones.
pub const MAPMOOR_BACKING_MIXED: mapmoor_backing = 2;
/// Transparent huge pages, wherever it has been touched.
pub const MAPMOOR_BACKING_TRANSPARENT: mapmoor_backing = 3;
/// Reserved huge pages, which are never split or swapped.
pub const MAPMOOR_BACKING_RESERVED: mapmoor_backing = 4;
/// None yet: nobody has touched it.
pub const MAPMOOR_BACKING_UNTOUCHED: mapmoor_backing = 5;

/// For a segment or an arena: whatever pages the system gives unasked. Warning: `huge_pages` is not
/// a `mapmoor_switch`. `MAPMOOR_ON` has this value, and so turns huge pages off there, while
/// `MAPMOOR_OFF` turns them on.
pub const MAPMOOR_HUGE_PAGES_OFF: u32 = 1;
/// For a segment or an arena: huge pages if there are any, and otherwise small ones.
pub const MAPMOOR_HUGE_PAGES_PREFER: u32 = 2;
/// For a segment or an arena: huge pages, or `MAPMOOR_ERROR_NO_SPACE`.
pub const MAPMOOR_HUGE_PAGES_REQUIRE: u32 = 3;

/// Reads the `huge_pages` option of another part.
pub(super) fn huge_pages(value: u32) -> Result<Option<HugePages>> {
    match value {
        0 => Ok(None),
        MAPMOOR_HUGE_PAGES_OFF => Ok(Some(HugePages::Off)),
        MAPMOOR_HUGE_PAGES_PREFER => Ok(Some(HugePages::Prefer)),
        MAPMOOR_HUGE_PAGES_REQUIRE => Ok(Some(HugePages::Require)),
        _ => Err(args::unknown("options.huge_pages", value)),
    }
}

/// Whether the options are surely valid, and allocate as NULL does.
#[inline(always)]
unsafe fn are_default(options: *const mapmoor_hugepage_options) -> bool {
    // SAFETY: the caller passes an options struct, which is as long as its first field says.
    options.is_null()
        || unsafe {
            options.cast::<u32>().read() as usize == size_of::<mapmoor_hugepage_options>() && {
                let given = options.read_unaligned();
                given.flags == 0 && given.page_size == 0 && given.numa_node == 0
            }
        }
}

#[inline]
unsafe fn read_options(options: *const mapmoor_hugepage_options) -> Result<Options> {
    if options.is_null() {
        return Ok(Options::default());
    }
    // SAFETY: the caller passes an options struct.
    let given = unsafe { args::options(options)? };
    let known = [MAPMOOR_HUGEPAGE_STRICT, MAPMOOR_HUGEPAGE_LAZY, MAPMOOR_HUGEPAGE_BIND];
    let [strict, lazy, bind] = args::flags(given.flags, known)?;
    ensure!(
        bind || given.numa_node == 0,
        InvalidArgument,
        "options.numa_node needs the flag MAPMOOR_HUGEPAGE_BIND"
    );
    let default = Options::default();
    Ok(Options {
        page_size: args::nonzero(given.page_size).unwrap_or(default.page_size),
        strict,
        lazy,
        numa_node: bind.then_some(given.numa_node),
        priority: args::nonzero(given.priority).unwrap_or(default.priority),
    })
}

fn live(block: *const c_void) -> Result<NonNull<u8>> {
    NonNull::new(block.cast_mut().cast()).ok_or_else(|| error!(InvalidArgument, "block is NULL"))
}

/// Lists the huge page sizes that have a source, smallest first. Stores up to `capacity` of them in
/// `sizes`, which may be NULL if that is 0, and how many there are in `count`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_sizes(
    sizes: *mut u64,
    capacity: u32,
    count: *mut u32,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes room for `capacity` values and a writable pointer, or NULL.
        let (mut sizes, count) = unsafe {
            // Each size is a power of two, so there are no more than a word has bits.
            let room = u64::from(capacity.min(u64::BITS)) * size_of::<u64>() as u64;
            (args::out_buffer(sizes.cast(), room, "sizes")?, out(count, "count")?)
        };
        let found = hugepage::sizes();
        sizes.fill_from(&found.iter().flat_map(|size| size.to_ne_bytes()).collect::<Vec<_>>());
        count.write(found.len() as u32);
        Ok(())
    })
}

/// Answers Open MPI's memory pool hints, such as "page_size=2M", with the page size to allocate with
/// and a priority of up to 100. NULL or "" is no hints. Fails with `MAPMOOR_ERROR_UNSUPPORTED` if
/// the system has no huge pages at all, and with `MAPMOOR_ERROR_NOT_FOUND` if the hints name another
/// pool or a size that is not available. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_query(
    hints: *const c_char,
    options: *const mapmoor_hugepage_options,
    page_size: *mut u64,
    priority: *mut i32,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes valid pointers, or NULL.
        let (hints, options, page_size, priority) = unsafe {
            let hints = if hints.is_null() { &[] } else { args::text(hints, "hints")? };
            (
                hints,
                read_options(options)?,
                out(page_size, "page_size")?,
                out(priority, "priority")?,
            )
        };
        let choice = hugepage::query(&String::from_utf8_lossy(hints), &options)?;
        page_size.write(choice.page_size);
        priority.write(choice.priority);
        Ok(())
    })
}

/// Allocates `size` bytes, with unspecified contents, for the caller to free with
/// `mapmoor_hugepage_free`. `alignment` is a power of two, or 0 for 64. A block is aligned to 64
/// bytes at least, unless it asks for less and has at most 48 bytes; then to 16. A whole number of
/// pages starts on a page. Stores NULL on failure. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_alloc(
    size: u64,
    alignment: u64,
    options: *const mapmoor_hugepage_options,
    block: *mut *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes valid pointers, or NULL.
    unsafe {
        if options.addr() as u64 | alignment != 0 {
            return alloc_with_choices(size, alignment, options, block);
        }
        alloc_quickly(size, 0, block)
    }
}

// This and `alloc_guarded` are apart, and have the C calling convention, so that the quickest path
// can jump to them, and needs no frame.
#[inline(never)]
unsafe extern "C" fn alloc_with_choices(
    size: u64,
    alignment: u64,
    options: *const mapmoor_hugepage_options,
    block: *mut *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes valid pointers, or NULL.
    unsafe {
        match are_default(options) {
            true => alloc_quickly(size, alignment, block),
            false => alloc_guarded::<false>(size, alignment, options, block),
        }
    }
}

/// Allocates with the default options.
#[inline(always)]
unsafe fn alloc_quickly(size: u64, alignment: u64, block: *mut *mut c_void) -> mapmoor_status {
    // SAFETY: the caller passes a writable pointer, or NULL.
    unsafe {
        if !block.is_null() {
            if let Some(cached) = hugepage::try_alloc(size, alignment) {
                block.write(cached.cast());
                return MAPMOOR_OK;
            }
        }
        alloc_guarded::<false>(size, alignment, ptr::null(), block)
    }
}

/// The same as `mapmoor_hugepage_alloc`, but the `size` bytes are zeros. New pages are not written
/// to, so it costs no more for those, and lazy ones stay untouched. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_alloc_zeroed(
    size: u64,
    alignment: u64,
    options: *const mapmoor_hugepage_options,
    block: *mut *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes valid pointers, or NULL.
    unsafe { alloc_guarded::<true>(size, alignment, options, block) }
}

#[cold]
#[inline(never)]
unsafe extern "C" fn alloc_guarded<const IS_ZEROED: bool>(
    size: u64,
    alignment: u64,
    options: *const mapmoor_hugepage_options,
    block: *mut *mut c_void,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes valid pointers, or NULL.
        let (block, options) =
            unsafe { (out(block, "block")?.write(ptr::null_mut()), read_options(options)?) };
        let alloc = if IS_ZEROED { hugepage::alloc_zeroed } else { hugepage::alloc };
        *block = alloc(size, alignment, &options)?.as_ptr().cast();
        Ok(())
    })
}

/// Resizes a block, keeping its contents, alignment and options, and stores its address, which may
/// be new, in `resized`. On failure both the block and `*resized` are left as they were.
/// Thread-safe, for different blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_realloc(
    block: *mut c_void,
    size: u64,
    resized: *mut *mut c_void,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a writable pointer or NULL, and gives up its own block.
        unsafe {
            out(resized, "resized")?.write(hugepage::realloc(live(block)?, size)?.as_ptr().cast())
        };
        Ok(())
    })
}

/// Frees a block, from any thread. NULL does nothing; any other address at which no live block
/// starts is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_free(block: *mut c_void) -> mapmoor_status {
    // SAFETY: the caller gives up its own block.
    unsafe { hugepage::try_free(block.cast()).map_or_else(|| free_guarded(block), |()| MAPMOOR_OK) }
}

// Apart for the same reason as `alloc_guarded`.
#[cold]
#[inline(never)]
unsafe extern "C" fn free_guarded(block: *mut c_void) -> mapmoor_status {
    let Some(block) = NonNull::new(block.cast()) else { return MAPMOOR_OK };
    // SAFETY: the caller gives up its own block.
    quick_guard(|| unsafe { hugepage::free(block) })
}

/// Tells how many bytes of a block may be used: at least what was asked for.
/// `mapmoor_hugepage_realloc` keeps them all. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_usable_size(
    block: *const c_void,
    size: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a writable pointer, or NULL.
        unsafe { out(size, "size")? }.write(hugepage::usable_size(live(block)?)?);
        Ok(())
    })
}

/// Tells what pages a block has now, and their size: the smaller for a mix, and 0 for none. It asks
/// the kernel, so keep it off hot paths. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_hugepage_backing(
    block: *const c_void,
    backing: *mut mapmoor_backing,
    page_size: *mut u64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes writable pointers, or NULL.
        let (backing, page_size) =
            unsafe { (out(backing, "backing")?, out(page_size, "page_size")?) };
        let (kind, size) = hugepage::backing(live(block)?)?;
        backing.write(match kind {
            Backing::Small => MAPMOOR_BACKING_SMALL,
            Backing::Mixed => MAPMOOR_BACKING_MIXED,
            Backing::Transparent => MAPMOOR_BACKING_TRANSPARENT,
            Backing::Reserved => MAPMOOR_BACKING_RESERVED,
            Backing::Untouched => MAPMOOR_BACKING_UNTOUCHED,
        });
        page_size.write(size);
        Ok(())
    })
}

/// Gives the bytes that the allocator holds from the system: blocks, the room between them, and the
/// cache. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_hugepage_bytes_allocated() -> u64 {
    let mut bytes = 0;
    guard(|| {
        bytes = hugepage::bytes_allocated();
        Ok(())
    });
    bytes
}

/// Gives the allocator's whole cache back to the system. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_hugepage_trim() {
    guard(|| {
        hugepage::trim();
        Ok(())
    });
}
