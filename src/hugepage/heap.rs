//! Carves blocks out of chunks, which are mappings. It makes no system call, and never touches a
//! chunk's memory: so lazy pages stay untouched, a block needs no header, and a bad `free` is always
//! noticed.
//!
//! A chunk is a row of spans, each a whole number of units. A span is a hole, one block, or a slab of
//! equal slots for small blocks. Holes are merged with their neighbours and listed by size.
//!
//! Threads free small blocks without telling the heap, which must still learn when a chunk may have
//! lost its last. So a chunk counts as idle unless it has an *anchor*: a live block whose free comes
//! here. Every block that is not small is one, and a small one becomes one by a mark in its state.
//! An idle chunk with slots that are taken is *in doubt*, until it gets an anchor or they come back.
//!
//! Freeing allocates nothing. Whatever else does can fail, and then changes nothing.
#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::iter;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::chunks::{Chunk, ChunkId, Chunks};
use super::layout::{CLASSES, Class, Layout, UNIT};
use super::spans::{List, NONE, Slab, Span, SpanId, Spans, Use};
use super::states::{ANCHOR, States};
use crate::sys::huge::Pages;

const BINS: usize = u128::BITS as usize;
/// How many holes of one bin are tried before the next bin.
const TRIES: usize = 8;

/// The bin of a count: its own up to 16, then one of eight for each doubling.
#[inline]
fn bin(count: usize) -> usize {
    let shift = (count | 8).ilog2() as usize - 3;
    (shift * 8 + (count >> shift)).min(BINS - 1)
}

/// A live block.
pub struct Block {
    chunk: ChunkId,
    span: SpanId,
    pub address: usize,
    /// `None` unless it is small.
    pub class: Option<Class>,
    pub size: usize,
    /// At least what was asked for.
    pub alignment: usize,
}

/// A block that has just been made.
pub struct NewBlock {
    pub address: usize,
    /// How many bytes at its start may be other than zero. It can be more than the block has.
    pub dirty: usize,
}

/// Chunks, and the blocks in them.
pub struct Heap {
    /// Whether each block has a whole chunk.
    is_undivided: bool,
    chunks: Chunks,
    /// Those with no anchor, oldest first. The cache's limit keeps them few.
    idle_chunks: Vec<ChunkId>,
    spans: Spans,
    holes: [List; BINS],
    /// A bit for each list of holes that is not empty.
    filled: u128,
    /// Slabs with a free slot.
    slabs: [List; CLASSES],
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
            slabs: [List::EMPTY; CLASSES],
            held: 0,
            idle: 0,
        }
    }

    /// The bytes in all chunks.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The bytes in chunks with no anchor. Those include all that hold no live block.
    pub fn idle(&self) -> usize {
        self.idle
    }

    /// Gives a new block, if there is room.
    pub fn alloc(&mut self, layout: Layout) -> Result<Option<NewBlock>, TryReserveError> {
        if let Some(block) = layout.class().and_then(|class| self.alloc_in_slab(class)) {
            return Ok(Some(block));
        }
        self.spans.reserve()?;
        Ok(self.find_hole(layout).map(|hole| self.alloc_in(hole, layout)))
    }

    /// Takes a new chunk, with its states unless it is undivided, and gives a block at its start.
    pub fn grow(
        &mut self,
        pages: Pages,
        states: Option<States>,
        layout: Layout,
    ) -> Result<NewBlock, TryReserveError> {
        let range = pages.range();
        let units = if self.is_undivided { 1 } else { range.len() / UNIT };
        let mut spans = Vec::new();
        spans.try_reserve_exact(units)?;
        spans.resize(units, NONE);
        self.spans.reserve()?;
        self.idle_chunks.try_reserve(self.chunks.len() + 1 - self.idle_chunks.len())?;

        let used_to = range.start;
        let chunk =
            self.chunks.add(Chunk { pages, spans, states, busy: 0, anchors: 0, used_to })?;
        self.held += range.len();
        self.idle += range.len();
        let hole = self.add_hole(chunk, range);
        Ok(self.alloc_in(hole, layout))
    }

    /// Lets `extend` lengthen, and maybe move, the chunk of a block that has one to itself. Gives
    /// where the block is then.
    pub fn extend(
        &mut self,
        block: &Block,
        extend: impl FnOnce(&mut Pages) -> Option<()>,
    ) -> Option<Range<usize>> {
        let chunk = Some(&mut self.chunks[block.chunk]).filter(|_| self.is_undivided)?;
        extend(&mut chunk.pages)?;
        let range = chunk.pages.range();
        chunk.used_to = range.end;
        self.chunks.moved(block.chunk, block.address);
        (self.spans[block.span].start, self.spans[block.span].end) = (range.start, range.end);
        self.held += range.len() - block.size;
        Some(range)
    }

    /// The live block that starts at `address`.
    #[inline]
    pub fn find(&mut self, address: usize) -> Option<Block> {
        let chunk = self.chunks.find(address)?;
        let span = *self.chunks[chunk].spans.get(self.unit(chunk, address))?;
        let Span { start, end, ref used_as, .. } = self.spans[span];
        let (class, size, alignment) = match *used_as {
            Use::Block { alignment } if address == start => (None, end - start, alignment),
            _ => {
                let state = self.chunks[chunk].states.as_ref()?.at(address)?;
                let class = Class::numbered(state.load(Relaxed) & !ANCHOR)?;
                (Some(class), class.size(), class.alignment())
            }
        };
        Some(Block { chunk, span, address, class, size, alignment })
    }

    /// The chunk of a block, which may have been freed since the lock was taken.
    pub fn chunk(&self, block: &Block) -> &Chunk {
        &self.chunks[block.chunk]
    }

    /// The states around a small block.
    pub fn states(&self, block: &Block) -> &States {
        self.chunk(block).states.as_ref().expect("a chunk with slabs has states")
    }

    pub fn all_states(&self) -> impl Iterator<Item = &States> {
        self.chunks.iter().filter_map(|chunk| chunk.states.as_ref())
    }

    /// Frees a block that is not small.
    pub fn free_span(&mut self, block: &Block) {
        self.dissolve(block.chunk, block.span);
        self.chunks[block.chunk].busy -= 1;
        self.remove_anchor(block.chunk);
    }

    /// Ends a small block's life, unless another thread just has. Its slot stays taken.
    pub fn end_life(&mut self, block: &Block) -> Option<()> {
        let state = self.states(block).at(block.address)?.swap(0, Relaxed);
        if state & ANCHOR != 0 {
            self.remove_anchor(block.chunk);
        }
        (state != 0).then_some(())
    }

    /// Takes up to `wanted` slots from the slabs that there are. Gives each address and its state.
    #[inline]
    pub fn take_slots(
        &mut self,
        class: Class,
        mut wanted: usize,
        mut give: impl FnMut(usize, &AtomicU8),
    ) {
        while wanted > 0 && self.slabs[class.index()].first() != NONE {
            let id = self.slabs[class.index()].first();
            let start = self.spans[id].start;
            let chunk = self.chunk_at(start);
            let Chunk { states, busy, .. } = &mut self.chunks[chunk];
            let (Use::Slab(slab), Some(states)) = (&mut self.spans[id].used_as, states) else {
                unreachable!("not a slab")
            };
            *busy += usize::from(slab.is_empty());
            wanted -= slab.take(wanted, |offset| {
                give(start + offset, states.at(start + offset).expect("a slot is in its chunk"));
            });
            if slab.is_full() {
                self.spans.unlink(&mut self.slabs[class.index()], id);
            }
        }
    }

    /// Takes back a slot that is neither live nor in a cache.
    #[inline(always)]
    pub fn give_back(&mut self, address: usize) {
        let chunk = self.chunk_at(address);
        let id = self.chunks[chunk].spans[self.unit(chunk, address)];
        let Span { start, used_as: Use::Slab(slab), .. } = &mut self.spans[id] else {
            unreachable!("not a slab")
        };
        let (was_full, class) = (slab.is_full(), slab.class);
        slab.give_back(address - *start);
        if was_full {
            self.spans.link(&mut self.slabs[class.index()], id);
        } else if slab.is_empty() {
            self.put_away_slab(chunk, id, class);
        }
    }

    #[cold]
    fn put_away_slab(&mut self, chunk: ChunkId, id: SpanId, class: Class) {
        self.chunks[chunk].busy -= 1;
        // The last slab of a size stays, for a program that takes and frees one block in turn.
        if !self.spans.is_alone(id) {
            self.spans.unlink(&mut self.slabs[class.index()], id);
            self.dissolve(chunk, id);
        }
    }

    pub fn is_any_in_doubt(&self, matters: impl Fn(&Pages) -> bool) -> bool {
        let mut idle = self.idle_chunks.iter().map(|&id| &self.chunks[id]);
        idle.any(|chunk| chunk.busy > 0 && matters(&chunk.pages))
    }

    /// Anchors each chunk in doubt that has a live block. It marks the first and the last, so that
    /// one anchor lasts when blocks are freed in order, from either end.
    pub fn anchor_chunks(&mut self) {
        for index in (0..self.idle_chunks.len()).rev() {
            let id = self.idle_chunks[index];
            let Chunk { spans: table, states: Some(states), .. } = &self.chunks[id] else {
                continue;
            };
            let mark = |address| {
                let marked = |state| Class::numbered(state).map(|_| state | ANCHOR);
                states
                    .at(address)
                    .is_some_and(|it| it.fetch_update(Relaxed, Relaxed, marked).is_ok())
            };
            let span = |unit: usize| table.get(unit).map(|&span| &self.spans[span]);
            let forwards = iter::successors(span(0), |it| span(self.unit(id, it.end)));
            let backwards = iter::successors(span(table.len() - 1), |it| {
                span(self.unit(id, it.start).checked_sub(1)?)
            });
            if forwards.flat_map(taken_slots).any(mark) {
                let has_second = backwards.flat_map(|it| taken_slots(it).rev()).any(mark);
                (0..=usize::from(has_second)).for_each(|_| self.add_anchor(id));
            }
        }
    }

    /// Gives up the oldest chunk that is `unwanted`, and has nothing taken from it.
    pub fn evict(&mut self, unwanted: impl Fn(&Pages) -> bool) -> Option<Chunk> {
        let can_go = |&id: &ChunkId| self.chunks[id].busy == 0 && unwanted(&self.chunks[id].pages);
        let index = self.idle_chunks.iter().position(can_go)?;
        let chunk = self.chunks.remove(self.idle_chunks.remove(index));
        let (start, mut unit) = (chunk.pages.range().start, 0);
        while let Some(&id) = chunk.spans.get(unit) {
            match self.spans[id].used_as {
                Use::Slab(slab) => self.spans.unlink(&mut self.slabs[slab.class.index()], id),
                _ => self.unlist_hole(id),
            }
            unit = (self.spans.remove(id).end - start) / UNIT;
        }
        self.held -= chunk.pages.range().len();
        self.idle -= chunk.pages.range().len();
        Some(chunk)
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

    fn alloc_in(&mut self, hole: SpanId, layout: Layout) -> NewBlock {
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
        let used_to = self.chunks[chunk].used_to;
        self.chunks[chunk].used_to = used_to.max(end);
        let dirty = used_to.saturating_sub(start);
        let Some(class) = layout.class() else {
            self.add_span(chunk, start..end, Use::Block { alignment: layout.asked_alignment });
            self.chunks[chunk].busy += 1;
            self.add_anchor(chunk);
            return NewBlock { address: start, dirty };
        };
        let slab = self.add_span(chunk, start..end, Use::Slab(Slab::new(class)));
        let units = self.unit(chunk, start)..self.unit(chunk, end);
        self.chunks[chunk].spans[units].fill(slab);
        self.spans.link(&mut self.slabs[class.index()], slab);
        NewBlock { dirty, ..self.alloc_in_slab(class).expect("a new slab has room") }
    }

    /// Makes a small block, which anchors its chunk if nothing else does.
    fn alloc_in_slab(&mut self, class: Class) -> Option<NewBlock> {
        let mut taken = None;
        self.take_slots(class, 1, |address, _| taken = Some(address));
        let (address, chunk) = (taken?, self.chunk_at(taken?));
        let mut state = class.number();
        if self.chunks[chunk].anchors == 0 {
            self.add_anchor(chunk);
            state |= ANCHOR;
        }
        self.chunks[chunk].states.as_ref()?.at(address)?.store(state, Relaxed);
        Some(NewBlock { address, dirty: class.size() })
    }

    #[inline(always)]
    fn chunk_at(&mut self, address: usize) -> ChunkId {
        self.chunks.find(address).expect("every span lies in a chunk")
    }

    /// Which unit of its chunk an address lies in.
    #[inline]
    fn unit(&self, chunk: ChunkId, address: usize) -> usize {
        (address - self.chunks[chunk].pages.range().start) / UNIT
    }

    fn add_anchor(&mut self, id: ChunkId) {
        let chunk = &mut self.chunks[id];
        chunk.anchors += 1;
        if chunk.anchors == 1 {
            self.idle -= chunk.pages.range().len();
            self.idle_chunks.retain(|&idle| idle != id);
        }
    }

    fn remove_anchor(&mut self, id: ChunkId) {
        let chunk = &mut self.chunks[id];
        chunk.anchors -= 1;
        if chunk.anchors == 0 {
            self.idle += chunk.pages.range().len();
            self.idle_chunks.push(id);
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

/// The addresses of the slots that are taken from a span, if it is a slab.
fn taken_slots(span: &Span) -> impl DoubleEndedIterator<Item = usize> {
    let slab = if let Use::Slab(slab) = span.used_as { Some(slab) } else { None };
    slab.into_iter().flat_map(Slab::taken).map(|offset| span.start + offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_never_go_down() {
        assert!((1..1 << 20).map(bin).is_sorted());
        assert_eq!(bin(usize::MAX), BINS - 1);
    }
}
