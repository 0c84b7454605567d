//! A producer that waits for room.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use super::{Queue, Reserved};
use crate::Result;
use crate::error::{Context, ensure, error};

/// Keeps its turn from one timeout to the next, so that small messages cannot starve a large one.
/// Dropping it gives the turn up.
pub struct Waiter<'a> {
    queue: &'a Queue,
    has_turn: bool,
}

impl<'a> Waiter<'a> {
    #[inline]
    pub(super) fn new(queue: &'a Queue) -> Self {
        Self { queue, has_turn: false }
    }

    /// As [`Queue::reserve`].
    #[inline]
    pub fn reserve(&mut self, size: u64, timeout: Duration) -> Result<Reserved<'a>> {
        let queue = self.queue;
        let mut reserve = || {
            let (protocol, capacity) = (queue.protocol()?, queue.capacity());
            ensure!(size <= capacity, OutOfRange, "its capacity is {capacity} bytes");
            if !queue.is_producer.load(Acquire) {
                queue.become_producer()?;
            }
            let at = protocol.reserve(size, timeout, &mut self.has_turn)?;
            at.ok_or_else(|| error!(Timeout, "it is full"))
        };
        let at =
            reserve().context(|| format!("cannot reserve {size} bytes in {}", queue.transient))?;
        Ok(Reserved::new(queue, at, size))
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Ok(protocol)) = self.has_turn.then(|| self.queue.protocol()) {
            protocol.give_up_turn();
        }
    }
}
