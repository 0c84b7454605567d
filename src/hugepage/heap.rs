//! Carves blocks out of chunks, which are mappings. It makes no system call, and never touches a
//! chunk's memory: so lazy pages stay untouched, a block needs no header, and a bad `free` is always
//! noticed.
//!
//! A chunk is a row of spans, each a whole number of units. A span is a hole, one block, or a slab of
//! equal slots for small blocks. Holes are merged with their neighbours and listed by size.
//!
//! Freeing allocates nothing. Whatever else does can fail, and then changes nothing.
#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::ops::Range;

use super::chunks::{Chunk, ChunkId, Chunks};
use super::spans::{List, NONE, Span, SpanId, Spans, Use};
use crate::sys::huge::Pages;

/// The least size and alignment of a block: a cache line.
const GRAIN: usize = 64;
/// Spans are multiples of this, whatever the size of the system's pages.
const UNIT: usize = 4096;
const MAX_SLOT: usize = 16 << 10;
const BINS: usize = u128::BITS as usize;
/// How many holes of one bin are tried before the next bin.
const TRIES: usize = 8;

/// The bin of a count: its own up to 16, then one of eight for each doubling.
#[inline]
fn bin(count: usize) -> usize {
    let shift = (count | 8).ilog2() as usize - 3;
    (shift * 8 + (count >> shift)).min(BINS - 1)
}

/// A bit for each slot of a slab.
#[inline]
fn all_slots(slot: usize) -> u64 {
    if slot <= 1024 { u64::MAX } else { u16::MAX.into() }
}

/// What a new block needs. Alignments are powers of two, or 0.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Not 0.
    pub size: usize,
    pub alignment: usize,
    /// What the caller asked for, and so must be kept when the block is resized.
    asked_alignment: usize,
}

impl Layout {
    /// A block of whole pages also starts on one.
    #[inline]
    pub fn new(size: usize, asked_alignment: usize, page_size: usize) -> Self {
        let natural = if size & (page_size - 1) == 0 { page_size } else { GRAIN };
        Self { size, alignment: asked_alignment.max(natural).max(GRAIN), asked_alignment }
    }

    /// Another size, at the same alignment.
    pub fn with_size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// The size of the slots that suit it, if it is a small block.
    #[inline]
    fn slot_size(self) -> Option<usize> {
        (self.size <= MAX_SLOT && self.alignment <= UNIT).then(|| {
            let step = self.alignment.max((1 << self.size.ilog2()) / 8);
            (self.size + step - 1) & !(step - 1)
        })
    }

    /// The bytes of a hole that it needs: for a small block, those of a whole slab.
    pub fn footprint(self) -> usize {
        let slab = |slot| slot * all_slots(slot).count_ones() as usize;
        self.slot_size().map_or(self.size, slab).next_multiple_of(UNIT)
    }
}

/// A live block.
pub struct Block {
    chunk: ChunkId,
    span: SpanId,
    slot: u32,
    pub size: usize,
    /// At least what was asked for.
    pub alignment: usize,
}

/// Chunks, and the blocks in them.
pub struct Heap {
    /// Whether each block has a whole chunk.
    is_undivided: bool,
    chunks: Chunks,
    /// Those that hold no block, oldest first. The cache's limit keeps them few.
    idle_chunks: Vec<ChunkId>,
    spans: Spans,
    holes: [List; BINS],
    /// A bit for each list of holes that is not empty.
    filled: u128,
    /// Slabs with a free slot.
    slabs: [List; BINS],
    held: usize,
    idle: usize,
}

impl Heap {
    pub fn new(is_undivided: bool) -> Self {
        Self {
            is_undivided,
            chunks: Chunks::new(),
            idle_chunks: Vec::new(),
            spans: Spans::new(),
            holes: [List::EMPTY; BINS],
            filled: 0,
            slabs: [List::EMPTY; BINS],
            held: 0,
            idle: 0,
        }
    }

    /// The bytes in all chunks.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The bytes in chunks that hold no block.
    pub fn idle(&self) -> usize {
        self.idle
    }

    /// Gives the address of a new block, if there is room.
    #[inline]
    pub fn alloc(&mut self, layout: Layout) -> Result<Option<usize>, TryReserveError> {
        match layout.slot_size().map_or(NONE, |slot| self.slabs[bin(slot / GRAIN)].first()) {
            NONE => self.alloc_in_any_hole(layout),
            slab => Ok(Some(self.take_slot(slab))),
        }
    }

    fn alloc_in_any_hole(&mut self, layout: Layout) -> Result<Option<usize>, TryReserveError> {
        self.spans.reserve()?;
        Ok(self.find_hole(layout).map(|hole| self.alloc_in(hole, layout)))
    }

    /// Takes a new chunk, and gives the address of a block at its start.
    pub fn grow(&mut self, pages: Pages, layout: Layout) -> Result<usize, TryReserveError> {
        let range = pages.range();
        let units = if self.is_undivided { 1 } else { range.len() / UNIT };
        let mut spans = Vec::new();
        spans.try_reserve_exact(units)?;
        spans.resize(units, NONE);
        self.spans.reserve()?;
        self.idle_chunks.try_reserve(self.chunks.len() + 1 - self.idle_chunks.len())?;

        let chunk = self.chunks.add(Chunk { pages, spans, busy: 0 })?;
        self.held += range.len();
        self.idle += range.len();
        let hole = self.add_hole(chunk, range);
        Ok(self.alloc_in(hole, layout))
    }

    /// The live block that starts at `address`.
    #[inline(always)]
    pub fn find(&mut self, address: usize) -> Option<Block> {
        let chunk = self.chunks.find(address)?;
        let id = *self.chunks[chunk].spans.get(self.unit(chunk, address))?;
        let span = &self.spans[id];
        let offset = address.checked_sub(span.start).filter(|_| address < span.end)?;
        let (slot, size, alignment) = match span.used_as {
            Use::Block { alignment } if offset == 0 => (0, span.end - span.start, alignment),
            Use::Slab { slot: size, live } => {
                let (slot, rest) = (offset as u32 / size, offset as u32 % size);
                if rest != 0 || live.checked_shr(slot)? & 1 == 0 {
                    return None;
                }
                // A slab does not remember what was asked for, so this is what every slot has.
                (slot, size as usize, UNIT.min(1 << size.trailing_zeros()))
            }
            _ => return None,
        };
        Some(Block { chunk, span: id, slot, size, alignment })
    }

    /// The chunk of a block.
    pub fn pages(&self, block: &Block) -> &Pages {
        &self.chunks[block.chunk].pages
    }

    /// Frees a block. Gives its chunk, if that is idle now.
    #[inline]
    pub fn free(&mut self, block: Block) -> Option<&Pages> {
        let Block { chunk: chunk_id, span: id, .. } = block;
        if let Use::Slab { live, .. } = &mut self.spans[id].used_as {
            let was_full = *live == all_slots(block.size);
            *live &= !(1 << block.slot);
            if !was_full && *live != 0 {
                return None;
            }
            let list = &mut self.slabs[bin(block.size / GRAIN)];
            if was_full {
                self.spans.link(list, id);
                return None;
            }
            // The last slab of a size stays, for a program that takes and frees one block in turn.
            if !self.spans.is_alone(id) {
                self.spans.unlink(list, id);
                self.dissolve(chunk_id, id);
            }
        } else {
            self.dissolve(chunk_id, id);
        }
        let chunk = &mut self.chunks[chunk_id];
        chunk.busy -= 1;
        (chunk.busy == 0).then(|| {
            self.idle += chunk.pages.range().len();
            self.idle_chunks.push(chunk_id);
            &chunk.pages
        })
    }

    /// Gives up the oldest idle chunk that is `unwanted`.
    pub fn evict(&mut self, unwanted: impl Fn(&Pages) -> bool) -> Option<Pages> {
        let index = self.idle_chunks.iter().position(|&id| unwanted(&self.chunks[id].pages))?;
        let chunk = self.chunks.remove(self.idle_chunks.remove(index));
        let (start, mut unit) = (chunk.pages.range().start, 0);
        while let Some(&id) = chunk.spans.get(unit) {
            match self.spans[id].used_as {
                Use::Slab { slot, .. } => {
                    self.spans.unlink(&mut self.slabs[bin(slot as usize / GRAIN)], id);
                }
                _ => self.unlist_hole(id),
            }
            unit = (self.spans.remove(id).end - start) / UNIT;
        }
        self.held -= chunk.pages.range().len();
        self.idle -= chunk.pages.range().len();
        Some(chunk.pages)
    }

    /// One of the smallest holes that suit a block.
    fn find_hole(&self, layout: Layout) -> Option<SpanId> {
        let size = layout.footprint();
        let suits = |&id: &SpanId| {
            let Span { start, end, .. } = self.spans[id];
            let padding = start.wrapping_neg() & (layout.alignment - 1);
            match self.is_undivided {
                true => padding == 0 && (size..=size + size / 4).contains(&(end - start)),
                false => (end - start).saturating_sub(padding) >= size,
            }
        };
        let mut bins = self.filled & (u128::MAX << bin(size / UNIT));
        while bins != 0 {
            let holes = self.spans.iter(self.holes[bins.trailing_zeros() as usize]).take(TRIES);
            // Always leaning to one end of memory lets the chunks at the other end drain.
            if let Some(hole) = holes.filter(suits).max_by_key(|&id| self.spans[id].start) {
                return Some(hole);
            }
            bins &= bins - 1;
        }
        None
    }

    fn alloc_in(&mut self, hole: SpanId, layout: Layout) -> usize {
        self.unlist_hole(hole);
        let room = self.spans.remove(hole);
        let chunk = self.chunk_at(room.start);
        let start = room.start.next_multiple_of(layout.alignment);
        let end = if self.is_undivided { room.end } else { start + layout.footprint() };
        for rest in [room.start..start, end..room.end] {
            if !rest.is_empty() {
                self.add_hole(chunk, rest);
            }
        }
        let Some(slot) = layout.slot_size() else {
            self.add_span(chunk, start..end, Use::Block { alignment: layout.asked_alignment });
            self.mark_busy(chunk);
            return start;
        };
        let slab = self.add_span(chunk, start..end, Use::Slab { slot: slot as u32, live: 0 });
        let units = self.unit(chunk, start)..self.unit(chunk, end);
        self.chunks[chunk].spans[units].fill(slab);
        self.spans.link(&mut self.slabs[bin(slot / GRAIN)], slab);
        self.take_slot(slab)
    }

    #[inline(always)]
    fn take_slot(&mut self, slab: SpanId) -> usize {
        let span = &mut self.spans[slab];
        let Use::Slab { slot, live } = &mut span.used_as else { unreachable!("not a slab") };
        let (slot, index, was_empty) = (*slot as usize, live.trailing_ones(), *live == 0);
        let address = span.start + index as usize * slot;
        *live |= 1 << index;
        if *live == all_slots(slot) {
            self.spans.unlink(&mut self.slabs[bin(slot / GRAIN)], slab);
        }
        if was_empty {
            let chunk = self.chunk_at(address);
            self.mark_busy(chunk);
        }
        address
    }

    fn chunk_at(&mut self, address: usize) -> ChunkId {
        self.chunks.find(address).expect("every span lies in a chunk")
    }

    /// Which unit of its chunk an address lies in.
    #[inline]
    fn unit(&self, chunk: ChunkId, address: usize) -> usize {
        (address - self.chunks[chunk].pages.range().start) / UNIT
    }

    fn mark_busy(&mut self, id: ChunkId) {
        let chunk = &mut self.chunks[id];
        chunk.busy += 1;
        if chunk.busy == 1 {
            self.idle -= chunk.pages.range().len();
            self.idle_chunks.retain(|&idle| idle != id);
        }
    }

    /// Makes one hole of a span and the holes beside it.
    fn dissolve(&mut self, chunk: ChunkId, id: SpanId) {
        let mut hole = self.spans.remove(id);
        let table = &self.chunks[chunk].spans;
        let before = self.unit(chunk, hole.start).checked_sub(1).map(|unit| table[unit]);
        let after = table.get(self.unit(chunk, hole.end)).copied();
        for neighbour in [before, after].into_iter().flatten() {
            if matches!(self.spans[neighbour].used_as, Use::Hole) {
                self.unlist_hole(neighbour);
                let other = self.spans.remove(neighbour);
                hole = hole.start.min(other.start)..hole.end.max(other.end);
            }
        }
        self.add_hole(chunk, hole);
    }

    fn add_span(&mut self, chunk: ChunkId, range: Range<usize>, used_as: Use) -> SpanId {
        let id = self.spans.add(range.clone(), used_as);
        let (first, last) = (self.unit(chunk, range.start), self.unit(chunk, range.end) - 1);
        let table = &mut self.chunks[chunk].spans;
        table[first] = id;
        if let Some(last) = table.get_mut(last) {
            *last = id;
        }
        id
    }

    fn add_hole(&mut self, chunk: ChunkId, range: Range<usize>) -> SpanId {
        let bin = bin(range.len() / UNIT);
        let id = self.add_span(chunk, range, Use::Hole);
        self.spans.link(&mut self.holes[bin], id);
        self.filled |= 1 << bin;
        id
    }

    fn unlist_hole(&mut self, id: SpanId) {
        let bin = bin((self.spans[id].end - self.spans[id].start) / UNIT);
        self.spans.unlink(&mut self.holes[bin], id);
        if self.holes[bin].first() == NONE {
            self.filled &= !(1 << bin);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_slot_holds_its_block_aligned_and_each_size_has_its_own_bin(
            [size, other] in [1..=MAX_SLOT, 1..=MAX_SLOT],
            shift in 0..=12u32,
        ) {
            let slot = |size| Layout::new(size, 1 << shift, 2 << 20).slot_size().unwrap();
            let waste = slot(size) - size;
            prop_assert!(slot(size) % GRAIN.max(1 << shift) == 0);
            prop_assert!(waste < GRAIN.max(1 << shift).max(size / 8));
            prop_assert_eq!(bin(slot(size) / GRAIN) == bin(slot(other) / GRAIN), slot(size) == slot(other));
        }
    }

    #[test]
    fn bins_never_go_down() {
        assert!((1..1 << 20).map(bin).is_sorted());
        assert_eq!(bin(usize::MAX), BINS - 1);
    }
}
