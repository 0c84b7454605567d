//! The System V segment of an arena, which carries the proof that it is ours.
//!
//! Format 1, in the machine's byte order: the records from offset 0, padding, and a [`Trailer`] in
//! the last 64 bytes. The padding makes the size `SIGNATURE` modulo 4096, so that a search for our
//! segments need not attach to other programs'.
//!
//! The creator makes the segment with the mode `UNBORN`, attaches, writes the trailer, and sets the
//! real mode. It stays attached until it has removed the segment. So one of ours that nobody is
//! attached to is stale; before its birth, only if its creator has also ended.

use std::mem::offset_of;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::access::Mode;
use super::huge::HugePages;
use super::{if_found, space};
use crate::Result;
use crate::error::{Context, ensure};
use crate::sys::peer;
use crate::sys::region::{Region, shared_struct};
use crate::sys::shared_types::Status;
use crate::sys::sysv::Segment;

const MAGIC: u64 = u64::from_le_bytes(*b"mapmoorA");
const VERSION: u32 = 1;
const SIGNATURE: u64 = 0xec0;
/// A mode that gives others nothing that they can use, and that no program has cause to choose.
const UNBORN: u32 = 0o601;

shared_struct! {
    pub struct Trailer: 64 bytes {
        magic: AtomicU64,
        version: AtomicU32,
        /// The segment's id, so that a copy of an arena's bytes is not taken for an arena.
        id: AtomicU32,
        /// The bytes that records may use.
        capacity: AtomicU64,
        /// Where the next record goes.
        pub cursor: AtomicU64,
    }
}

/// The trailer of a writable arena.
#[inline]
pub fn trailer(region: &Region) -> &Trailer {
    region.get(region.len() - size_of::<Trailer>())
}

/// Whether a segment of this size could be ours.
pub fn has_signature(size: u64) -> bool {
    size % 4096 == SIGNATURE
}

/// Whether a segment is ours, and its creator has not finished it.
pub fn is_unborn(status: &Status) -> bool {
    has_signature(status.size) && status.mode == UNBORN
}

/// Makes and attaches a segment for `capacity` bytes of records, unless the key is taken.
pub fn create(
    key: i32,
    capacity: u64,
    mode: Mode,
    huge: HugePages,
) -> Result<Option<(Segment, Region)>> {
    let used = capacity + size_of::<Trailer>() as u64;
    let short = 4096 - SIGNATURE;
    let size = (used + short).next_multiple_of(huge.unit().max(4096)) - short;
    let Some(segment) = space::system_v(key, size, UNBORN, huge)? else { return Ok(None) };
    let finish = || {
        let region = segment.attach(true).context(|| "cannot attach it")?;
        huge.secure(&region, region.len() - 1)?;
        let trailer = trailer(&region);
        trailer.version.store(VERSION, Relaxed);
        trailer.id.store(segment.0 as u32, Relaxed);
        trailer.capacity.store(capacity, Relaxed);
        trailer.magic.store(MAGIC, Release);
        segment.set_mode(mode.bits()).context(|| "cannot set its mode")?;
        Ok(Some((segment, region)))
    };
    finish().inspect_err(|_| drop(segment.remove()))
}

/// The capacity of an attached segment, if it is ours.
pub fn capacity(segment: Segment, region: &Region) -> Result<Option<u64>> {
    /// By a raw copy, since some processors cannot load 64 bits atomically from read-only memory.
    fn field<const N: usize>(region: &Region, offset: usize) -> [u8; N] {
        let mut bytes = [0; N];
        region.read(region.len() - size_of::<Trailer>() + offset, &mut bytes);
        bytes
    }
    if !has_signature(region.len() as u64)
        || field(region, offset_of!(Trailer, magic)) != MAGIC.to_ne_bytes()
        || field(region, offset_of!(Trailer, id)) != segment.0.to_ne_bytes()
    {
        return Ok(None);
    }
    let version = u32::from_ne_bytes(field(region, offset_of!(Trailer, version)));
    ensure!(
        version <= VERSION,
        Unsupported,
        "it has format {version}, from a later mapmoor than this one"
    );
    let capacity = u64::from_ne_bytes(field(region, offset_of!(Trailer, capacity)));
    let room = (region.len() - size_of::<Trailer>()) as u64;
    ensure!(version == VERSION && capacity <= room, Corrupt, "its trailer holds junk");
    Ok(Some(capacity))
}

/// An arena, as seen from outside.
pub struct Found {
    pub status: Status,
    pub capacity: u64,
    pub is_stale: bool,
}

/// Looks at a segment. Gives `None` if it is not ours, or is gone.
pub fn examine(segment: Segment) -> Result<Option<Found>> {
    let Some(status) = if_found(segment.status())? else { return Ok(None) };
    if is_unborn(&status) {
        let is_stale = status.attachments == 0 && peer::has_ended(status.creator_pid);
        return Ok(Some(Found { status, capacity: status.size, is_stale }));
    } else if !has_signature(status.size) {
        return Ok(None);
    }
    let Some(region) = if_found(segment.attach(false))? else { return Ok(None) };
    let is_stale = status.attachments == 0;
    Ok(capacity(segment, &region)?.map(|capacity| Found { status, capacity, is_stale }))
}

/// Removes a segment if it is ours and stale, and says whether it did.
pub fn reclaim(segment: Segment) -> Result<bool> {
    let is_unattached = || segment.status().is_ok_and(|status| status.attachments == 0);
    // Asked again at the end, in case a reader has come meanwhile.
    if is_unattached() && examine(segment)?.is_some_and(|found| found.is_stale) && is_unattached() {
        if_found(segment.remove()).context(|| "cannot remove it")?;
        return Ok(true);
    }
    Ok(false)
}
