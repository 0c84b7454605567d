//! `mapmoor_sharedfp_*`.

use std::ffi::{c_char, c_void};
use std::ops::ControlFlow;
use std::ptr;

use super::args::{self, handle, mapmoor_switch, out};
use super::status::{guard, mapmoor_status, quick_guard};
use crate::Result;
use crate::error::error;
use crate::sharedfp::{Access, Collective, Options, Progress, SharedFile, Whence};

/// A rank's handle on a file and its shared pointer. Every rank makes the collective calls, in the
/// same order, from one thread at a time. After the open, a bad argument in one rank fails
/// the call in all.
pub struct mapmoor_sharedfp(SharedFile);

/// Opens only for reading. The file must exist.
pub const MAPMOOR_SHAREDFP_READ_ONLY: u32 = 1;
/// Opens only for writing.
pub const MAPMOOR_SHAREDFP_WRITE_ONLY: u32 = 2;
/// Fails if the file is missing, instead of creating it.
pub const MAPMOOR_SHAREDFP_MUST_EXIST: u32 = 4;
/// Empties the file.
pub const MAPMOOR_SHAREDFP_TRUNCATE: u32 = 8;
/// Starts the pointer at the end of the file.
pub const MAPMOOR_SHAREDFP_APPEND: u32 = 16;

/// Counts from offset 0.
pub const MAPMOOR_SHAREDFP_SEEK_START: u32 = 0;
/// Counts from the pointer.
pub const MAPMOOR_SHAREDFP_SEEK_CURRENT: u32 = 1;
/// Counts from the end of the file.
pub const MAPMOOR_SHAREDFP_SEEK_END: u32 = 2;

/// Options for opening a shared pointer. A field that is 0 takes its default. Ranks must agree on
/// truncating, appending and write-behind.
#[repr(C)]
pub struct mapmoor_sharedfp_options {
    /// `sizeof(mapmoor_sharedfp_options)`.
    pub struct_size: u32,
    /// `MAPMOOR_SHAREDFP_*` flags. By default the file is read, written, and created if missing.
    pub flags: u32,
    /// Combines small writes in shared memory. By default `MAPMOOR_WRITE_BEHIND`, or off.
    pub write_behind: mapmoor_switch,
    /// How long to wait for ranks to arrive, or `MAPMOOR_FOREVER`. By default `MAPMOOR_TIMEOUT`, or
    /// a minute.
    pub timeout_ms: u32,
    /// Called over and over by a thread that waits for other ranks, in place of sleeping, until the
    /// handle is closed. Any result but 0 ends the wait with `MAPMOOR_ERROR_CANCELLED`, and breaks
    /// up the group.
    pub progress: Option<unsafe extern "C" fn(context: *mut c_void) -> i32>,
    /// What `progress` is called with.
    pub progress_context: *mut c_void,
}

impl mapmoor_sharedfp_options {
    /// The caller answers for `progress` and its context.
    unsafe fn read(self) -> Result<Options> {
        let known = [
            MAPMOOR_SHAREDFP_READ_ONLY,
            MAPMOOR_SHAREDFP_WRITE_ONLY,
            MAPMOOR_SHAREDFP_MUST_EXIST,
            MAPMOOR_SHAREDFP_TRUNCATE,
            MAPMOOR_SHAREDFP_APPEND,
        ];
        let [read_only, write_only, must_exist, truncate, append] = args::flags(self.flags, known)?;
        let access = match (read_only, write_only) {
            (false, false) => Access::ReadWrite,
            (true, false) => Access::ReadOnly,
            (false, true) => Access::WriteOnly,
            (true, true) => {
                return Err(error!(
                    InvalidArgument,
                    "options.flags is both read-only and write-only"
                ));
            }
        };
        let context = self.progress_context.expose_provenance();
        let progress = self.progress.map(|function| {
            Progress::new(move || {
                // SAFETY: the caller keeps both valid until the handle is closed.
                match unsafe { function(ptr::with_exposed_provenance_mut(context)) } {
                    0 => ControlFlow::Continue(()),
                    _ => ControlFlow::Break(()),
                }
            })
        });
        let write_behind = args::switch(self.write_behind, "options.write_behind")?;
        let timeout = args::timeout(self.timeout_ms);
        Ok(Options { access, must_exist, truncate, append, write_behind, timeout, progress })
    }
}

/// Opens a file, with a pointer that is shared by the ranks that give this name. Collective: it
/// succeeds in every rank or in none. The caller owns `*sharedfp` until `mapmoor_sharedfp_close`.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_open(
    path: *const c_char,
    name: *const c_char,
    rank: u32,
    ranks: u32,
    options: *const mapmoor_sharedfp_options,
    sharedfp: *mut *mut mapmoor_sharedfp,
) -> mapmoor_status {
    // SAFETY: the caller passes C strings, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(sharedfp, "sharedfp", || {
            let (path, name) = (args::path(path, "path")?, args::text(name, "name")?);
            SharedFile::open(path, name, rank, ranks, &args::options(options)?.read()?)
                .map(mapmoor_sharedfp)
        })
    })
}

/// Like `mapmoor_sharedfp_open`, for a caller that does its own I/O: a pointer from 0, with no file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_open_pointer(
    name: *const c_char,
    rank: u32,
    ranks: u32,
    options: *const mapmoor_sharedfp_options,
    sharedfp: *mut *mut mapmoor_sharedfp,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(sharedfp, "sharedfp", || {
            let (name, options) = (args::text(name, "name")?, args::options(options)?.read()?);
            SharedFile::open_pointer(name, rank, ranks, &options).map(mapmoor_sharedfp)
        })
    })
}

/// Reads the next `size` bytes into `data`, and gives their `count`. At the end of the file there
/// are fewer, and the pointer still moves by `size`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_read(
    sharedfp: *mut mapmoor_sharedfp,
    data: *mut c_void,
    size: u64,
    count: *mut u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, a buffer and a writable pointer, or NULL.
    guard(|| unsafe {
        let (file, count) = (&handle(sharedfp, "sharedfp")?.0, out(count, "count")?);
        count.write(file.read_into(args::out_buffer(data, size, "data")?)? as u64);
        Ok(())
    })
}

/// Writes the `size` bytes at `data` into a range that no other call gets. A short write is an
/// error, whose message says how much was written. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_write(
    sharedfp: *mut mapmoor_sharedfp,
    data: *const c_void,
    size: u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a buffer of that size, or NULL.
    quick_guard(|| unsafe {
        handle(sharedfp, "sharedfp")?.0.write(args::bytes(data, size, "data")?)
    })
}

/// Like `mapmoor_sharedfp_read`, with the ranges in rank order. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_read_ordered(
    sharedfp: *mut mapmoor_sharedfp,
    data: *mut c_void,
    size: u64,
    count: *mut u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, a buffer and a writable pointer, or NULL.
    guard(|| unsafe {
        let file = &handle(sharedfp, "sharedfp")?.0;
        let data = file.or_abstain(Collective::Ordered, args::out_buffer(data, size, "data"))?;
        let count = file.or_abstain(Collective::Ordered, out(count, "count"))?;
        count.write(file.read_ordered_into(data)? as u64);
        Ok(())
    })
}

/// Like `mapmoor_sharedfp_write`, with the records in rank order. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_write_ordered(
    sharedfp: *mut mapmoor_sharedfp,
    data: *const c_void,
    size: u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a buffer of that size, or NULL.
    guard(|| unsafe {
        let file = &handle(sharedfp, "sharedfp")?.0;
        file.write_ordered(file.or_abstain(Collective::Ordered, args::bytes(data, size, "data"))?)
    })
}

/// Takes the next `size` bytes for the caller's own I/O, and gives their offset. With write-behind,
/// flush before reading there. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_advance(
    sharedfp: *mut mapmoor_sharedfp,
    size: u64,
    offset: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (file, offset) = unsafe { (&handle(sharedfp, "sharedfp")?.0, out(offset, "offset")?) };
        offset.write(file.advance(size)?);
        Ok(())
    })
}

/// Like `mapmoor_sharedfp_advance`, with the ranges in rank order. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_advance_ordered(
    sharedfp: *mut mapmoor_sharedfp,
    size: u64,
    offset: *mut u64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (file, offset) = unsafe { (&handle(sharedfp, "sharedfp")?.0, out(offset, "offset")) };
        file.or_abstain(Collective::Ordered, offset)?.write(file.advance_ordered(size)?);
        Ok(())
    })
}

/// Flushes, and moves the pointer `offset` bytes from a `MAPMOOR_SHAREDFP_SEEK_*` place.
/// Collective, with the same arguments in every rank. A place out of range leaves the pointer as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_seek(
    sharedfp: *mut mapmoor_sharedfp,
    offset: i64,
    whence: u32,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle, or NULL.
        let file = &unsafe { handle(sharedfp, "sharedfp")? }.0;
        let whence = match whence {
            MAPMOOR_SHAREDFP_SEEK_START => Ok(Whence::Start),
            MAPMOOR_SHAREDFP_SEEK_CURRENT => Ok(Whence::Current),
            MAPMOOR_SHAREDFP_SEEK_END => Ok(Whence::End),
            other => Err(args::unknown("whence", other)),
        };
        file.seek(offset, file.or_abstain(Collective::Seek, whence)?)
    })
}

/// Gives where the pointer is. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_position(
    sharedfp: *const mapmoor_sharedfp,
    position: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (file, position) =
            unsafe { (&handle(sharedfp, "sharedfp")?.0, out(position, "position")?) };
        position.write(file.position());
        Ok(())
    })
}

/// Hands every rank's pending records to the system, so that other readers see them, and reports
/// any that were lost. It does not wait for the disk. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_flush(sharedfp: *mut mapmoor_sharedfp) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    guard(|| unsafe { handle(sharedfp, "sharedfp")? }.0.flush())
}

/// Flushes, waits until every rank has, and reports any records that were lost. Collective. The
/// handle is freed whatever the status. NULL does nothing. No other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_close(sharedfp: *mut mapmoor_sharedfp) -> mapmoor_status {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    guard(|| unsafe { args::take(sharedfp) }.map_or(Ok(()), |file| file.0.close()))
}

/// Flushes and frees the handle without waiting for the other ranks, as a rank must that has failed.
/// Their collective calls then fail with `MAPMOOR_ERROR_PEER_GONE`. Records that are lost are
/// reported on standard error. NULL does nothing. No other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_sharedfp_leave(sharedfp: *mut mapmoor_sharedfp) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(sharedfp) }
}
