//! A heap's table of spans, and the doubly linked lists that run through it.
#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::iter;
use std::ops::{Index, IndexMut, Range};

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
    /// `live` has a bit for each slot that is taken.
    Slab {
        slot: u32,
        live: u64,
    },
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
