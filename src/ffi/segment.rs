//! `mapmoor_segment_*`.

use std::ffi::{c_char, c_void};
use std::num::NonZeroUsize;

use super::args::{self, handle, handle_mut, out};
use super::status::{guard, mapmoor_status, quick_guard};
use crate::Result;
use crate::segment::{Options, Segment, Taken};

/// An attached segment: memory that processes of one user attach to at any time, and that goes with
/// its last holder. Linux only. A forked child may use the data, but must attach anew to lock or
/// wait.
pub struct mapmoor_segment(Segment);

/// Makes `mapmoor_segment_create` fail with `MAPMOOR_ERROR_IN_USE` if the name is taken.
pub const MAPMOOR_SEGMENT_EXCLUSIVE: u32 = 1;
/// Maps the data so that this handle cannot write it. It can still lock, wait and notify.
pub const MAPMOOR_SEGMENT_READ_ONLY: u32 = 2;
/// Leaves a new segment's small pages to be taken by whoever first touches them.
pub const MAPMOOR_SEGMENT_LAZY: u32 = 4;

/// Room for the token of any segment or queue, with its NUL.
pub const MAPMOOR_TOKEN_SIZE: usize = 40;

/// Options for making or attaching to a segment. A field that is 0 takes its default.
#[repr(C)]
pub struct mapmoor_segment_options {
    /// `sizeof(mapmoor_segment_options)`.
    pub struct_size: u32,
    /// `MAPMOOR_SEGMENT_*` flags.
    pub flags: u32,
    /// `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new segment. By default
    /// `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: u32,
    /// How long `mapmoor_segment_attach` waits for a name to appear, or `MAPMOOR_FOREVER`. By
    /// default it does not wait.
    pub timeout_ms: u32,
    /// Where to map the data: a multiple of the page size, or of 2 MiB if the creator asked for
    /// huge pages. If anything is mapped there, the call fails with `MAPMOOR_ERROR_IN_USE`.
    pub address: *mut c_void,
}

impl mapmoor_segment_options {
    fn read(self) -> Result<Options> {
        let known = [MAPMOOR_SEGMENT_EXCLUSIVE, MAPMOOR_SEGMENT_READ_ONLY, MAPMOOR_SEGMENT_LAZY];
        let [exclusive, read_only, lazy] = args::flags(self.flags, known)?;
        Ok(Options {
            exclusive,
            read_only,
            lazy,
            address: NonZeroUsize::new(self.address.addr()),
            huge_pages: super::hugepage::huge_pages(self.huge_pages)?,
            timeout: args::wait(self.timeout_ms),
        })
    }
}

/// Makes `size` bytes of zeros, and takes their memory. `name` has 1 to 255 bytes, or is NULL for a
/// segment that only its token leads to. If a segment of that size has the name, this attaches
/// instead. The caller owns `*segment` until `mapmoor_segment_close`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_create(
    name: *const c_char,
    size: u64,
    options: *const mapmoor_segment_options,
    segment: *mut *mut mapmoor_segment,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(segment, "segment", || {
            let (name, options) = (args::text(name, "name").ok(), args::options(options)?.read()?);
            Segment::create(name, size, &options).map(mapmoor_segment)
        })
    })
}

/// Attaches to a segment that some process of this user holds, or fails with
/// `MAPMOOR_ERROR_NOT_FOUND`. The caller owns `*segment` until `mapmoor_segment_close`.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_attach(
    name_or_token: *const c_char,
    options: *const mapmoor_segment_options,
    segment: *mut *mut mapmoor_segment,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(segment, "segment", || {
            let text = args::text(name_or_token, "name_or_token")?;
            Segment::attach(text, &args::options(options)?.read()?).map(mapmoor_segment)
        })
    })
}

/// Stores what `get` gives for a segment in the out-parameter of this `name`.
unsafe fn tell<T>(
    segment: *const mapmoor_segment,
    result: *mut T,
    name: &str,
    get: impl FnOnce(&Segment) -> T,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (segment, result) = unsafe { (handle(segment, "segment")?, out(result, name)?) };
        result.write(get(&segment.0));
        Ok(())
    })
}

/// Gives the first byte, which starts a page. It lasts until the handle is closed. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_data(
    segment: *const mapmoor_segment,
    data: *mut *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
    unsafe { tell(segment, data, "data", |segment| segment.data().as_ptr().cast()) }
}

/// Gives the number of bytes that its creator asked for. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_size(
    segment: *const mapmoor_segment,
    size: *mut u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
    unsafe { tell(segment, size, "size", Segment::size) }
}

/// Gives text by which another process can attach, and which never leads to another segment. It
/// lasts until the handle is closed. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_token(
    segment: *const mapmoor_segment,
    token: *mut *const c_char,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
    unsafe { tell(segment, token, "token", |segment| segment.c_token().as_ptr()) }
}

/// Tells whether the call that gave this handle made the segment, and gives the id of the process
/// that did, or 0 if that is in another PID namespace. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_creator(
    segment: *const mapmoor_segment,
    is_this_handle: *mut bool,
    pid: *mut u32,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and writable pointers, or NULL.
        let (segment, is_this_handle, pid) = unsafe {
            (handle(segment, "segment")?, out(is_this_handle, "is_this_handle")?, out(pid, "pid")?)
        };
        is_this_handle.write(segment.0.is_creator());
        pid.write(segment.0.creator_pid());
        Ok(())
    })
}

/// Frees the name for another segment, or fails with `MAPMOOR_ERROR_NOT_FOUND` if it has none.
/// Handles and the token go on working. Nobody need call this: the name goes with the segment.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_unlink(segment: *mut mapmoor_segment) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    guard(|| unsafe { handle(segment, "segment")? }.0.unlink())
}

/// Takes the segment's lock for this handle, waiting for at most `timeout_ms`, which may be 0 or
/// `MAPMOOR_FOREVER`. `*owner_died` tells whether the last owner died, or closed its handle, while
/// it had the lock. It excludes threads as well as processes, and does not nest. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_lock(
    segment: *mut mapmoor_segment,
    timeout_ms: u32,
    owner_died: *mut bool,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (segment, owner_died) =
            unsafe { (handle(segment, "segment")?, out(owner_died, "owner_died")?) };
        owner_died.write(segment.0.lock(args::wait(timeout_ms))? == Taken::FromTheDead);
        Ok(())
    })
}

/// Gives up the lock, which this handle must have. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_unlock(segment: *mut mapmoor_segment) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    quick_guard(|| unsafe { handle(segment, "segment")? }.0.unlock())
}

/// Waits until the count of notifications differs from `*seen`, and stores it there. Start with 0,
/// look at the data after each wait, and do not hold the lock. `timeout_ms` may be 0 or
/// `MAPMOOR_FOREVER`. The death of the lock's owner counts as a notification. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_wait(
    segment: *mut mapmoor_segment,
    timeout_ms: u32,
    seen: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a number of its own, or NULL.
        let (segment, seen) = unsafe { (handle(segment, "segment")?, handle_mut(seen, "seen")?) };
        *seen = segment.0.wait(*seen, args::wait(timeout_ms))?;
        Ok(())
    })
}

/// Ends every `mapmoor_segment_wait`. The waiters see what this thread has written. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_notify(segment: *mut mapmoor_segment) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    quick_guard(|| unsafe { handle(segment, "segment") }.map(|segment| segment.0.notify()))
}

/// Detaches and frees the handle. NULL does nothing. No other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_segment_close(segment: *mut mapmoor_segment) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(segment) }
}
