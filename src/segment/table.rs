//! The system's table of System V segments, and the lock on it that mapmoor's processes share.
//!
//! To read the trailer that proves a segment ours, a process must attach, and then looks just like
//! a user of it. That must not make another process join what a crashed job has left. So whoever
//! only inspects holds the lock shared, and whoever wants a key or a name holds it exclusively. On
//! Linux it is a `flock` on the IPC namespace, which a death lifts.
#![forbid(unsafe_code)]

use std::fs::File;
use std::io;
use std::time::Duration;

use crate::Result;
use crate::error::Context;
use crate::sys::deadline::Deadline;
use crate::sys::descriptor::CloseOnFork;
use crate::sys::portable::if_found;
use crate::sys::sysv::{self, Segment};

/// How long to wait for the lock, whose holder may be stopped.
pub const LOCK_TIME: Duration = Duration::from_secs(5);

/// `None` if the time ran out. An error means that the system has no such lock.
pub fn lock(is_exclusive: bool, limit: Duration) -> io::Result<Option<CloseOnFork<File>>> {
    Deadline::after(limit).retry(|| sysv::try_lock_table(is_exclusive), |it| matches!(it, Ok(None)))
}

/// Every segment whose size `is_wanted`.
pub fn sized(is_wanted: impl Fn(u64) -> bool) -> Result<impl Iterator<Item = Segment>> {
    let all = if_found(sysv::all()).context(|| "cannot list System V segments")?;
    let all = all.into_iter().flatten();
    Ok(all.filter(move |&(_, size)| is_wanted(size)).map(|(segment, _)| segment))
}

/// Removes a segment, unless it is gone.
pub fn remove(segment: Segment) -> Result<()> {
    if_found(segment.remove()).map(drop).context(|| "cannot remove it")
}
