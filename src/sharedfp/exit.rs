//! Flushing the files that a program leaves open when it exits.

use std::panic;
use std::sync::{Arc, Weak};

use super::timer;
use crate::Result;
use crate::error::Context;
use crate::sys::fork::Lock;
use crate::sys::process;
use crate::sys::thread::{NoCancel, SignalsBlocked};

/// A file in which records wait.
pub trait Finish: Send + Sync {
    /// Flushes for the last time, in bounded time and without calling the host. No caller is left to
    /// tell of a loss, so it is printed.
    fn finish(&self);
}

type Files = Option<Vec<Weak<dyn Finish>>>;

/// The files with write-behind. `None` until the exit handler is in place.
static OPEN: Lock<Files> = Lock::new(None);

fn with_open<T>(section: impl FnOnce(&mut Files) -> T) -> T {
    // A handler that calls `exit` would find the list locked by its own thread.
    let _signals = SignalsBlocked::new();
    OPEN.with(section)
}

/// Does the part of [`register`] that can fail, so that an open can tell the other ranks in time.
pub fn prepare() -> Result<()> {
    with_open(|open| {
        if open.is_none() {
            process::at_exit(at_exit).context(|| "cannot register an exit handler")?;
        }
        let open = open.get_or_insert_default();
        // Only when the list is full, and with room for as many again, so that each open costs alike.
        if open.len() == open.capacity() {
            open.retain(|handle| handle.strong_count() > 0);
            open.try_reserve(open.len() + 1)?;
        }
        Ok(())
    })
}

/// Has `handle` flushed at exit, unless it is dropped before.
pub fn register<T: Finish + 'static>(handle: &Arc<T>) {
    let weak = Arc::<T>::downgrade(handle);
    let is_listed = with_open(|open| open.as_mut().map(|open| open.push(weak)));
    // Another thread has begun to exit meanwhile, and nothing would flush again.
    if is_listed.is_none() {
        handle.finish();
    }
}

/// Flushes every file for the last time. Later records are written at once.
pub fn finish_all() {
    let _no_cancel = NoCancel::new();
    let open = with_open(Option::take).unwrap_or_default();
    open.iter().filter_map(Weak::upgrade).for_each(|handle| handle.finish());
}

extern "C" fn at_exit() {
    let _ = panic::catch_unwind(|| {
        finish_all();
        timer::stop();
    });
}
