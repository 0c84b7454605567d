//! Finding a segment by its name, and giving a name to just one.
//!
//! A name is text in the trailer, found by a search of the system's table. A creator writes it as a
//! *claim*, which no search returns. It then looks at the other segments with that name, and
//! cancels their claims. If none has the name for good, it confirms its own claim, unless that has
//! been cancelled; then it starts again. Both steps are swaps. Of two creators, at least one sees
//! the other's claim, so at most one confirms, and neither waits for a rival that is stopped.
//!
//! The table's lock makes it rare that rivals both take memory, or that one process's look keeps a
//! dead job's segment for another to find. But a stopped process, or any user, can keep that lock,
//! so a search soon goes on without it.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

use super::format::{self, Trailer};
use super::{TOKEN_PREFIX, Transient};
use crate::error::{ensure, error};
use crate::segment::{name, table};
use crate::sys::deadline::Deadline;
use crate::sys::portable::if_found;
use crate::sys::sysv::{self, Segment};
use crate::{Error, ErrorKind, Result};

const LOCK_TIME: Duration = Duration::from_millis(250);

/// Attaches to this user's segment of that name, which it waits for until the timeout.
pub fn wait_for(name: &[u8], timeout: Duration) -> Result<Option<Transient>> {
    let start = Instant::now();
    let look = || {
        let candidates = candidates(name)?;
        let _lock = (!candidates.is_empty()).then(|| table::lock(true, LOCK_TIME));
        find(name, candidates, Trailer::has_name)
    };
    Deadline::after(timeout)
        .retry(look, |found| matches!(found, Ok(None)) && start.elapsed() < timeout)
}

/// Attaches to this user's segment of that name, or else gives the name to what `make` returns.
pub fn find_or_make(name: &[u8], make: impl Fn() -> Result<Transient>) -> Result<Transient> {
    loop {
        let _lock = table::lock(true, LOCK_TIME);
        if let Some(found) = find(name, candidates(name)?, Trailer::has_name)? {
            return Ok(found);
        }
        let own = make()?;
        fence(SeqCst);
        let mut rivals = candidates(name)?;
        rivals.swap_remove(rivals.iter().position(|&it| it == own.segment).ok_or_else(hidden)?);
        let keeps_name = |rival: &Trailer| {
            rival.cancel_claim();
            rival.has_name()
        };
        match find(name, rivals, keeps_name)? {
            Some(found) => return Ok(found),
            None if own.trailer().confirm_claim() => return Ok(own),
            None => {}
        }
    }
}

/// The segments whose size fits the name.
fn candidates(name: &[u8]) -> Result<Vec<Segment>> {
    ensure!(
        !name::check(name)?.starts_with(TOKEN_PREFIX.as_bytes()),
        InvalidArgument,
        "only a token starts with {TOKEN_PREFIX:?}"
    );
    let (all, fits) = (if_found(sysv::all())?.ok_or_else(hidden)?, format::could_be_named(name));
    Ok(all.into_iter().filter_map(|(segment, size)| fits(size).then_some(segment)).collect())
}

fn hidden() -> Error {
    error!(Unsupported, "names need /proc/sysvipc/shm to list the segments; use a token instead")
}

/// The first of this user's `candidates` that has or claims the name, and `is_wanted`.
fn find(
    name: &[u8],
    candidates: Vec<Segment>,
    is_wanted: impl Fn(&Trailer) -> bool,
) -> Result<Option<Transient>> {
    for segment in candidates {
        match Transient::open_own(segment) {
            Ok(Some(it)) if it.description.name == name && is_wanted(it.trailer()) => {
                return Ok(Some(it));
            }
            // One whose trailer is junk has no name, and one that is denied is another user's.
            Err(error) if ![ErrorKind::Corrupt, ErrorKind::Denied].contains(&error.kind()) => {
                return Err(error);
            }
            _ => {}
        }
    }
    Ok(None)
}
