//! A message while one process has it.
#![forbid(unsafe_code)]

use std::mem;
use std::ptr::NonNull;
use std::time::Duration;

use super::Queue;
use crate::{ErrorKind, Result, range};

/// A block that is released when this is dropped.
struct Message<'a> {
    queue: &'a Queue,
    at: u32,
    size: u64,
}

impl Message<'_> {
    #[inline]
    fn data(&self) -> NonNull<u8> {
        self.queue.data_of(self.at)
    }

    /// Where `len` bytes at `offset` lie in the queue's segment.
    #[inline]
    fn locate(&self, offset: u64, len: usize) -> Result<usize> {
        range::within(offset, len as u64, self.size)?;
        Ok(Queue::offset_of(self.at) + offset as usize)
    }
}

impl Drop for Message<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = self.queue.release(self.data().as_ptr());
    }
}

/// Room for a message. Dropping it abandons the message, which nobody then sees.
pub struct Reserved<'a>(Message<'a>);

impl<'a> Reserved<'a> {
    #[inline]
    pub(super) fn new(queue: &'a Queue, at: u32, size: u64) -> Self {
        Self(Message { queue, at, size })
    }

    /// The first byte, which is 64-byte aligned. The room holds whatever was there before.
    #[inline]
    pub fn data(&self) -> NonNull<u8> {
        self.0.data()
    }

    /// Copies `from` into the message, at `offset`.
    #[inline]
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        let offset = self.0.locate(offset, from.len())?;
        self.0.queue.transient.region().write(offset, from);
        Ok(())
    }

    /// Publishes the first `size` bytes, and frees the rest.
    #[inline]
    pub fn commit(self, size: u64) -> Result<()> {
        self.commit_within(size, Duration::MAX).map(drop)
    }

    /// The same, but gives the room back unchanged if a producer that is stopped in the middle of a
    /// call holds it up for the timeout, and at least a second.
    #[inline]
    pub fn commit_within(self, size: u64, timeout: Duration) -> Result<Option<Self>> {
        match self.0.queue.commit(self.data().as_ptr(), size, timeout) {
            Err(error) if error.kind() == ErrorKind::Timeout => return Ok(Some(self)),
            outcome => outcome?,
        }
        mem::forget(self);
        Ok(None)
    }
}

/// A message that this process has taken. Dropping it frees its space.
pub struct Received<'a>(Message<'a>);

impl<'a> Received<'a> {
    #[inline]
    pub(super) fn new(queue: &'a Queue, at: u32, size: u64) -> Self {
        Self(Message { queue, at, size })
    }

    /// The first byte, which is 64-byte aligned.
    #[inline]
    pub fn data(&self) -> NonNull<u8> {
        self.0.data()
    }

    /// The number of bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Fills `into` with the message's bytes at `offset`.
    #[inline]
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let offset = self.0.locate(offset, into.len())?;
        self.0.queue.transient.region().read(offset, into.into());
        Ok(())
    }
}
