//! State that a loader's threads share, and that a forked child goes on using.

use std::sync::{Mutex, PoisonError};

use crate::sys::fork::Lock;

/// A fork can wait only for static locks, so all loaders take this one first.
static LOADERS: Lock<()> = Lock::new(());

#[derive(Default)]
pub struct ForkSafe<T>(Mutex<T>);

impl<T> ForkSafe<T> {
    /// Sections are short, and do not nest.
    pub fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        LOADERS.with(|()| section(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}
