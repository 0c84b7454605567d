//! Writing to the cache while the program goes on. Jobs run in turn, and a normal exit waits.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use crate::Result;
use crate::error::{Context, ensure};
use crate::sys::fork::{Generation, Lock};
use crate::sys::thread::NoCancel;
use crate::sys::{process, thread};
use crate::units::Bytes;

/// The thread of the latest job. Each begins by waiting for the one before.
static LATEST: Lock<Option<(JoinHandle<()>, Generation)>> = Lock::new(None);

pub fn run(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let generation = Generation::current();
    // The thread starts before it is told whom to wait for, so that a failure loses no other.
    let before = Arc::new(Mutex::new(None));
    let (theirs, mut told) =
        (Arc::clone(&before), before.lock().unwrap_or_else(PoisonError::into_inner));
    let work = move || {
        wait_for(theirs.lock().ok().and_then(|mut before| before.take()));
        job();
    };
    let thread =
        thread::spawn("mapmoor-cache", Box::new(work)).context(|| "no thread to write it")?;
    *told = LATEST.with(|latest| latest.replace((thread, generation)));
    if told.is_none() { Ok(process::at_exit(finish)?) } else { Ok(()) }
}

extern "C" fn finish() {
    let _no_cancel = NoCancel::new();
    wait_for(LATEST.try_with(Option::take).flatten());
}

fn wait_for(job: Option<(JoinHandle<()>, Generation)>) {
    match job {
        Some((thread, generation)) if generation.is_current() => drop(thread.join()),
        // A forked child does not have that thread.
        other => mem::forget(other),
    }
}

/// Counts a draft's bytes for as long as it waits in memory to be written.
pub struct Backlog(u64);

static BACKLOG: AtomicU64 = AtomicU64::new(0);

impl Backlog {
    pub fn add(size: u64) -> Self {
        BACKLOG.fetch_add(size, Relaxed);
        Self(size)
    }

    /// Fails if the disk is so far behind that a program's drafts would pile up.
    pub fn check() -> Result<()> {
        let size = BACKLOG.load(Relaxed);
        ensure!(size <= 512 << 20, InUse, "{} of drafts are still being written", Bytes(size));
        Ok(())
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        BACKLOG.fetch_sub(self.0, Relaxed);
    }
}
