//! How many buffers want each page locked. Most systems keep no count: one unlock undoes all locks.

use std::collections::BTreeMap;
use std::ops::Range;

/// A step function: each entry gives the count from its key up to the next, and differs from the
/// one before. So its size follows the number of buffers, not of pages.
#[derive(Default)]
pub struct LockCounts(BTreeMap<usize, isize>);

impl LockCounts {
    pub fn add(&mut self, range: &Range<usize>, change: isize) {
        for edge in [range.start, range.end] {
            self.0.insert(edge, self.at(edge));
        }
        for (_, count) in self.0.range_mut(range.clone()) {
            *count += change;
        }
        for edge in [range.start, range.end] {
            if self.at(edge) == edge.checked_sub(1).map_or(0, |before| self.at(before)) {
                self.0.remove(&edge);
            }
        }
    }

    /// The stretches of `range` that nobody wants locked.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let steps = self.0.range(range.start + 1..range.end).map(|(&key, &count)| (key, count));
        let mut last = (range.start, self.at(range.start));
        steps.chain([(range.end, 0)]).filter_map(move |step| {
            let (start, count) = std::mem::replace(&mut last, step);
            (count == 0).then_some(start..step.0)
        })
    }

    fn at(&self, position: usize) -> isize {
        self.0.range(..=position).next_back().map_or(0, |(_, &count)| count)
    }
}
