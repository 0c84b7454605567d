//! A file's ranks together: their shared pointer, and their collective steps.

use std::sync::Arc;

use mapmoor::internal::{LockFile, Node};

use crate::channel::Tree;
use crate::error::{Class, Outcome, decode, encode, require};
use crate::mpi::{Window, Words};

/// The pointer stays where a file offset can.
pub const MAX_POSITION: u64 = i64::MAX as u64;

/// Where the shared pointer is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Holder {
    /// The ranks are on one node.
    SharedMemory,
    /// Beside the data.
    LockFile,
    /// In rank 0, since no lock file can be made.
    Window,
}

pub enum Team {
    /// With a number that is equal in its ranks.
    Near(Arc<Node>, i64),
    Far(Tree, Counter),
}

pub enum Counter {
    LockFile(Arc<LockFile>),
    /// With a random number that is equal in its ranks, and counts as one of the process's windows.
    Window(Box<dyn Window>, Arc<u128>),
}

impl Counter {
    fn take(&self, amount: u64) -> Outcome<u64> {
        let window = match self {
            Self::LockFile(file) => return Ok(file.take(amount)?),
            Self::Window(window, _) => window,
        };
        require(amount <= MAX_POSITION, Class::Arg)?;
        let start = window.add(amount as i64)? as u64;
        if start > MAX_POSITION - amount {
            window.add(-(amount as i64))?;
            return Err(Class::Arg.into());
        }
        Ok(start)
    }
}

// What ranks of one node are in. If they differ, the program has mixed up its collective calls.
const FOLD: u32 = 1;
const ORDERED: u32 = 2;

fn greatest(a: Words, b: Words) -> Words {
    [a[0].max(b[0]), a[1].max(b[1])]
}

/// An outcome, then a position.
fn to_words(outcome: Outcome<u64>) -> Words {
    [encode(&outcome), outcome.unwrap_or(0)]
}

impl Team {
    pub fn holder(&self) -> Holder {
        match self {
            Self::Near(..) => Holder::SharedMemory,
            Self::Far(_, Counter::LockFile(_)) => Holder::LockFile,
            Self::Far(_, Counter::Window(..)) => Holder::Window,
        }
    }

    pub fn place(&self) -> (u32, u32) {
        match self {
            Self::Near(node, _) => (node.rank(), node.ranks()),
            Self::Far(tree, _) => tree.channel.place(),
        }
    }

    pub fn lock_file(&self) -> Option<&Arc<LockFile>> {
        match self {
            Self::Far(_, Counter::LockFile(file)) => Some(file),
            _ => None,
        }
    }

    /// Takes the next `amount` bytes, and gives their position.
    #[inline]
    pub fn take(&self, amount: u64) -> Outcome<u64> {
        match self {
            Self::Near(node, _) => Ok(node.take(amount)?),
            Self::Far(_, counter) => counter.take(amount),
        }
    }

    /// The same, with the ranges in rank order. Collective.
    pub fn take_in_order(&self, amount: u64) -> Outcome<u64> {
        let sum = |a: Words, b: Words| [a[0], a[1].saturating_add(b[1])];
        let take = |[_, total]: Words| to_words(self.take(total));
        let [outcome, position] = match self {
            Self::Near(node, _) => node.exchange(ORDERED, [0, amount], &|all| {
                let mut next = take(all.iter().copied().fold([0, 0], sum));
                for words in all {
                    let own = std::mem::replace(words, next);
                    next = sum(next, own);
                }
            })?,
            Self::Far(tree, _) => tree.run([0, amount], sum, take, sum)?,
        };
        decode(outcome).map(|()| position)
    }

    /// Combines the ranks' words in rank order. One rank passes the result to `decide` while the
    /// others wait, and all get what that gives. Collective.
    fn fold(
        &self,
        own: Words,
        combine: fn(Words, Words) -> Words,
        decide: impl Fn(Words) -> Words,
    ) -> Outcome<Words> {
        match self {
            Self::Near(node, _) => Ok(node.exchange(FOLD, own, &|all| {
                let combined = all.iter().copied().reduce(combine).unwrap_or(own);
                all.fill(decide(combined));
            })?),
            Self::Far(tree, _) => tree.run(own, combine, decide, |result, _| result),
        }
    }

    /// The greatest of each word. Collective.
    pub fn max(&self, own: Words) -> Outcome<Words> {
        self.fold(own, greatest, |all| all)
    }

    /// Succeeds in all ranks, or in none. A rank's own failure says most. Collective.
    pub fn all_succeed(&self, own: Outcome) -> Outcome {
        let [worst, _] = self.max([encode(&own), 0])?;
        own.and(decode(worst))
    }

    /// Whether all ranks give the same words, of which the second is small. Collective.
    pub fn agree(&self, own: Words) -> Outcome<bool> {
        const DIFFERENT: Words = [u64::MAX; 2];
        let combine = |a, b| if a == b { a } else { DIFFERENT };
        Ok(self.fold(own, combine, |all| all)? != DIFFERENT)
    }

    /// Moves the pointer to rank 0's target, or gives its failure to all. Collective.
    pub fn seek(&self, target: Outcome<u64>) -> Outcome {
        let decide = |[outcome, position]: Words| {
            to_words(decode(outcome).and_then(|()| self.set_for_all(position)).map(|()| position))
        };
        let [outcome, position] = self.fold(to_words(target), |first, _| first, decide)?;
        target.and(decode(outcome))?;
        self.lock_file().inspect(|file| file.set(position));
        Ok(())
    }

    /// On one node, gives the least of the ranks' words, and moves the pointer to 0 if that is
    /// `enough`. Collective.
    pub fn rewind_near(&self, own: u64, enough: u64) -> Outcome<u64> {
        let decide = |[least, _]: Words| {
            if least >= enough {
                let _ = self.set_for_all(0);
            }
            [least, 0]
        };
        Ok(self.fold([own, 0], |a, b| [a[0].min(b[0]), 0], decide)?[0])
    }

    /// Moves it to 0 on several, after a call of the host's that has waited for all ranks. With a lock
    /// file it costs no message. Collective.
    pub fn rewind_apart(&self) -> Outcome {
        match self.lock_file() {
            Some(file) => file.set(0),
            None => self.seek(Ok(0))?,
        }
        Ok(())
    }

    /// The greatest of each word, once the host has opened a file. A node may have served an earlier
    /// one, so its pointer goes to 0. Collective.
    pub fn begin_file(&self, own: Words) -> Outcome<Words> {
        self.fold(own, greatest, |all| {
            if let Self::Near(node, _) = self {
                node.set(0);
            }
            all
        })
    }

    /// A lock file is left out: each rank sets that for itself.
    fn set_for_all(&self, position: u64) -> Outcome {
        match self {
            Self::Near(node, _) => node.set(position),
            Self::Far(_, Counter::Window(window, _)) => window.set(position as i64)?,
            Self::Far(_, Counter::LockFile(_)) => {}
        }
        Ok(())
    }
}
