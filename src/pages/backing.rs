//! What kind of pages some memory really has.
#![forbid(unsafe_code)]

use std::fmt;
use std::ops::Range;

use crate::sys::huge;
use crate::sys::huge_types::Residency;

/// The pages behind some memory.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Backing {
    /// Small pages; or the system would not say.
    Small,
    /// Some transparent huge pages, and some small ones.
    Mixed,
    /// Transparent huge pages, wherever it has been touched.
    Transparent,
    /// Reserved huge pages, which are never split or swapped.
    Reserved,
    /// None yet: nobody has touched it.
    Untouched,
}

impl Backing {
    /// Asks the kernel about some memory. Its answer does not tell reserved pages from transparent ones.
    pub(crate) fn of(range: Range<usize>) -> Self {
        match huge::residency(range) {
            Ok(Residency { small: false, huge: false }) => Self::Untouched,
            Ok(Residency { small: false, huge: true }) => Self::Transparent,
            Ok(Residency { small: true, huge: true }) => Self::Mixed,
            _ => Self::Small,
        }
    }
}

impl fmt::Display for Backing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Small => "small pages",
            Self::Mixed => "a mix of transparent huge pages and small pages",
            Self::Transparent => "transparent huge pages",
            Self::Reserved => "reserved huge pages",
            Self::Untouched => "untouched pages",
        })
    }
}
