//! Handles are not scarce on Windows, and no child gets them.

use std::fs::File;

pub fn are_scarce(_: &File, _parts: u64) -> bool {
    false
}

pub fn close_after_fork() {}

pub struct CloseOnFork<T>(T);

impl<T> CloseOnFork<T> {
    pub fn open(open: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<Self> {
        open().map(Self)
    }
}

impl<T> std::ops::Deref for CloseOnFork<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
