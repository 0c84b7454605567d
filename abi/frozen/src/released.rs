//! The C API as released. `make freeze` writes this file; a released line must never change.

use std::ffi::*;

pub type mapmoor_switch = u32;
pub const MAPMOOR_DEFAULT: mapmoor_switch = 0;
pub const MAPMOOR_ON: mapmoor_switch = 1;
pub const MAPMOOR_OFF: mapmoor_switch = 2;
pub enum mapmoor_loader {}
pub type mapmoor_loader_mode = u32;
pub const MAPMOOR_LOADER_LAZY: mapmoor_loader_mode = 0;
pub const MAPMOOR_LOADER_LOCK: mapmoor_loader_mode = 1;
pub const MAPMOOR_LOADER_TRY_LOCK: mapmoor_loader_mode = 2;
pub const MAPMOOR_LOADER_PREFETCH: mapmoor_loader_mode = 3;
pub const MAPMOOR_LOADER_TO_END: u64 = 0xFFFF_FFFF_FFFF_FFFF;
#[repr(C)]
pub struct mapmoor_loader_options {
    pub struct_size: u32,
    pub mode: mapmoor_loader_mode,
    pub prefetch: mapmoor_switch,
    pub alignment: u32,
}
pub type mapmoor_loader_free_fn =
    unsafe extern "C" fn(context: *mut c_void, data: *mut c_void, size: usize);
#[repr(C)]
pub struct mapmoor_loader_buffer {
    pub data: *const c_void,
    pub size: u64,
    pub free_fn: mapmoor_loader_free_fn,
    pub context: *mut c_void,
    pub locked: u32,
}
pub type mapmoor_status = i32;
pub const MAPMOOR_OK: mapmoor_status = 0;
pub const MAPMOOR_ERROR_INVALID_ARGUMENT: mapmoor_status = 1;
pub const MAPMOOR_ERROR_OUT_OF_RANGE: mapmoor_status = 2;
pub const MAPMOOR_ERROR_NOT_FOUND: mapmoor_status = 3;
pub const MAPMOOR_ERROR_IN_USE: mapmoor_status = 4;
pub const MAPMOOR_ERROR_DENIED: mapmoor_status = 5;
pub const MAPMOOR_ERROR_NO_SPACE: mapmoor_status = 6;
pub const MAPMOOR_ERROR_NO_MEMORY: mapmoor_status = 7;
pub const MAPMOOR_ERROR_IO: mapmoor_status = 8;
pub const MAPMOOR_ERROR_UNSUPPORTED: mapmoor_status = 9;
pub const MAPMOOR_ERROR_TIMEOUT: mapmoor_status = 10;
pub const MAPMOOR_ERROR_PEER_GONE: mapmoor_status = 11;
pub const MAPMOOR_ERROR_MISMATCH: mapmoor_status = 12;
pub const MAPMOOR_ERROR_CORRUPT: mapmoor_status = 13;
pub const MAPMOOR_ERROR_LOCK_REFUSED: mapmoor_status = 14;
pub const MAPMOOR_ERROR_CANCELLED: mapmoor_status = 15;
pub const MAPMOOR_ERROR_INTERNAL: mapmoor_status = 16;
extern "C" {
    pub fn mapmoor_loader_open(
        path: *const c_char,
        options: *const mapmoor_loader_options,
        loader: *mut *mut mapmoor_loader,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_open_fd(
        fd: i32,
        offset: u64,
        length: u64,
        options: *const mapmoor_loader_options,
        loader: *mut *mut mapmoor_loader,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_size(loader: *const mapmoor_loader, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_loader_load(
        loader: *const mapmoor_loader,
        offset: u64,
        size: u64,
        buffer: *mut mapmoor_loader_buffer,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_load_into(
        loader: *const mapmoor_loader,
        offset: u64,
        size: u64,
        destination: *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_close(loader: *mut mapmoor_loader);
    pub fn mapmoor_version() -> *const c_char;
    pub fn mapmoor_last_error() -> *const c_char;
    pub fn mapmoor_last_os_error() -> i32;
}
