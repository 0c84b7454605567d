//! Writing to the cache while the program goes on. Jobs run in turn, and a normal exit waits.

use std::mem;
use std::thread::JoinHandle;

use crate::Result;
use crate::error::Context;
use crate::sys::fork::{Generation, Lock};
use crate::sys::thread::NoCancel;
use crate::sys::{process, thread};

/// The thread of the latest job. Each begins by waiting for the one before.
static LATEST: Lock<Option<(JoinHandle<()>, Generation)>> = Lock::new(None);

pub fn run(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let generation = Generation::current();
    // The thread starts before it is told whom to wait for, so that a failure loses no other.
    let (tell, hear) = std::sync::mpsc::sync_channel(1);
    let work = move || {
        wait_for(hear.recv().ok().flatten());
        job();
    };
    let thread =
        thread::spawn("mapmoor-cache", Box::new(work)).context(|| "no thread to write it")?;
    let before = LATEST.with(|latest| latest.replace((thread, generation)));
    let is_first = before.is_none();
    let _ = tell.send(before);
    if is_first { Ok(process::at_exit(finish)?) } else { Ok(()) }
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
