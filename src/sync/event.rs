//! Sleeping until another process makes a condition true.
//!
//! The word's low bit says that someone may be asleep, and the rest counts wake-ups. A waiter sets
//! the bit, tries once more, and sleeps on that value. A notifier changes the condition, and, if
//! the bit is set, adds one, which clears it, and wakes all. Each has a `SeqCst` fence between its
//! write and its read, so the waiter sees the change or the notifier sees the bit.
//!
//! A waiter's death costs one needless wake-up. A notifier's costs the waiters a tick, since no
//! sleep is longer than that.

use std::sync::atomic::Ordering::*;
use std::time::Duration;

use super::{Step, Timer};
use crate::Result;
use crate::sys::futex;
use crate::sys::region::shared_struct;
use crate::sys::sync::{AtomicU32, fence};

const SLEEPING: u32 = 1;

shared_struct! {
    pub struct Event: 64 bytes {
        word: AtomicU32,
    }
}

impl Event {
    /// Has every waiter try again.
    #[inline]
    pub fn notify(&self) {
        fence(SeqCst);
        let word = self.word.load(Relaxed);
        // If the swap fails, another notifier has made it, and wakes them.
        if word & SLEEPING != 0
            && self.word.compare_exchange(word, word.wrapping_add(1), Relaxed, Relaxed).is_ok()
        {
            futex::wake_all(&self.word);
        }
    }

    /// Calls `attempt` until it gives something, or else the time is up.
    #[inline]
    pub fn wait_for<T>(
        &self,
        timeout: Duration,
        mut attempt: impl FnMut(Step) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut timer, mut step) = (Timer::new(timeout), Step::Spin);
        loop {
            let outcome = attempt(step)?;
            if outcome.is_some() || step == Step::Last {
                return Ok(outcome);
            }
            step = timer.pause();
            if let Step::Sleep(limit) = step {
                let word = self.word.fetch_or(SLEEPING, Relaxed) | SLEEPING;
                fence(SeqCst);
                if let Some(found) = attempt(step)? {
                    return Ok(Some(found));
                }
                futex::wait(&self.word, word, limit);
                step = Step::Spin;
            }
        }
    }
}
