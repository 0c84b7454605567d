//! The layout of a transient segment.
//!
//! Format 1, in the machine's byte order: the contents from offset 0, padding, and a [`Trailer`] at
//! the last multiple of 4096. What follows that multiple is an odd number of bytes above 2048,
//! which depends on the name. With the odd [`MODE`], this lets a search pass over other programs'
//! segments, and nearly all that have other names, without attaching to them.
#![allow(unsafe_code, reason = "declares a layout")]

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::error::{ensure, error};
use crate::segment::name::MAX_NAME;
use crate::sys::region::{Region, shared_struct};
use crate::sys::shared_types::Status;
use crate::{Result, hash};

const MAGIC: u64 = u64::from_le_bytes(*b"mapmoorT");
const VERSION: u32 = 1;
const PAGE: u64 = 4096;
const SIGNATURE: u64 = 0x801;
/// A mode that gives others nothing that they can use, and that no program has cause to choose.
pub const MODE: u32 = 0o610;
/// Where, after the trailer's start, its owner may keep 1024 bytes of its own.
const CONTROL: usize = 1024;
/// Set in the length of a name that its creator has not yet won.
const CLAIMED: u32 = 1 << 31;

/// What a segment holds. Each value is part of the format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Segment = 1,
    Queue = 2,
}

shared_struct! {
    pub struct Trailer: 320 bytes {
        /// Stored last, with `Release`. All but `holders` and `name_len` are fixed from then on.
        magic: AtomicU64,
        version: AtomicU32,
        kind: AtomicU32,
        /// Random, so that a token never leads to a later segment with the same id.
        nonce: AtomicU64,
        /// What the creator asked for: a size or a capacity.
        size: AtomicU64,
        /// What the creator rounded the whole up to, for huge pages, or 1.
        unit: AtomicU32,
        /// How many holders have taken a number.
        holders: AtomicU32,
        /// 0 if it has no name, or no longer.
        name_len: AtomicU32,
        name: [AtomicU8; MAX_NAME],
    }
}

/// What a trailer says.
pub struct Description {
    pub kind: Kind,
    pub nonce: u64,
    pub size: u64,
    pub unit: u32,
    pub name: Vec<u8>,
}

/// How far past a multiple of 4096 the size of a segment with this name is.
fn remainder(name: &[u8]) -> u64 {
    (hash::digest(&[name]) as u64 % PAGE) | SIGNATURE
}

/// The size of a whole segment for `len` bytes of contents. It all but fills whole `unit`s.
pub fn segment_size(len: u64, name: &[u8], unit: u64) -> u64 {
    (len + PAGE).next_multiple_of(unit.max(PAGE)) - PAGE + remainder(name)
}

/// Tells whether a segment of some size could have this name.
pub fn could_be_named(name: &[u8]) -> impl Fn(u64) -> bool {
    let remainder = remainder(name);
    move |size| size % PAGE == remainder
}

/// Whether a segment of this size could be ours.
pub fn has_signature(size: u64) -> bool {
    size & SIGNATURE == SIGNATURE
}

pub fn looks_ours(status: &Status) -> bool {
    has_signature(status.size) && status.mode == MODE
}

/// Where the room for contents ends.
pub fn trailer_offset(region: &Region) -> usize {
    region.len() - region.len() % PAGE as usize
}

pub fn control_offset(region: &Region) -> usize {
    trailer_offset(region) + CONTROL
}

impl Trailer {
    /// That of a region whose length has the signature.
    pub fn of(region: &Region) -> &Self {
        region.get(trailer_offset(region))
    }

    /// A name is only claimed by this.
    pub fn write(&self, description: &Description) {
        self.version.store(VERSION, Relaxed);
        self.kind.store(description.kind as u32, Relaxed);
        self.nonce.store(description.nonce, Relaxed);
        self.size.store(description.size, Relaxed);
        self.unit.store(description.unit, Relaxed);
        self.name.iter().zip(&description.name).for_each(|(to, &byte)| to.store(byte, Relaxed));
        let len = description.name.len() as u32;
        self.name_len.store(if len == 0 { 0 } else { len | CLAIMED }, Relaxed);
        self.magic.store(MAGIC, Release);
    }

    /// `None` if the segment is not ours, or not finished. `room` is the trailer's offset.
    pub fn read(&self, room: usize) -> Result<Option<Description>> {
        if self.magic.load(Acquire) != MAGIC {
            return Ok(None);
        }
        let version = self.version.load(Relaxed);
        ensure!(
            version <= VERSION,
            Unsupported,
            "it has format {version}, from a later mapmoor than this one"
        );
        let read = || {
            let is_stored = |kind: &Kind| *kind as u32 == self.kind.load(Relaxed);
            let name = self.name.get(..(self.name_len.load(Relaxed) & !CLAIMED) as usize)?;
            Some(Description {
                kind: [Kind::Segment, Kind::Queue].into_iter().find(is_stored)?,
                nonce: self.nonce.load(Relaxed),
                size: Some(self.size.load(Relaxed)).filter(|it| (1..=room as u64).contains(it))?,
                unit: Some(self.unit.load(Relaxed)).filter(|it| it.is_power_of_two())?,
                name: name.iter().map(|byte| byte.load(Relaxed)).collect(),
            })
        };
        read().map(Some).ok_or_else(|| error!(Corrupt, "its trailer holds junk"))
    }

    /// Whether it has a name, and not just a claim to one.
    pub fn has_name(&self) -> bool {
        (1..CLAIMED).contains(&self.name_len.load(Relaxed))
    }

    /// False if the claim has been cancelled.
    pub fn confirm_claim(&self) -> bool {
        self.name_len.fetch_and(!CLAIMED, Relaxed) != 0
    }

    /// Does nothing to a name that has been confirmed.
    pub fn cancel_claim(&self) {
        let _ = self.name_len.fetch_update(Relaxed, Relaxed, |len| (len >= CLAIMED).then_some(0));
    }

    /// Takes the name away, and says whether there was one.
    pub fn unlink(&self) -> bool {
        self.name_len.swap(0, Relaxed) != 0
    }

    pub fn count_holder(&self) -> u32 {
        self.holders.fetch_add(1, Relaxed).wrapping_add(1)
    }
}
