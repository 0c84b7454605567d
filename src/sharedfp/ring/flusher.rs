//! Turning the lanes' records into few writes.
//!
//! The lanes are merged by offset, and each unbroken run is written in a few calls. Gaps, which are
//! other writers' ranges, are never written.
//!
//! All memory is taken beforehand. A flush at exit may be inside a signal handler that has
//! interrupted `malloc`, and one that ran out of memory could only lose records.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, TryReserveError};
use std::ops::Range;

use super::lane::{Corrupt, Lane, Reader, Record};
use super::losses::{Loss, Losses};
use super::{Rank, ShortWrite};
use crate::sys::file::MAX_PIECES;

/// The most that is copied together for one write.
const BUFFER_SIZE: usize = 256 << 10;
/// From this size, the kernel gathers records faster than they can be copied together.
const LARGE: usize = 1024;

pub struct Flusher {
    /// For each lane, with the next record that it has given.
    readers: Vec<(Reader, Record)>,
    /// The offset of each such record, and the index of its reader. The least comes first.
    order: BinaryHeap<Reverse<(u64, usize)>>,
    run: Run,
}

impl Flusher {
    pub fn new(lanes: usize) -> Result<Self, TryReserveError> {
        let (mut readers, mut order, mut run) = (Vec::new(), BinaryHeap::new(), Run::default());
        readers.try_reserve_exact(lanes)?;
        order.try_reserve_exact(lanes)?;
        run.buffer.try_reserve_exact(BUFFER_SIZE)?;
        run.pieces.try_reserve_exact(MAX_PIECES)?;
        Ok(Self { readers, order, run })
    }

    /// Writes the records that are finished in these lanes. Gives the reader of each, to release
    /// it with. What cannot be written is added to `losses`.
    pub fn write<'a>(
        &mut self,
        rank: &impl Rank,
        lanes: impl Iterator<Item = Lane<'a>>,
        losses: &Losses,
    ) -> impl Iterator<Item = &Reader> {
        // All readers first: the closer in time they are made, the fewer gaps there are.
        self.readers.clear();
        self.readers.extend(lanes.map(|lane| (lane.reader(), Record::default())));
        for (index, reader) in self.readers.iter_mut().enumerate() {
            self.order.extend(advance(reader, rank, losses).map(|offset| Reverse((offset, index))));
        }
        while let Some(mut first) = self.order.peek_mut() {
            let Reverse((_, index)) = *first;
            self.run.add(rank, &self.readers[index].1);
            match advance(&mut self.readers[index], rank, losses) {
                Some(offset) => *first = Reverse((offset, index)),
                None => drop(PeekMut::pop(first)),
            }
        }
        self.run.write(rank);
        if let Some(loss) = self.run.loss.take() {
            losses.add(loss);
        }
        self.readers.iter().map(|(reader, _)| reader)
    }
}

/// Moves on to a lane's next record, and gives its offset.
#[inline(always)]
fn advance(
    (reader, record): &mut (Reader, Record),
    rank: &impl Rank,
    losses: &Losses,
) -> Option<u64> {
    *record =
        reader.next(rank.memory()).inspect_err(|Corrupt| losses.add_corrupt_lane()).ok()??;
    Some(record.offset)
}

/// Bytes that follow each other in the file, and wait to be written. They are all in `pieces` if the
/// first record was large, and otherwise all copied to `buffer`.
#[derive(Default)]
struct Run {
    offset: u64,
    len: usize,
    buffer: Vec<u8>,
    pieces: Vec<Range<usize>>,
    loss: Option<Loss>,
}

impl Run {
    #[inline(always)]
    fn add(&mut self, rank: &impl Rank, record: &Record) {
        if record.offset != self.offset + self.len as u64 || self.pieces.len() + 2 > MAX_PIECES {
            self.write(rank);
            self.offset = record.offset;
        }
        let is_in_place =
            !self.pieces.is_empty() || self.len == 0 && record.pieces[0].len() >= LARGE;
        let [first, wrapped] = record.pieces.clone();
        if is_in_place {
            self.len += first.len() + wrapped.len();
            self.pieces.extend([first, wrapped].into_iter().filter(|piece| !piece.is_empty()));
        } else {
            self.copy(rank, first);
            self.copy(rank, wrapped);
        }
    }

    #[inline(always)]
    fn copy(&mut self, rank: &impl Rank, mut piece: Range<usize>) {
        while !piece.is_empty() {
            let end = (self.len + piece.len()).min(BUFFER_SIZE);
            if self.buffer.len() < end {
                self.buffer.resize(end.next_power_of_two(), 0);
            }
            rank.memory().read(piece.start, (&mut self.buffer[self.len..end]).into());
            piece.start += end - self.len;
            self.len = end;
            if end == BUFFER_SIZE {
                self.write_buffer(rank);
            }
        }
    }

    /// Writes the run, and starts an empty one where it ended.
    fn write(&mut self, rank: &impl Rank) {
        if !self.pieces.is_empty() {
            let len = std::mem::take(&mut self.len);
            if rank.write_pieces(self.offset, &self.pieces) {
                self.offset += len as u64;
            } else {
                // Writing them again, the plain way, finds out how far it got.
                for index in 0..self.pieces.len() {
                    self.copy(rank, self.pieces[index].clone());
                }
            }
            self.pieces.clear();
        }
        self.write_buffer(rank);
    }

    fn write_buffer(&mut self, rank: &impl Rank) {
        let len = std::mem::take(&mut self.len);
        if let Err(ShortWrite { written, cause }) = rank.write(self.offset, &self.buffer[..len]) {
            let offset = self.offset + written as u64;
            self.loss.get_or_insert(Loss { cause, offset, bytes: 0 }).bytes +=
                (len - written) as u64;
        }
        self.offset += len as u64;
    }
}
