//! Open MPI's memory pool hints, and the bid that answers them.
#![forbid(unsafe_code)]

use super::{Options, system};
use crate::error::{ensure, error};
use crate::units::{bare, parse_size};
use crate::{Error, Result};

/// The answer to some hints.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The page size to allocate with.
    pub page_size: u64,
    /// How well huge pages suit the hints, up to 100. Open MPI's ordinary pool bids 50.
    pub priority: i32,
}

/// Answers comma-separated `key=value` hints as Open MPI's `mpool/hugepage` does.
///
/// Fails with `Unsupported` if the system has no huge pages at all, and with `NotFound` if the
/// hints name another pool or a size that is not available.
pub fn query(hints: &str, options: &Options) -> Result<Choice> {
    query_among(&system::sizes(), hints, options)
}

/// [`query`], for a caller that keeps the result of [`sizes`](super::sizes). It makes no system call.
pub fn query_among(sizes: &[u64], hints: &str, options: &Options) -> Result<Choice> {
    let (mut pool, mut size) = (None, None);
    for hint in hints.split(',') {
        let (key, value) = hint.split_once('=').unwrap_or((hint, ""));
        let key = bare(key);
        if key.eq_ignore_ascii_case("mpool") {
            pool = Some(bare(value));
        } else if key.eq_ignore_ascii_case("page_size") {
            size = Some(bare(value));
        } else if let Some(meant) = misspelt(hint) {
            return Err(meant);
        }
    }
    let size = size.map(parse_size).transpose()?.filter(|&size| size != 0);
    ensure!(
        !sizes.is_empty(),
        Unsupported,
        "this system has no huge pages: none are reserved, and transparent ones are off"
    );
    let is_ours =
        |name: &str| ["hugepage", "mapmoor"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let priority = match (pool, size) {
        (Some(name), _) if is_ours(name) => 100,
        (Some(name), _) => {
            return Err(error!(NotFound, "the hints ask for another pool, {name:?}"));
        }
        (None, Some(_)) => options.priority.min(80) + 20,
        (None, None) => 20,
    };
    let page_size = size.unwrap_or(options.page_size);
    if !sizes.contains(&page_size) {
        return Err(system::no_such_size(page_size, sizes));
    }
    Ok(Choice { page_size, priority })
}

/// Unknown keys are ignored, but one of ours with the wrong punctuation is not an unknown key.
fn misspelt(hint: &str) -> Option<Error> {
    let mut words = hint.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_key = |word: &str| ["mpool", "page_size"].iter().any(|it| word.eq_ignore_ascii_case(it));
    words.any(is_key).then(|| {
        error!(
            InvalidArgument,
            "cannot read the hint {hint:?}; write key=value, with commas between"
        )
    })
}
