//! File mapping, shared memory and huge pages for C and C++ runtimes.
//!
//! Each part is a module with a safe API. The C API in `mapmoor.h` only translates to these.

mod error;
#[cfg(feature = "capi")]
mod ffi;
pub mod hugepage;
pub mod loader;
mod range;
pub mod settings;
mod sys;
mod units;

pub use error::{Error, ErrorKind, Result};
