//! File mapping, shared memory and huge pages for C and C++ runtimes.
//!
//! Each part is a module with a safe API. The C API in `mapmoor.h` only translates to these.
#![cfg_attr(not(feature = "capi"), allow(dead_code))]

pub mod arena;
mod error;
#[cfg(feature = "capi")]
mod ffi;
mod group;
pub mod hugepage;
pub mod inventory;
pub mod loader;
mod range;
mod segment;
pub mod settings;
pub mod sharedfp;
pub mod shm;
mod sys;
mod units;

pub use error::{Error, ErrorKind, Result};
pub use segment::huge::HugePages;
pub use units::Bytes;
