//! Finds the mapping for a load: one of the whole file, or a window where that does not fit.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::BLOCK;
use super::source::Source;
use super::view::View;
use crate::{ErrorKind, Result, settings, sys};

/// The most address space to spend on bytes that may never be loaded.
const WHOLE_LIMIT: u64 = if usize::BITS < 64 { 256 << 20 } else { 1 << 40 };
/// From this many windows on, those that no buffer uses make way for a new one.
const KEPT: usize = 16;

type Window = ((u64, u64), Arc<View>);

pub enum Mappings {
    Whole {
        start: u64,
        view: Arc<View>,
    },
    /// In order of start and end.
    Sliding(Mutex<Vec<Window>>),
}

impl Mappings {
    pub fn new(source: &Source) -> Result<Self> {
        if (1..=WHOLE_LIMIT).contains(&source.size()) {
            let whole = blocks_around(source, source.extent());
            match View::map(source, &whole) {
                Err(error) if error.kind() == ErrorKind::NoMemory => {
                    settings::log(format_args!("loader: mapping {source} in windows: {error}"))?;
                }
                view => return Ok(Self::Whole { start: whole.start, view: view? }),
            }
        }
        Ok(Self::Sliding(Mutex::default()))
    }

    /// A view that holds `range` of the file, and where in the view that is.
    #[inline]
    pub fn view_of(
        &self,
        source: &Source,
        range: &Range<u64>,
    ) -> Result<(Arc<View>, Range<usize>)> {
        let (start, view) = match self {
            Self::Whole { start, view } => (*start, Arc::clone(view)),
            Self::Sliding(views) => sys::fork::excluded(|| {
                let mut views = views.lock().unwrap_or_else(PoisonError::into_inner);
                let window = blocks_around(source, range);
                let key = (window.start, window.end);
                if let Ok(index) = views.binary_search_by_key(&key, |&(key, _)| key) {
                    return Ok((window.start, Arc::clone(&views[index].1)));
                }
                if views.len() >= KEPT {
                    views.retain(|(_, view)| Arc::strong_count(view) > 1);
                }
                let view = View::map(source, &window)?;
                // A wide window ends with its buffer, since address space is short.
                if window.end - window.start <= 2 * BLOCK {
                    let index = views.partition_point(|&(other, _)| other < key);
                    views.insert(index, (key, Arc::clone(&view)));
                }
                Result::<_>::Ok((window.start, view))
            })?,
        };
        Ok((view, (range.start - start) as usize..(range.end - start) as usize))
    }
}

fn blocks_around(source: &Source, range: &Range<u64>) -> Range<u64> {
    range.start / BLOCK * BLOCK..range.end.next_multiple_of(BLOCK).min(source.extent().end)
}
