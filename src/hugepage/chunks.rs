//! A heap's table of chunks, which finds the one that an address lies in.
#![forbid(unsafe_code)]

use std::collections::{BTreeMap, TryReserveError};
use std::ops::{Index, IndexMut};

use super::spans::SpanId;
use super::states::States;
use crate::pages::DEFAULT_PAGE_SIZE;
use crate::sys::huge::Pages;

pub type ChunkId = usize;

/// One mapping.
pub struct Chunk {
    pub pages: Pages,
    /// By unit: right for each span's first and last unit and all of a slab's, and stale elsewhere.
    /// A chunk that is never divided has only the first.
    pub spans: Vec<SpanId>,
    /// `None` if it is never divided.
    pub states: Option<States>,
    /// How many of its spans are a block, or have a slot that is taken.
    pub busy: usize,
    /// How many of its live blocks will surely be freed under the lock.
    pub anchors: usize,
    /// No block has ever reached past this address, so the rest is still zeros.
    pub used_to: usize,
}

pub struct Chunks {
    table: Vec<Option<Chunk>>,
    /// The entries of `table` that are empty. It has room for all of them.
    spare: Vec<ChunkId>,
    by_start: BTreeMap<usize, ChunkId>,
    /// The chunk last found for an address, by the low bits of its page's number. Searching
    /// `by_start` would take as long as all the rest of a free.
    guesses: [ChunkId; 64],
}

impl Chunks {
    pub fn new() -> Self {
        Self { table: Vec::new(), spare: Vec::new(), by_start: BTreeMap::new(), guesses: [0; 64] }
    }

    pub fn len(&self) -> usize {
        self.by_start.len()
    }

    pub fn add(&mut self, chunk: Chunk) -> Result<ChunkId, TryReserveError> {
        if self.spare.is_empty() {
            self.table.try_reserve(1)?;
            self.spare.try_reserve(self.table.len() + 1)?;
            self.spare.push(self.table.len());
            self.table.push(None);
        }
        let id = self.spare.pop().expect("one has just been added");
        self.by_start.insert(chunk.pages.range().start, id);
        self.table[id] = Some(chunk);
        Ok(id)
    }

    pub fn remove(&mut self, id: ChunkId) -> Chunk {
        let chunk = self.table[id].take().expect("the id is in use");
        self.by_start.remove(&chunk.pages.range().start);
        self.spare.push(id);
        chunk
    }

    /// Notes the new start of a chunk that has moved.
    pub fn moved(&mut self, id: ChunkId, from: usize) {
        self.by_start.remove(&from);
        self.by_start.insert(self[id].pages.range().start, id);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Chunk> {
        self.table.iter().flatten()
    }

    #[inline(always)]
    pub fn find(&mut self, address: usize) -> Option<ChunkId> {
        let slot = address / DEFAULT_PAGE_SIZE % self.guesses.len();
        if !self.holds(self.guesses[slot], address) {
            self.guesses[slot] = self.search(address)?;
        }
        Some(self.guesses[slot])
    }

    #[cold]
    fn search(&self, address: usize) -> Option<ChunkId> {
        let (_, &id) = self.by_start.range(..=address).next_back()?;
        self.holds(id, address).then_some(id)
    }

    #[inline]
    fn holds(&self, id: ChunkId, address: usize) -> bool {
        matches!(self.table.get(id), Some(Some(chunk)) if chunk.pages.range().contains(&address))
    }
}

impl Index<ChunkId> for Chunks {
    type Output = Chunk;

    #[inline]
    fn index(&self, id: ChunkId) -> &Chunk {
        self.table[id].as_ref().expect("the id is in use")
    }
}

impl IndexMut<ChunkId> for Chunks {
    #[inline]
    fn index_mut(&mut self, id: ChunkId) -> &mut Chunk {
        self.table[id].as_mut().expect("the id is in use")
    }
}
