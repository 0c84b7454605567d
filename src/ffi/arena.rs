//! `mapmoor_arena_*`.

use std::ffi::{c_char, c_void};

use super::args::{self, handle, out};
use super::status::{guard, mapmoor_status, quick_guard};
use crate::Result;
use crate::arena::{Arena, Options};

/// An attached arena: append-only records in a System V segment.
pub struct mapmoor_arena(Arena);

/// Attaches so that this process cannot write.
pub const MAPMOOR_ARENA_READ_ONLY: u32 = 1;
/// Makes `mapmoor_arena_create` take any free key if the given one is in use, instead of attaching.
pub const MAPMOOR_ARENA_KEY_IS_HINT: u32 = 2;
/// Makes `mapmoor_arena_create` fail with `MAPMOOR_ERROR_IN_USE` if the given key is in use,
/// instead of attaching.
pub const MAPMOOR_ARENA_EXCLUSIVE: u32 = 4;
/// Makes a new arena stay, with nobody attached, until `mapmoor_arena_delete` or until the machine
/// restarts. Not on Windows.
pub const MAPMOOR_ARENA_PERSISTENT: u32 = 8;

/// Options for making or attaching to an arena. A field that is 0 takes its default.
#[repr(C)]
pub struct mapmoor_arena_options {
    /// `sizeof(mapmoor_arena_options)`.
    pub struct_size: u32,
    /// `MAPMOOR_ARENA_*` flags.
    pub flags: u32,
    /// The permissions of a new arena. By default `MAPMOOR_ARENA_MODE`, or 0600: no other user.
    pub mode: u32,
    /// `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new arena. By default
    /// `MAPMOOR_HUGE_PAGES`, or off.
    /// Never `MAPMOOR_ON` or `MAPMOOR_OFF`: here each means its opposite.
    pub huge_pages: u32,
}

impl mapmoor_arena_options {
    fn read(self) -> Result<Options> {
        let [read_only, key_is_hint, exclusive, persistent] = args::flags(
            self.flags,
            [
                MAPMOOR_ARENA_READ_ONLY,
                MAPMOOR_ARENA_KEY_IS_HINT,
                MAPMOOR_ARENA_EXCLUSIVE,
                MAPMOOR_ARENA_PERSISTENT,
            ],
        )?;
        let huge_pages = super::hugepage::huge_pages(self.huge_pages)?;
        Ok(Options {
            mode: args::nonzero(self.mode),
            read_only,
            key_is_hint,
            exclusive,
            persistent,
            huge_pages,
        })
    }
}

/// Stores the arena that `open` gives for the caller's options.
unsafe fn give(
    options: *const mapmoor_arena_options,
    arena: *mut *mut mapmoor_arena,
    open: impl FnOnce(&Options) -> Result<Arena>,
) -> mapmoor_status {
    // SAFETY: the caller passes options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(arena, "arena", || open(&args::options(options)?.read()?).map(mapmoor_arena))
    })
}

/// Makes an arena for `size` bytes of records. Key 0 asks for any free key. If the key is in use,
/// this attaches instead, and the handle is not the creator's. The caller owns `*arena` until
/// `mapmoor_arena_close`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_create(
    key: i32,
    size: u64,
    options: *const mapmoor_arena_options,
    arena: *mut *mut mapmoor_arena,
) -> mapmoor_status {
    // SAFETY: the caller passes options and a writable pointer, or NULL.
    unsafe { give(options, arena, |options| Arena::create(key, size, options)) }
}

/// Makes an arena whose key is `ftok(path, 65)`, or, if that is in use, any free key. The caller
/// owns `*arena` until `mapmoor_arena_close`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_create_for_file(
    path: *const c_char,
    size: u64,
    options: *const mapmoor_arena_options,
    arena: *mut *mut mapmoor_arena,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    unsafe {
        give(options, arena, |options| {
            Arena::create_for_file(args::path(path, "path")?, size, options)
        })
    }
}

/// Attaches to the first `size` bytes of an arena, or for size 0 to all of it. The caller owns
/// `*arena` until `mapmoor_arena_close`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_attach(
    key: i32,
    size: u64,
    options: *const mapmoor_arena_options,
    arena: *mut *mut mapmoor_arena,
) -> mapmoor_status {
    // SAFETY: the caller passes options and a writable pointer, or NULL.
    unsafe { give(options, arena, |options| Arena::attach(key, size, options)) }
}

/// Gives the key by which other processes attach. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_key(
    arena: *const mapmoor_arena,
    key: *mut i32,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (arena, key) = unsafe { (handle(arena, "arena")?, out(key, "key")?) };
        key.write(arena.0.key());
        Ok(())
    })
}

/// Gives the bytes that records may use. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_size(
    arena: *const mapmoor_arena,
    size: *mut u64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (arena, size) = unsafe { (handle(arena, "arena")?, out(size, "size")?) };
        size.write(arena.0.size());
        Ok(())
    })
}

/// Appends a copy of the `size` bytes at `data`, and gives their offset. A refused insert uses no
/// space. Any number of threads and processes may insert at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_insert(
    arena: *mut mapmoor_arena,
    data: *const c_void,
    size: u64,
    offset: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle, a buffer and a writable pointer, or NULL.
        let (arena, data, offset) = unsafe {
            (handle(arena, "arena")?, args::bytes(data, size, "data")?, out(offset, "offset")?)
        };
        offset.write(arena.0.insert(data)?);
        Ok(())
    })
}

/// Takes room for a record, to fill in place and then commit. `*offset` and `*data` are multiples
/// of `alignment`: a power of two up to 4096. Any number of threads and processes may reserve at
/// once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_reserve(
    arena: *mut mapmoor_arena,
    size: u64,
    alignment: u64,
    offset: *mut u64,
    data: *mut *mut c_void,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and writable pointers, or NULL.
        let (arena, offset, data) =
            unsafe { (handle(arena, "arena")?, out(offset, "offset")?, out(data, "data")?) };
        let room = arena.0.reserve(size, alignment)?;
        offset.write(room.0);
        data.write(room.1.as_ptr().cast());
        Ok(())
    })
}

/// Ends, once, a reservation of `reserved` bytes at `offset`, whose record has `size` bytes, or 0
/// to abandon it. The rest is free again, unless another record has been put after it. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_commit(
    arena: *mut mapmoor_arena,
    offset: u64,
    reserved: u64,
    size: u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    quick_guard(|| unsafe { handle(arena, "arena")? }.0.commit(offset, reserved, size))
}

/// Gives the bytes that all writers have taken, with padding and records that are still being
/// written. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_used(
    arena: *const mapmoor_arena,
    used: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (arena, used) = unsafe { (handle(arena, "arena")?, out(used, "used")?) };
        used.write(arena.0.used()?);
        Ok(())
    })
}

/// Copies the `size` bytes at `offset` to `data`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_get(
    arena: *const mapmoor_arena,
    offset: u64,
    size: u64,
    data: *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a buffer of that size, or NULL.
    quick_guard(|| unsafe {
        handle(arena, "arena")?.0.get_into(offset, args::out_buffer(data, size, "data")?)
    })
}

/// Gives the address of the `size` bytes at `offset`, with no copy. It lasts until the handle is
/// closed. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_view(
    arena: *const mapmoor_arena,
    offset: u64,
    size: u64,
    data: *mut *const c_void,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (arena, data) = unsafe { (handle(arena, "arena")?, out(data, "data")?) };
        data.write(arena.0.view(offset, size)?.as_ptr().cast());
        Ok(())
    })
}

/// Frees the key, which only the creator may, or any writer of a persistent arena. Handles that are
/// attached, this one too, go on working. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_delete(arena: *mut mapmoor_arena) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    guard(|| unsafe { handle(arena, "arena")? }.0.delete())
}

/// Detaches and frees the handle; in the creator, deletes the arena too, unless it is persistent.
/// NULL does nothing. No other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_arena_close(arena: *mut mapmoor_arena) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(arena) }
}
