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

    /// The parts of `range` that nobody wants locked.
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn range() -> impl Strategy<Value = Range<usize>> {
        (0..30usize, 1..10usize).prop_map(|(start, len)| start..start + len)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn gaps_are_the_pages_that_no_range_holds(mut held in vec(range(), 0..8), asked in range()) {
            let mut counts = LockCounts::default();
            held.iter().for_each(|range| counts.add(range, 1));
            loop {
                let is_free = |page: &usize| !held.iter().any(|range| range.contains(page));
                let gaps: Vec<_> = counts.gaps(asked.clone()).flatten().collect();
                prop_assert_eq!(gaps, asked.clone().filter(is_free).collect::<Vec<_>>());
                let Some(range) = held.pop() else { break };
                counts.add(&range, -1);
            }
            prop_assert!(counts.0.is_empty());
        }
    }
}
