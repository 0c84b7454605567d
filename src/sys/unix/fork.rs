//! Staying sound when the host forks.

use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

// Two counts, and not a lock, whose queue of waiters would not survive in a child. Each side counts
// itself before it looks at the other, so they never both go ahead.
static FORKING: AtomicU32 = AtomicU32::new(0);
static SECTIONS: AtomicU32 = AtomicU32::new(0);

static FORKS: AtomicU32 = AtomicU32::new(0);
/// Locked only while no fork can happen.
static WITHHELD: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

fn await_zero(count: &AtomicU32) {
    while count.load(SeqCst) != 0 {
        thread::sleep(Duration::from_micros(20));
    }
}

extern "C" fn before() {
    FORKING.fetch_add(1, SeqCst);
    await_zero(&SECTIONS);
}

extern "C" fn in_parent() {
    FORKING.fetch_sub(1, SeqCst);
}

extern "C" fn in_child() {
    FORKING.store(0, Relaxed);
    SECTIONS.store(0, Relaxed);
    FORKS.fetch_add(1, Relaxed);
    for descriptor in withheld().drain(..) {
        // SAFETY: its owner does not close it in a child.
        unsafe { libc::close(descriptor) };
    }
}

/// A thread's turn in [`excluded`].
struct Section;

impl Section {
    fn enter() -> Self {
        watch();
        loop {
            SECTIONS.fetch_add(1, SeqCst);
            let section = Self;
            if FORKING.load(SeqCst) == 0 {
                return section;
            }
            drop(section);
            await_zero(&FORKING);
        }
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        SECTIONS.fetch_sub(1, SeqCst);
    }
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
    let _section = Section::enter();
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
