//! File mapping, shared memory and huge pages for C and C++ runtimes.
//!
//! Each part is a module. The C API in `mapmoor.h` only translates to these.
#![cfg_attr(not(feature = "capi"), allow(dead_code))]

// The parts. None uses another, except that `inventory` lists arenas and `cache` takes loaders.
// The private modules of `segment` are shared by all.
pub mod arena;
pub mod cache;
pub mod hugepage;
pub mod inventory;
pub mod loader;
pub mod queue;
pub mod segment;
pub mod sharedfp;
pub mod shm;

#[cfg(feature = "capi")]
mod ffi;
#[cfg(all(feature = "internal", target_os = "linux"))]
#[doc(hidden)]
pub mod internal;

// What the parts share. Each uses only those below it.
mod group;

mod sync;

mod liveness;
mod pages;
mod wait;

mod memory;

mod log;

pub mod settings;

mod hash;
mod range;
mod sys;

mod error;
mod units;

pub use error::{Error, ErrorKind, Result};
pub use segment::huge::HugePages;
pub use units::Bytes;

/// The same cases at every run, and no file of failures in the tree.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
