//! Flushing the files that a program leaves open when it exits.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use std::{panic, thread};

use super::Handle;
use super::ring::Ring;
use crate::error::{Context, error};
use crate::sys::{data_file, fork};
use crate::{Result, settings};

/// `None` until the exit handler is in place.
static OPEN: Mutex<Option<Vec<Weak<Handle>>>> = Mutex::new(None);

fn with_open<T>(section: impl FnOnce(&mut Option<Vec<Weak<Handle>>>) -> T) -> T {
    fork::excluded(|| section(&mut OPEN.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Puts the exit handler in place.
pub fn prepare() -> Result<()> {
    with_open(|open| {
        if open.is_none() {
            data_file::at_exit(flush_all).context(|| "cannot register an exit handler")?;
            *open = Some(Vec::new());
        }
        Ok(())
    })
}

pub fn register(handle: &Arc<Handle>) {
    with_open(|open| {
        let Some(open) = open else { return };
        // Only when the list would grow, which keeps the cost of each open constant.
        if open.len() == open.capacity() {
            open.retain(|handle| handle.strong_count() > 0);
        }
        open.push(Arc::downgrade(handle));
    });
}

extern "C" fn flush_all() {
    let _ = panic::catch_unwind(|| {
        for handle in with_open(Option::take).iter().flatten().filter_map(Weak::upgrade) {
            // Other threads and later exit handlers may still write, and nothing would flush again.
            handle.ring.iter().for_each(Ring::retire);
            abandon(&handle);
        }
    });
}

/// Flushes a file that nobody will close. No caller is left to tell of a loss, so it is printed.
pub fn abandon(handle: &Handle) {
    let Some(behind) = handle.behind().filter(|behind| behind.group.check_process().is_ok()) else {
        return;
    };
    // Not for ever: `exit` may have been called by a signal handler, in the middle of a flush.
    let is_flushed = (0..5000).any(|_| {
        behind.try_flush() || {
            thread::sleep(Duration::from_millis(1));
            false
        }
    });
    let outcome = if is_flushed {
        behind.report_loss()
    } else {
        Err(error!(InUse, "another flush has not ended"))
    };
    if let Err(error) = outcome {
        settings::print(format_args!("error: cannot flush {}: {error}", handle.label));
    }
}
