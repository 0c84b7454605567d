//! Which parts of which files a start has touched, and the threads that read them the next time.

use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Shared;
use crate::loader::BLOCK;
use crate::loader::prefetch::{self, Threads};
use crate::log::log;
use crate::units::Bytes;
use crate::{Result, sys};

/// A gap of up to this many bytes is read too, which costs less than another request.
const GAP: u64 = 64 << 10;

/// Ranges, each with the index of its file among the entry's sources and its own file. They are
/// only hints: no wrong one does harm.
pub struct Reads(Vec<(usize, Range<u64>)>);

impl Reads {
    pub fn touched<'a>(files: impl Iterator<Item = &'a File>) -> Result<Self> {
        let mut reads = Vec::<(usize, Range<u64>)>::new();
        for (index, file) in files.enumerate() {
            let mut ranges = sys::cache::touched(file)?;
            ranges.sort_unstable_by_key(|range| range.start);
            for range in ranges {
                match reads.last_mut() {
                    Some((of, last)) if *of == index && range.start <= last.end + GAP => {
                        last.end = last.end.max(range.end);
                    }
                    _ => reads.push((index, range)),
                }
            }
        }
        Ok(Self(reads))
    }

    pub fn size(&self) -> u64 {
        self.0.iter().fold(0, |sum, (_, range)| sum.saturating_add(range.end - range.start))
    }

    pub fn parse(line: &str) -> Option<Self> {
        let read = |word: &str| {
            let (index, range) = word.split_once(':')?;
            let (start, end) = range.split_once('-')?;
            let range = Some(start.parse().ok()?..end.parse().ok()?).filter(|it| !it.is_empty());
            Some((index.parse().ok()?, range?))
        };
        line.split_whitespace().map(read).collect::<Option<_>>().map(Self)
    }
}

impl fmt::Display for Reads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(index, it)| write!(f, "{index}:{}-{} ", it.start, it.end))
    }
}

/// Reads ahead until all is read, or this is dropped.
pub struct Prefetch {
    queue: Arc<Queue>,
    _threads: Threads,
}

struct Queue {
    entry: Arc<Shared>,
    /// None of them crosses from one block to the next.
    pieces: Reads,
    next: AtomicUsize,
}

impl Prefetch {
    /// While the reads are unknown, it takes them to be all of the entry's own file.
    pub fn start(entry: &Arc<Shared>, reads: Option<Reads>) -> Result<Self> {
        let lengths = entry.files().map(|file| Ok(file.metadata()?.len()));
        let lengths = lengths.collect::<Result<Vec<_>>>()?;
        let mut pieces = Reads(Vec::new());
        for (index, range) in reads.map_or(vec![(entry.sources.len(), 0..u64::MAX)], |it| it.0) {
            let end = range.end.min(lengths.get(index).copied().unwrap_or(0));
            let mut start = range.start;
            while start < end {
                let next = (start + 1).next_multiple_of(BLOCK).min(end);
                pieces.0.push((index, start..next));
                start = next;
            }
        }
        let size = pieces.size();
        log!("cache: reading {} ahead for {}", Bytes(size), entry.key);
        let queue = Arc::new(Queue { entry: Arc::clone(entry), pieces, next: AtomicUsize::new(0) });
        let theirs = Arc::clone(&queue);
        // The kernel's own read-ahead does as well with less than a block.
        Ok(Self { queue, _threads: Threads::start(size / BLOCK, move || theirs.work()) })
    }
}

impl Drop for Prefetch {
    fn drop(&mut self) {
        self.queue.next.store(self.queue.pieces.0.len(), Relaxed);
    }
}

impl Queue {
    fn work(&self) {
        let mut scratch = Vec::new();
        while let Some((index, piece)) = self.pieces.0.get(self.next.fetch_add(1, Relaxed)) {
            let Some(file) = self.entry.files().nth(*index) else { continue };
            if piece.end - piece.start == BLOCK {
                prefetch::read_block(file, piece.clone(), &mut scratch);
            } else {
                sys::cache::read_soon(file, piece.clone());
            }
        }
    }
}
