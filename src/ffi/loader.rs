//! The loader: byte ranges of a file, without copying.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use super::args::{self, mapmoor_switch};
use super::status::{guard, mapmoor_status, quick_guard};
use crate::error::Context;
use crate::loader::{Buffer, Loader, Mode, Options, View};
use crate::{ErrorKind, Result, settings, sys};

/// An open file, or a part of one.
pub struct mapmoor_loader(pub(super) Loader);

/// What a load does with its pages: a `MAPMOOR_LOADER_*` mode. The numbers are those of
/// ExecuTorch's `MlockConfig`.
pub type mapmoor_loader_mode = u32;

/// Pages are read when they are first touched.
pub const MAPMOOR_LOADER_LAZY: mapmoor_loader_mode = 0;
/// Pages are read and locked in memory until the buffer is freed, or else the load fails with
/// `MAPMOOR_ERROR_LOCK_REFUSED`.
pub const MAPMOOR_LOADER_LOCK: mapmoor_loader_mode = 1;
/// As `MAPMOOR_LOADER_LOCK`, but a refusal gives a buffer that is not locked.
pub const MAPMOOR_LOADER_TRY_LOCK: mapmoor_loader_mode = 2;
/// As `MAPMOOR_LOADER_LAZY`, with prefetch on by default.
pub const MAPMOOR_LOADER_PREFETCH: mapmoor_loader_mode = 3;

/// As a length: all of the file from the offset on.
pub const MAPMOOR_LOADER_TO_END: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// How to open a loader. A zero field means the default.
#[repr(C)]
pub struct mapmoor_loader_options {
    /// `sizeof(mapmoor_loader_options)`.
    pub struct_size: u32,
    /// What a load does with its pages.
    pub mode: mapmoor_loader_mode,
    /// Whether up to four threads read each loaded range, and a little past it, ahead of its use.
    /// The default is on in mode `MAPMOOR_LOADER_PREFETCH`, and `MAPMOOR_PREFETCH` otherwise.
    pub prefetch: mapmoor_switch,
    /// A load at a multiple of this has an address that is one too. A part of a file that starts
    /// elsewhere is served as copies. A power of two up to 4096; the default is 16.
    pub alignment: u32,
}

/// Frees a buffer, given its own `context`, `data` and `size`. Any thread may call it, once, before
/// or after the loader is closed. This is the type of ExecuTorch's `FreeableBuffer::FreeFn`.
pub type mapmoor_loader_free_fn =
    unsafe extern "C" fn(context: *mut c_void, data: *mut c_void, size: usize);

/// Loaded bytes, which belong to the caller until it calls `free_fn`.
#[repr(C)]
pub struct mapmoor_loader_buffer {
    /// The bytes, which are read-only. NULL if there are none; freeing is then optional.
    pub data: *const c_void,
    /// How many bytes there are.
    pub size: u64,
    /// Frees the buffer. Never NULL.
    pub free_fn: mapmoor_loader_free_fn,
    /// The first argument of `free_fn`.
    pub context: *mut c_void,
    /// 1 if the load locked every page of the buffer in memory, or else 0.
    pub locked: u32,
}

impl From<Buffer> for mapmoor_loader_buffer {
    #[inline]
    fn from(buffer: Buffer) -> Self {
        Self {
            data: if buffer.is_empty() { ptr::null() } else { buffer.as_ptr().cast() },
            size: buffer.len() as u64,
            free_fn: if buffer.is_locked() { free::<true> } else { free::<false> },
            locked: buffer.is_locked().into(),
            context: buffer.into_view().map_or(ptr::null(), Arc::into_raw).cast_mut().cast(),
        }
    }
}

unsafe extern "C" fn free<const LOCKED: bool>(
    context: *mut c_void,
    data: *mut c_void,
    size: usize,
) {
    quick_guard(|| {
        if !context.is_null() {
            // SAFETY: the context is the buffer's hold on its view, and comes back only once.
            let view = unsafe { Arc::from_raw(context.cast::<View>()) };
            let start = data.addr() - view.bytes().as_ptr().addr();
            drop(Buffer::new(view, start..start + size, LOCKED));
        }
        Ok(())
    });
}

unsafe fn read_options(options: *const mapmoor_loader_options) -> Result<Options> {
    // SAFETY: the caller passes a struct that is as long as it says, or NULL.
    let options = unsafe { args::options(options)? };
    Ok(Options {
        mode: match options.mode {
            MAPMOOR_LOADER_LAZY => Mode::Lazy,
            MAPMOOR_LOADER_LOCK => Mode::Lock,
            MAPMOOR_LOADER_TRY_LOCK => Mode::TryLock,
            MAPMOOR_LOADER_PREFETCH => Mode::Prefetch,
            mode => return Err(args::unknown("options.mode", mode)),
        },
        prefetch: args::switch(options.prefetch, "options.prefetch")?,
        alignment: Some(options.alignment).filter(|&alignment| alignment != 0),
    })
}

/// Gives 1 if the user has asked, with `MAPMOOR_MAP_MODELS` or `MAPMOOR_FAST`, that a runtime map the
/// models which it would otherwise copy, or else 0. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_maps_models(is_on: *mut u32) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a writable pointer, or NULL.
        let is_on = unsafe { args::out(is_on, "is_on")? }.write(0);
        *is_on = settings::speed_up("MAPMOOR_MAP_MODELS")?.into();
        Ok(())
    })
}

/// Opens the regular file at `path`. `options` may be NULL. The caller owns `*loader`, which is NULL
/// on failure. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_open(
    path: *const c_char,
    options: *const mapmoor_loader_options,
    loader: *mut *mut mapmoor_loader,
) -> mapmoor_status {
    // SAFETY: the caller passes a string, a struct and a writable pointer, or NULL, and answers for
    // the file.
    guard(|| unsafe {
        args::give(loader, "loader", || {
            Loader::map(args::path(path, "path")?, &read_options(options)?).map(mapmoor_loader)
        })
    })
}

/// Opens the `length` bytes at `offset` of the regular file behind `fd` (on Windows, a descriptor of
/// the C runtime). Loads count from `offset`. `length` may be `MAPMOOR_LOADER_TO_END`, and `options`
/// NULL. The caller keeps `fd`, whose position does not move, and may close it at once. The caller
/// owns `*loader`, which is NULL on failure. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_open_fd(
    fd: i32,
    offset: u64,
    length: u64,
    options: *const mapmoor_loader_options,
    loader: *mut *mut mapmoor_loader,
) -> mapmoor_status {
    let open = || {
        // SAFETY: the caller passes a struct, or NULL.
        let options = unsafe { read_options(options)? };
        let file = sys::file::duplicate(fd)
            .context(|| format!("cannot use descriptor {fd}, which must be open for reading"))
            .map_err(|error| error.with_kind(ErrorKind::InvalidArgument))?;
        let length = (length != MAPMOOR_LOADER_TO_END).then_some(length);
        // SAFETY: the caller answers for the file.
        unsafe { Loader::map_file(file, offset, length, &options) }.map(mapmoor_loader)
    };
    // SAFETY: the caller passes a writable pointer, or NULL.
    guard(|| unsafe { args::give(loader, "loader", open) })
}

/// Gives the number of bytes that can be loaded, as it was at opening. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_size(
    loader: *const mapmoor_loader,
    size: *mut u64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (loader, size) = unsafe { (args::handle(loader, "loader")?, args::out(size, "size")?) };
        size.write(loader.0.size());
        Ok(())
    })
}

/// Gives the `size` bytes at `offset`. The caller owns `*buffer`, which may outlive the loader, and
/// is empty on failure. It shows the file itself: touching a part that has since been truncated is
/// fatal. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_load(
    loader: *const mapmoor_loader,
    offset: u64,
    size: u64,
    buffer: *mut mapmoor_loader_buffer,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a writable pointer, or NULL.
        let buffer = unsafe { args::out(buffer, "buffer")? }.write(Buffer::default().into());
        // SAFETY: the caller passes a live handle, or NULL.
        *buffer = unsafe { args::handle(loader, "loader")? }.0.load(offset, size)?.into();
        Ok(())
    })
}

/// Copies the `size` bytes at `offset` into the caller's `destination`, which may be NULL if `size`
/// is 0. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_load_into(
    loader: *const mapmoor_loader,
    offset: u64,
    size: u64,
    destination: *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and `size` writable bytes, or NULL.
    quick_guard(|| unsafe {
        let loader = args::handle(loader, "loader")?;
        loader.0.copy_into(offset, args::out_buffer(destination, size, "destination")?)
    })
}

/// Closes a loader, and stops its prefetch threads. Its buffers stay valid. NULL does nothing. No
/// other thread may be using the loader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_loader_close(loader: *mut mapmoor_loader) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(loader) }
}
