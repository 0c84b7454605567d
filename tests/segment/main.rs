//! Segments that real processes attach to later.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod lifetime;
mod locking;
mod mapping;

use std::sync::atomic::AtomicU64;

use mapmoor::Result;
use mapmoor::segment::{Options, Segment};

fn options(choose: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    choose(&mut options);
    options
}

fn create(name: Option<&str>, size: u64) -> Result<Segment> {
    Segment::create(name.map(str::as_bytes), size, &Options::default())
}

fn attach(name_or_token: &str) -> Result<Segment> {
    Segment::attach(name_or_token.as_bytes(), &Options::default())
}

/// A segment's first word.
fn word(segment: &Segment) -> &AtomicU64 {
    // SAFETY: every segment has a whole page, which lasts as long as the handle.
    unsafe { segment.data().cast().as_ref() }
}
