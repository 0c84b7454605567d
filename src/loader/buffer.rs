//! Loaded bytes, and their hold on the memory behind them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::View;
use crate::Result;

/// Bytes from [`Loader::load`](super::Loader::load). Any thread may drop it, at any time.
#[derive(Default)]
pub struct Buffer {
    /// `None` if the buffer is empty.
    view: Option<Arc<View>>,
    bytes: Range<usize>,
    locked: bool,
}

impl Buffer {
    pub(crate) fn new(view: Arc<View>, bytes: Range<usize>, locked: bool) -> Self {
        Self { view: Some(view), bytes, locked }
    }

    /// Gives up the buffer without freeing it. [`Buffer::new`] takes it back.
    #[cfg(feature = "capi")]
    pub(crate) fn into_view(mut self) -> Option<Arc<View>> {
        self.view.take()
    }

    pub(super) fn lock(&mut self) -> Result<()> {
        if let Some(view) = &self.view {
            view.lock(&self.bytes)?;
            self.locked = true;
        }
        Ok(())
    }

    /// Whether the load locked every page of the buffer. A forked child inherits no locks.
    pub fn is_locked(&self) -> bool {
        self.locked
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.view.as_ref().map_or(&[], |view| &view.bytes()[self.bytes.clone()])
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Some(view) = &self.view {
            if self.locked {
                view.unlock(&self.bytes);
            }
            view.give_back(&self.bytes);
        }
    }
}
