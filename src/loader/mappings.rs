//! Finds the mapping for a load: one of the whole file, or a window where addresses are short.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::BLOCK;
use super::file_part::FilePart;
use super::fork_safe::ForkSafe;
use super::view::View;
use crate::log::log;
use crate::{ErrorKind, Result, memory, sys};

/// The most address space to spend on bytes that may never be loaded.
const WHOLE_LIMIT: u64 = if usize::BITS < 64 { 256 << 20 } else { 1 << 40 };
/// Loads smaller than this share windows of whole such units, since a process can have only so many
/// mappings. Larger loads map just their own pages.
const SMALL_WINDOW: u64 = 64 << 10;
/// From so many windows on, new ones are ever wider, so that mappings do not run out.
const CROWD: usize = 16 << 10;
/// How many of the latest small windows stay mapped though no buffer uses them.
const KEPT: usize = 4;

pub enum Mappings {
    Whole { start: u64, view: Arc<View> },
    Windows(ForkSafe<Windows>),
}

#[derive(Default)]
pub struct Windows {
    /// By where each starts and ends in the file. A window ends with its last buffer.
    all: BTreeMap<(u64, u64), Weak<View>>,
    /// The size of `all` at which to forget the windows that have ended.
    prune_at: usize,
    latest: VecDeque<Arc<View>>,
}

impl Mappings {
    pub fn new(part: &FilePart) -> Result<Self> {
        if part.size() == 0 || part.size() > WHOLE_LIMIT {
            return Ok(Self::Windows(ForkSafe::default()));
        }
        if !memory::can_spare_addresses(part.size()) {
            log!("loader: mapping {part} in windows, because of ulimit -v or mlockall");
            return Ok(Self::Windows(ForkSafe::default()));
        }
        let whole = widen(part, part.extent(), BLOCK);
        match View::map(part, &whole) {
            Err(error) if error.kind() == ErrorKind::NoMemory => {
                log!("loader: mapping {part} in windows: {error}");
                Ok(Self::Windows(ForkSafe::default()))
            }
            view => Ok(Self::Whole { start: whole.start, view: view? }),
        }
    }

    /// Starts to bring the byte at `offset` of the file into the processor's cache, if it is mapped.
    #[inline]
    pub fn fetch_line(&self, offset: u64) {
        if let Self::Whole { start, view } = self {
            sys::portable::fetch_line(
                view.bytes().as_ptr().wrapping_add((offset - start) as usize),
            );
        }
    }

    /// A view that holds `range` of the file, and where in the view that is.
    #[inline]
    pub fn view_of(
        &self,
        part: &FilePart,
        range: &Range<u64>,
    ) -> Result<(Arc<View>, Range<usize>)> {
        let (start, view) = match self {
            Self::Whole { start, view } => (*start, Arc::clone(view)),
            Self::Windows(windows) => windows.with(|windows| windows.around(part, range))?,
        };
        Ok((view, (range.start - start) as usize..(range.end - start) as usize))
    }
}

impl Windows {
    /// The window for a range, and where in the file it starts.
    fn around(&mut self, part: &FilePart, range: &Range<u64>) -> Result<(u64, Arc<View>)> {
        let is_small = range.end - range.start < SMALL_WINDOW;
        let unit = match self.all.len().checked_sub(CROWD) {
            Some(excess) => SMALL_WINDOW << (2 + excess / 2048).min(24),
            None if is_small => SMALL_WINDOW,
            None => sys::process::page_size() as u64,
        };
        let window = widen(part, range, unit);
        let key = (window.start, window.end);
        if let Some(view) = self.all.get(&key).and_then(Weak::upgrade) {
            return Ok((window.start, view));
        }
        memory::check_heap()?;
        let view = View::map(part, &window)?;
        if self.all.len() >= self.prune_at {
            self.all.retain(|_, view| view.strong_count() > 0);
            self.prune_at = 2 * self.all.len() + KEPT;
        }
        self.all.insert(key, Arc::downgrade(&view));
        if is_small {
            self.latest.truncate(KEPT - 1);
            self.latest.push_front(Arc::clone(&view));
        }
        Ok((window.start, view))
    }
}

/// The whole `unit`s around a range, as far as the part reaches.
fn widen(part: &FilePart, range: &Range<u64>, unit: u64) -> Range<u64> {
    range.start / unit * unit..range.end.next_multiple_of(unit).min(part.extent().end)
}
