//! A lock between processes that passes on when its owner dies.
//!
//! Its word is 0, or the owner's number, with the top bit set if someone may be asleep. Taking it
//! is one `Acquire` swap and giving it up is one `Release` swap, so at every moment it is either
//! free or names its owner. Before a waiter sleeps or gives up, it asks whether that owner lives.
//! If not, it swaps its own number for the dead one's: just one waiter succeeds, and that one is
//! told.
//!
//! | A death | Leaves |
//! |---|---|
//! | While waiting | The top bit, which costs one needless wake-up |
//! | While owning, even if it was repairing what an earlier owner left | Its number, so the next is told |
//! | Between giving it up and waking the others | Sleepers, who look again within a tick |
//!
//! What a dead owner wrote is seen, since the system ends its threads before it reports the death.

use std::sync::atomic::Ordering::*;
use std::time::Duration;

use super::{Step, Timer};
use crate::sys::futex;
use crate::sys::region::shared_struct;
use crate::sys::sync::AtomicU32;

/// Holders are numbered from 1 to this.
pub const MAX_HOLDER: u32 = u32::MAX >> 1;
const SLEEPING: u32 = !MAX_HOLDER;

/// The handles on one segment, as one of them sees them.
pub trait Holders {
    /// This handle's number.
    fn own(&self) -> u32;
    /// False once that handle has been closed, or its process has ended.
    fn is_alive(&self, number: u32) -> bool;
}

/// How a lock was got.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Taken {
    /// Its last owner gave it up.
    Cleanly,
    /// Its last owner died or closed its handle, and may have left the data half changed.
    FromTheDead,
}

shared_struct! {
    pub struct Lock: 64 bytes {
        word: AtomicU32,
    }
}

impl Lock {
    /// Gives `None` if the time ran out.
    #[inline]
    pub fn take(&self, holders: &impl Holders, timeout: Duration) -> Option<Taken> {
        if self.replace(0, holders.own()) {
            Some(Taken::Cleanly)
        } else {
            self.wait(holders, timeout)
        }
    }

    #[cold]
    fn wait(&self, holders: &impl Holders, timeout: Duration) -> Option<Taken> {
        let mut timer = Timer::new(timeout);
        loop {
            let step = timer.pause();
            let word = self.word.load(Relaxed);
            let (owner, own) = (word & MAX_HOLDER, holders.own() | word & SLEEPING);
            if owner == 0 || !matches!(step, Step::Spin | Step::Yield) && !holders.is_alive(owner) {
                if self.replace(word, own) {
                    return Some(if owner == 0 { Taken::Cleanly } else { Taken::FromTheDead });
                }
            } else if let Step::Sleep(limit) = step {
                if self.word.compare_exchange(word, word | SLEEPING, Relaxed, Relaxed).is_ok() {
                    futex::wait(&self.word, word | SLEEPING, limit);
                }
            } else if step == Step::Last {
                return None;
            }
        }
    }

    #[inline]
    fn replace(&self, old: u32, new: u32) -> bool {
        self.word.compare_exchange(old, new, Acquire, Relaxed).is_ok()
    }

    /// The caller owns it.
    #[inline]
    pub fn give_up(&self) {
        if self.word.swap(0, Release) & SLEEPING != 0 {
            futex::wake_all(&self.word);
        }
    }

    /// The owner's number, or 0.
    #[inline]
    pub fn owner(&self) -> u32 {
        self.word.load(Relaxed) & MAX_HOLDER
    }
}
