//! Staying sound when the host forks.

use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};

/// Read while a fork must wait; written from just before a fork until just after it.
static FORKING: RwLock<()> = RwLock::new(());
static FORKS: AtomicU32 = AtomicU32::new(0);
/// Locked only while no fork can happen.
static WITHHELD: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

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
    for descriptor in withheld().drain(..) {
        // SAFETY: its owner does not close it in a child.
        unsafe { libc::close(descriptor) };
    }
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

fn withheld() -> MutexGuard<'static, Vec<RawFd>> {
    WITHHELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A descriptor that forked children do not get, because others wait for it to be closed. It lives
/// within one call of the library, so a child has no thread that could use it.
pub struct Withheld<T: AsRawFd>(Option<T>, Origin);

impl<T: AsRawFd> Withheld<T> {
    pub fn open(open: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let opened = excluded(|| open().inspect(|opened| withheld().push(opened.as_raw_fd())))?;
        Ok(Self(Some(opened), Origin::here()))
    }
}

impl<T: AsRawFd> Deref for Withheld<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until it is dropped")
    }
}

impl<T: AsRawFd> Drop for Withheld<T> {
    fn drop(&mut self) {
        let (descriptor, opened) = (self.as_raw_fd(), self.0.take());
        if !self.1.is_here() {
            return std::mem::forget(opened);
        }
        excluded(|| {
            withheld().retain(|&other| other != descriptor);
            drop(opened);
        });
    }
}
