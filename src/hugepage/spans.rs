//! A heap's table of spans, and the doubly linked lists that run through it.
#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::iter;
use std::ops::{Index, IndexMut, Range};

use super::layout::{Class, MAX_SLOTS};

pub type SpanId = u32;
/// Ends a list. Its entry is never in use, so links may be written to it without a test.
pub const NONE: SpanId = 0;

#[derive(Clone, Copy)]
pub enum Use {
    /// The entry is spare.
    Nothing,
    Hole,
    Block {
        alignment: usize,
    },
    Slab(Slab),
}

/// Equal slots for small blocks. One that is taken is a live block, or else in a thread's cache.
#[derive(Clone, Copy)]
pub struct Slab {
    pub class: Class,
    /// The class's own figures, which a batch of frees would otherwise work out for each slot.
    size: u32,
    slots: u16,
    count: u16,
    taken: [u64; MAX_SLOTS / 64],
}

impl Slab {
    pub fn new(class: Class) -> Self {
        let (size, slots) = (class.size() as u32, class.slots() as u16);
        Self { class, size, slots, count: 0, taken: [0; MAX_SLOTS / 64] }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count == self.slots
    }

    /// Takes up to `wanted` slots, lowest first, and gives the offset of each. Tells how many.
    #[inline]
    pub fn take(&mut self, wanted: usize, mut give: impl FnMut(usize)) -> usize {
        let count = wanted.min((self.slots - self.count).into());
        let mut left = count;
        for (index, word) in self.taken.iter_mut().enumerate() {
            let mut free = !*word;
            while left > 0 && free != 0 {
                give((index * 64 + free.trailing_zeros() as usize) * self.size as usize);
                free &= free - 1;
                left -= 1;
            }
            *word = !free;
        }
        self.count += count as u16;
        count
    }

    #[inline]
    pub fn give_back(&mut self, offset: usize) {
        let slot = (offset as u32 / self.size) as usize;
        self.taken[slot / 64] &= !(1 << (slot % 64));
        self.count -= 1;
    }

    /// The offsets of the slots that are taken.
    pub fn taken(self) -> impl DoubleEndedIterator<Item = usize> {
        let is_taken = move |slot: &usize| self.taken[slot / 64] & (1 << (slot % 64)) != 0;
        (0..self.class.slots()).filter(is_taken).map(move |slot| slot * self.class.size())
    }
}

pub struct Span {
    pub start: usize,
    pub end: usize,
    pub used_as: Use,
    previous: SpanId,
    next: SpanId,
}

const SPARE: Span = Span { start: 0, end: 0, used_as: Use::Nothing, previous: NONE, next: NONE };

#[derive(Clone, Copy)]
pub struct List(SpanId);

impl List {
    pub const EMPTY: Self = Self(NONE);

    pub fn first(self) -> SpanId {
        self.0
    }
}

pub struct Spans {
    table: Vec<Span>,
    /// The entries that are not in use.
    spare: List,
}

impl Spans {
    pub fn new() -> Self {
        Self { table: vec![SPARE], spare: List::EMPTY }
    }

    /// Makes room for the spans that placing one block can add: its own, and a hole on each side.
    pub fn reserve(&mut self) -> Result<(), TryReserveError> {
        self.table.try_reserve(3)
    }

    #[inline]
    pub fn add(&mut self, Range { start, end }: Range<usize>, used_as: Use) -> SpanId {
        let id = match self.spare.0 {
            NONE => {
                self.table.push(SPARE);
                SpanId::try_from(self.table.len() - 1).expect("a heap has under 2^32 spans")
            }
            spare => {
                self.spare.0 = self[spare].next;
                spare
            }
        };
        self[id] = Span { start, end, used_as, ..SPARE };
        id
    }

    /// Forgets a span that is in no list, and gives its addresses.
    #[inline]
    pub fn remove(&mut self, id: SpanId) -> Range<usize> {
        self[id].next = std::mem::replace(&mut self.spare.0, id);
        self[id].used_as = Use::Nothing;
        self[id].start..self[id].end
    }

    #[inline]
    pub fn link(&mut self, list: &mut List, id: SpanId) {
        (self[id].previous, self[id].next) = (NONE, list.0);
        self[list.0].previous = id;
        list.0 = id;
    }

    #[inline]
    pub fn unlink(&mut self, list: &mut List, id: SpanId) {
        let Span { previous, next, .. } = self[id];
        self[previous].next = next;
        self[next].previous = previous;
        if previous == NONE {
            list.0 = next;
        }
    }

    /// Whether a span is the only one in its list.
    pub fn is_alone(&self, id: SpanId) -> bool {
        self[id].previous == NONE && self[id].next == NONE
    }

    pub fn iter(&self, list: List) -> impl Iterator<Item = SpanId> {
        iter::successors(Some(list.0), |&id| Some(self[id].next)).take_while(|&id| id != NONE)
    }
}

impl Index<SpanId> for Spans {
    type Output = Span;

    fn index(&self, id: SpanId) -> &Span {
        &self.table[id as usize]
    }
}

impl IndexMut<SpanId> for Spans {
    fn index_mut(&mut self, id: SpanId) -> &mut Span {
        &mut self.table[id as usize]
    }
}
