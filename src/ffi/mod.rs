//! The C API. Each function checks its pointers, calls the core and stores the result.
//!
//! `include/mapmoor.h` is generated from this folder, so doc comments here speak to C programmers.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]
#![allow(dead_code, reason = "some constants are only for the header")]

mod arena;
mod args;
mod cache;
mod hugepage;
mod loader;
mod queue;
mod segment;
mod sharedfp;
mod shm;
mod status;

use std::ffi::c_char;

/// The release that this header belongs to: its first number.
pub const MAPMOOR_VERSION_MAJOR: u32 = 1;
/// Its second number, which grows when the API does.
pub const MAPMOOR_VERSION_MINOR: u32 = 1;
/// Its third number.
pub const MAPMOOR_VERSION_PATCH: u32 = 0;

/// Gives the version of the library that is running, such as "1.1.0". The text is static.
/// Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn mapmoor_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
