//! The huge page allocator, through its public API.
#![allow(clippy::undocumented_unsafe_blocks)]

#[path = "../common/mod.rs"]
mod common;

mod blocks;
#[cfg(target_os = "linux")]
mod fork;
mod hints;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod segments;
#[cfg(target_os = "linux")]
mod sources;
mod threads;

use std::ptr::NonNull;

use mapmoor::hugepage::{self, Options};

const MIB: u64 = 1 << 20;

/// Runs `body` in a process of its own, since the allocator's state is the process's.
fn alone(body: impl FnOnce()) {
    #[cfg(target_os = "linux")]
    machine::with_pool(0, body);
    #[cfg(not(target_os = "linux"))]
    common::role("alone", |_| body()).spawn(&[]).finish();
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

#[track_caller]
fn alloc(size: u64) -> NonNull<u8> {
    hugepage::alloc(size, 0, &Options::default()).unwrap()
}

#[track_caller]
fn free(block: NonNull<u8>) {
    unsafe { hugepage::free(block) }.unwrap();
}

fn bytes<'a>(block: NonNull<u8>, size: u64) -> &'a mut [u8] {
    unsafe { std::slice::from_raw_parts_mut(block.as_ptr(), size as usize) }
}
