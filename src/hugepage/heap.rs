//! Carves blocks out of segments. It makes no system call, and never touches a segment's memory:
//! so lazy pages stay untouched, a block needs no header, and a bad `free` is always noticed.
//!
//! A segment is a row of spans, each a whole number of units. A span is a hole, one block, or a
//! slab of equal slots for small blocks. Holes are merged with their neighbours and listed by size.
#![forbid(unsafe_code)]

use std::ops::Range;

use super::spans::{List, NONE, Span, SpanId, Spans, Use};
use crate::sys::huge::Pages;

/// The least size and alignment of a block: a cache line.
pub const GRAIN: usize = 64;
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

/// The size of the slots that suit a block, if it is a small one.
#[inline]
fn slot_size(size: usize, alignment: usize) -> Option<usize> {
    (size <= MAX_SLOT && alignment <= UNIT).then(|| {
        let step = alignment.max((1 << size.ilog2()) / 8);
        (size + step - 1) & !(step - 1)
    })
}

/// A bit for each slot of a slab.
#[inline]
fn all_slots(slot: usize) -> u64 {
    if slot <= 1024 { u64::MAX } else { u16::MAX.into() }
}

/// The bytes of a new segment that a block needs.
pub fn footprint(size: usize, alignment: usize) -> usize {
    let slab = |slot| slot * all_slots(slot).count_ones() as usize;
    slot_size(size, alignment).map_or(size, slab).next_multiple_of(UNIT)
}

struct Segment {
    pages: Pages,
    /// By unit: right for each span's first and last unit and all of a slab's, and stale elsewhere.
    spans: Vec<SpanId>,
    /// How many of its spans hold a live block.
    busy: usize,
}

/// A live block.
pub struct Block {
    segment: usize,
    span: SpanId,
    slot: u32,
    pub size: usize,
    pub alignment: usize,
}

/// Segments, and the blocks in them. Alignments are powers of two, and at least [`GRAIN`].
pub struct Heap {
    /// In order of address.
    segments: Vec<Segment>,
    starts: Vec<usize>,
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
    pub fn new() -> Self {
        Self {
            segments: Vec::new(),
            starts: Vec::new(),
            spans: Spans::new(),
            holes: [List::EMPTY; BINS],
            filled: 0,
            slabs: [List::EMPTY; BINS],
            held: 0,
            idle: 0,
        }
    }

    /// The bytes in all segments.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The bytes in segments that hold no block.
    pub fn idle(&self) -> usize {
        self.idle
    }

    /// Gives the address of a new block, if there is room. `size` is not zero.
    #[inline]
    pub fn alloc(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let slab = slot_size(size, alignment).map(|slot| self.slabs[bin(slot / GRAIN)].first());
        if let Some(slab) = slab.filter(|&slab| slab != NONE) {
            return Some(self.take_slot(slab));
        }
        self.alloc_in_hole(size, alignment)
    }

    #[inline(never)]
    fn alloc_in_hole(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let hole = self.find_hole(footprint(size, alignment), alignment, usize::MAX)?;
        Some(self.alloc_in(hole, size, alignment))
    }

    /// The same for a heap of large blocks, in which each fills its segment.
    #[inline(never)]
    pub fn alloc_whole(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let hole = self.find_hole(size, alignment, size + size / 4)?;
        let Span { start, end, .. } = self.spans[hole];
        (start % alignment == 0).then(|| self.alloc_in(hole, end - start, alignment))
    }

    /// Takes a new segment, and gives the address of a block at its start.
    pub fn grow(&mut self, pages: Pages, size: usize, alignment: usize) -> usize {
        let Range { start, end } = pages.range();
        let index = self.starts.partition_point(|&other| other < start);
        let spans = vec![NONE; (end - start) / UNIT];
        self.starts.insert(index, start);
        self.segments.insert(index, Segment { pages, spans, busy: 0 });
        self.held += end - start;
        self.idle += end - start;
        let hole = self.add_hole(index, start..end);
        self.alloc_in(hole, size, alignment)
    }

    /// The live block that starts at `address`.
    #[inline(always)]
    pub fn find(&self, address: usize) -> Option<Block> {
        let segment = self.segment_at(address)?;
        let id = *self.segments[segment].spans.get((address - self.starts[segment]) / UNIT)?;
        let span = &self.spans[id];
        let offset = address.checked_sub(span.start).filter(|_| address < span.end)?;
        let (slot, size, alignment) = match span.used_as {
            Use::Block { alignment } if offset == 0 => (0, span.end - span.start, alignment),
            Use::Slab { slot: size, live } => {
                let (slot, rest) = (offset as u32 / size, offset as u32 % size);
                if rest != 0 || live.checked_shr(slot)? & 1 == 0 {
                    return None;
                }
                (slot, size as usize, UNIT.min(1 << size.trailing_zeros()))
            }
            _ => return None,
        };
        Some(Block { segment, span: id, slot, size, alignment })
    }

    /// The segment of a block.
    pub fn pages(&self, block: &Block) -> &Pages {
        &self.segments[block.segment].pages
    }

    /// Frees a block. Gives its segment, if that is idle now.
    #[inline]
    pub fn free(&mut self, block: Block) -> Option<&Pages> {
        let Block { segment, span: id, .. } = block;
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
                self.dissolve(segment, id);
            }
        } else {
            self.dissolve(segment, id);
        }
        let segment = &mut self.segments[segment];
        segment.busy -= 1;
        (segment.busy == 0).then(|| {
            self.idle += segment.pages.range().len();
            &segment.pages
        })
    }

    /// Gives up one idle segment that is `unwanted`.
    pub fn evict(&mut self, unwanted: impl Fn(&Pages) -> bool) -> Option<Pages> {
        let index = self.segments.iter().position(|it| it.busy == 0 && unwanted(&it.pages))?;
        let (start, segment) = (self.starts.remove(index), self.segments.remove(index));
        let mut unit = 0;
        while let Some(&id) = segment.spans.get(unit) {
            match self.spans[id].used_as {
                Use::Slab { slot, .. } => {
                    self.spans.unlink(&mut self.slabs[bin(slot as usize / GRAIN)], id);
                }
                _ => self.unlist_hole(id),
            }
            unit = (self.spans.remove(id).end - start) / UNIT;
        }
        self.held -= unit * UNIT;
        self.idle -= unit * UNIT;
        Some(segment.pages)
    }

    /// The last segment that starts at or before `address`.
    #[inline]
    fn segment_at(&self, address: usize) -> Option<usize> {
        self.starts.partition_point(|&start| start <= address).checked_sub(1)
    }

    /// One of the smallest holes that can hold a block, and whose length is at most `longest`.
    fn find_hole(&self, size: usize, alignment: usize, longest: usize) -> Option<SpanId> {
        let fits = |&id: &SpanId| {
            let length = self.spans[id].end - self.spans[id].start;
            let padding = self.spans[id].start.wrapping_neg() & (alignment - 1);
            length <= longest && length.saturating_sub(padding) >= size
        };
        let mut bins = self.filled & (u128::MAX << bin(size / UNIT));
        while bins != 0 {
            let holes = self.spans.iter(self.holes[bins.trailing_zeros() as usize]).take(TRIES);
            // Always leaning to one end of memory lets the segments at the other end drain.
            let fitting = holes.filter(fits).max_by_key(|&id| self.spans[id].start);
            if fitting.is_some() {
                return fitting;
            }
            bins &= bins - 1;
        }
        None
    }

    fn alloc_in(&mut self, hole: SpanId, size: usize, alignment: usize) -> usize {
        self.unlist_hole(hole);
        let room = self.spans.remove(hole);
        let segment = self.segment_at(room.start).expect("a hole lies in a segment");
        let start = room.start + (room.start.wrapping_neg() & (alignment - 1));
        let end = start + footprint(size, alignment);
        for rest in [room.start..start, end..room.end] {
            if !rest.is_empty() {
                self.add_hole(segment, rest);
            }
        }
        let Some(slot) = slot_size(size, alignment) else {
            self.add_span(segment, start..end, Use::Block { alignment });
            self.mark_busy(segment);
            return start;
        };
        let slab = self.add_span(segment, start..end, Use::Slab { slot: slot as u32, live: 0 });
        let base = self.starts[segment];
        self.segments[segment].spans[(start - base) / UNIT..(end - base) / UNIT].fill(slab);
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
            self.mark_busy(self.segment_at(address).expect("a slab lies in a segment"));
        }
        address
    }

    fn mark_busy(&mut self, segment: usize) {
        let segment = &mut self.segments[segment];
        if segment.busy == 0 {
            self.idle -= segment.pages.range().len();
        }
        segment.busy += 1;
    }

    /// Makes one hole of a span and the holes beside it.
    fn dissolve(&mut self, segment: usize, id: SpanId) {
        let (mut hole, base) = (self.spans.remove(id), self.starts[segment]);
        for unit in [((hole.start - base) / UNIT).wrapping_sub(1), (hole.end - base) / UNIT] {
            let neighbour = self.segments[segment].spans.get(unit).copied().unwrap_or(NONE);
            if matches!(self.spans[neighbour].used_as, Use::Hole) {
                self.unlist_hole(neighbour);
                let other = self.spans.remove(neighbour);
                hole = hole.start.min(other.start)..hole.end.max(other.end);
            }
        }
        self.add_hole(segment, hole);
    }

    fn add_span(&mut self, segment: usize, range: Range<usize>, used_as: Use) -> SpanId {
        let (base, spans) = (self.starts[segment], &mut self.segments[segment].spans);
        let id = self.spans.add(range.clone(), used_as);
        spans[(range.start - base) / UNIT] = id;
        spans[(range.end - base) / UNIT - 1] = id;
        id
    }

    fn add_hole(&mut self, segment: usize, range: Range<usize>) -> SpanId {
        let bin = bin(range.len() / UNIT);
        let id = self.add_span(segment, range, Use::Hole);
        self.spans.link(&mut self.holes[bin], id);
        self.filled |= 1 << bin;
        id
    }

    fn unlist_hole(&mut self, id: SpanId) {
        let bin = bin((self.spans[id].end - self.spans[id].start) / UNIT);
        self.spans.unlink(&mut self.holes[bin], id);
        self.filled &= !(u128::from(self.holes[bin].first() == NONE) << bin);
    }
}
