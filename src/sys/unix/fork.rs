//! Staying sound when the host forks.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

/// Read while a fork must wait; written from just before a fork until just after it.
static FORKING: RwLock<()> = RwLock::new(());
static FORKS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HELD: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(None) };
}

extern "C" fn before() {
    let lock = || ManuallyDrop::new(FORKING.write().unwrap_or_else(PoisonError::into_inner));
    HELD.set(HELD.take().or_else(|| Some(lock())));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    in_parent();
}

fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    // Racing threads may each register: the handlers bear that, and no thread waits for another.
    if !WATCHING.load(Acquire) {
        // SAFETY: the handlers are sound at any time, and the C library drops them at `dlclose`.
        let status = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        WATCHING.store(status == 0, Release);
    }
}

/// Runs `section` while no other thread can fork, so that a child inherits none of its locks or
/// half-made state. Sections are short, and do not nest.
pub fn excluded<T>(section: impl FnOnce() -> T) -> T {
    watch();
    let _held = FORKING.read().unwrap_or_else(PoisonError::into_inner);
    section()
}

/// The process in which something was made, told from its forked children with no system call.
#[derive(Clone, Copy, Debug)]
pub struct Origin(u32);

impl Origin {
    /// This process.
    pub fn here() -> Self {
        watch();
        Self(FORKS.load(Relaxed))
    }

    /// False in a forked child.
    #[inline]
    pub fn is_here(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
