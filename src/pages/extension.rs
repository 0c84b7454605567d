//! Makes a mapping of ordinary memory longer. The kernel moves its page tables, and copies nothing.
#![forbid(unsafe_code)]

use std::ops::Range;

use super::{Backing, DEFAULT_PAGE_SIZE, Policy};
use crate::log::log;
use crate::memory;
use crate::sys::huge::{self, Pages};
use crate::units::Bytes;

/// A growth that has been checked. Of its steps only `map` is quick.
pub struct Extension {
    length: usize,
    alignment: usize,
    is_lazy: bool,
}

impl Extension {
    /// Plans to go from `old` bytes to at least `needed`, unless only a new mapping will do.
    pub fn plan(policy: &Policy, old: usize, needed: usize, alignment: usize) -> Option<Self> {
        // A strict growth can fail after the mapping has moved, and that cannot be undone.
        (!policy.strict).then_some(())?;
        let length = needed.checked_next_multiple_of(DEFAULT_PAGE_SIZE)?;
        // A move that fails may lose its addresses, which must not count against a limit.
        memory::can_spare_addresses(length as u64).then_some(())?;
        memory::check_heap().ok()?;
        if !policy.lazy {
            memory::check_available((length - old) as u64).ok()?;
        }
        Some(Self { length, alignment: alignment.max(DEFAULT_PAGE_SIZE), is_lazy: policy.lazy })
    }

    /// Lengthens the mapping, which may move. Otherwise it is left as it was.
    pub fn map(&self, pages: &mut Pages) -> Option<()> {
        pages.extend(self.length, self.alignment).ok()
    }

    /// Takes the pages of the part that was added. Any that it misses come when they are touched.
    pub fn fill(&self, added: Range<usize>) {
        let shown = Bytes(added.len() as u64);
        if self.is_lazy {
            return log!("hugepage: mapped {shown} more for a block, to be filled when touched");
        }
        let _ = huge::populate(added.clone());
        if Backing::of(added.clone()) != Backing::Transparent {
            let _ = huge::collapse(added.clone());
        }
        log!("hugepage: grew a block by {shown} of {}, with no copy", Backing::of(added));
    }
}
