//! The System V segment of an arena, which carries the proof that it is ours.
//!
//! Format 1, in the machine's byte order: the records from offset 0, padding, and a [`Trailer`] in
//! the last 64 bytes. The padding makes the size `SIGNATURE` modulo 4096, so that a search for our
//! segments need not attach to other programs'.
//!
//! The creator makes the segment with the mode `UNFINISHED`, attaches, writes the trailer, and sets
//! the real mode. It stays attached until it has removed the segment.
//!
//! Format 2 is the same, for a persistent arena: one that nobody need be attached to. Release 1.0
//! would take that for stale, but leaves a format that it does not know alone.
#![allow(unsafe_code, reason = "declares a layout")]

use std::mem::offset_of;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cursor::Cursor;
use crate::error::{Context, ensure};
use crate::segment::access::Permissions;
use crate::segment::reserve;
use crate::sys::region::{Region, shared_struct};
use crate::sys::shared_types::Status;
use crate::sys::sysv::Segment;
use crate::{HugePages, Result};

const MAGIC: u64 = u64::from_le_bytes(*b"mapmoorA");
const ORDINARY: u32 = 1;
const PERSISTENT: u32 = 2;
const SIGNATURE: u64 = 0xec0;
/// A mode that gives others nothing that they can use, and that no program has cause to choose.
const UNFINISHED: u32 = 0o601;

shared_struct! {
    struct Trailer: 64 bytes {
        magic: AtomicU64,
        version: AtomicU32,
        /// The segment's id, so that a copy of an arena's bytes is not taken for an arena.
        id: AtomicU32,
        /// The bytes that records may use.
        capacity: AtomicU64,
        cursor: AtomicU64,
    }
}

/// What a trailer says.
#[derive(Clone, Copy)]
pub struct Description {
    /// The bytes that records may use.
    pub capacity: u64,
    pub is_persistent: bool,
}

fn trailer_offset(region: &Region) -> usize {
    region.len() - size_of::<Trailer>()
}

/// The cursor of a writable arena.
pub fn cursor(region: &Region, capacity: u64) -> Cursor<'_> {
    Cursor::new(&region.get::<Trailer>(trailer_offset(region)).cursor, capacity)
}

/// Whether a segment of this size could be ours.
pub fn has_signature(size: u64) -> bool {
    size % 4096 == SIGNATURE
}

/// Whether a segment is ours, and its creator has not finished it.
pub fn is_unfinished(status: &Status) -> bool {
    has_signature(status.size) && status.mode == UNFINISHED
}

/// The least size that has room for the trailer, has the signature, and all but fills whole
/// `unit`s.
fn segment_size(capacity: u64, unit: u64) -> u64 {
    let short_by = 4096 - SIGNATURE;
    (capacity + size_of::<Trailer>() as u64 + short_by).next_multiple_of(unit.max(4096)) - short_by
}

/// Makes and attaches a segment, unless the key is taken.
pub fn create(
    key: i32,
    Description { capacity, is_persistent }: Description,
    permissions: Permissions,
    huge: HugePages,
) -> Result<Option<(Segment, Region)>> {
    let size = segment_size(capacity, huge.unit());
    let Some(segment) = reserve::system_v(key, size, UNFINISHED, huge)? else { return Ok(None) };
    let finish = || {
        let region = segment.attach(true).context(|| "cannot attach it")?;
        huge.take_page(&region, trailer_offset(&region))?;
        let trailer = region.get::<Trailer>(trailer_offset(&region));
        trailer.version.store(if is_persistent { PERSISTENT } else { ORDINARY }, Relaxed);
        trailer.id.store(segment.0 as u32, Relaxed);
        trailer.capacity.store(capacity, Relaxed);
        trailer.magic.store(MAGIC, Release);
        segment.set_mode(permissions.bits()).context(|| "cannot set its mode")?;
        Ok(Some((segment, region)))
    };
    finish().inspect_err(|_| drop(segment.remove()))
}

/// By a copy, since some processors cannot load 64 bits atomically from read-only memory.
fn field<const N: usize>(region: &Region, offset: usize) -> [u8; N] {
    let mut bytes = [0; N];
    region.read(trailer_offset(region) + offset, bytes.as_mut_slice().into());
    bytes
}

/// Where the cursor stands, in an arena that may be read-only.
pub fn used(region: &Region) -> u64 {
    let read = || u64::from_ne_bytes(field(region, offset_of!(Trailer, cursor)));
    // A copy that a writer interrupts may mix two values, which a second copy shows.
    std::iter::repeat_with(|| (read(), read())).find(|(a, b)| a == b).map_or(0, |(used, _)| used)
}

/// What the trailer of an attached segment says, if it is ours.
pub fn describe(segment: Segment, region: &Region) -> Result<Option<Description>> {
    if !has_signature(region.len() as u64)
        || field(region, offset_of!(Trailer, magic)) != MAGIC.to_ne_bytes()
        || field(region, offset_of!(Trailer, id)) != segment.0.to_ne_bytes()
    {
        return Ok(None);
    }
    let version = u32::from_ne_bytes(field(region, offset_of!(Trailer, version)));
    ensure!(
        version <= PERSISTENT,
        Unsupported,
        "it has format {version}, from a later mapmoor than this one"
    );
    let capacity = u64::from_ne_bytes(field(region, offset_of!(Trailer, capacity)));
    let fits = capacity <= trailer_offset(region) as u64;
    ensure!(version >= ORDINARY && fits, Corrupt, "its trailer holds junk");
    Ok(Some(Description { capacity, is_persistent: version == PERSISTENT }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_segment_has_the_signature_and_wastes_less_than_a_unit(
            capacity in 1..1u64 << 24,
            unit in prop_oneof![Just(1u64), Just(2 << 20)],
        ) {
            let size = segment_size(capacity, unit);
            prop_assert!(has_signature(size));
            prop_assert!((0..unit.max(4096)).contains(&(size - capacity - 64)));
        }
    }
}
