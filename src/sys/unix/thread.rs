//! Threads, their signals, and cancellation.

use std::io;
use std::thread::{self, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

pub fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    // A thread is born with its parent's mask.
    let _signals = SignalsBlocked::of(SigSet::all());
    thread::Builder::new().name(name.into()).spawn(work)
}

/// Holds the mask to put back.
pub struct SignalsBlocked(Option<SigSet>);

impl SignalsBlocked {
    pub fn new() -> Self {
        use Signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let mut signals = SigSet::all();
        // Raised by the thread itself and blocked, these would kill without calling a handler.
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            signals.remove(signal);
        }
        Self::of(signals)
    }

    fn of(signals: SigSet) -> Self {
        Self(signals.thread_swap_mask(SigmaskHow::SIG_BLOCK).ok())
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(SigSet::thread_set_mask);
    }
}

/// Holds the state to put back.
pub struct NoCancel(i32);

impl NoCancel {
    pub fn new() -> Self {
        /// `PTHREAD_CANCEL_DISABLE`, which the `libc` crate lacks on Linux.
        const DISABLE: i32 = if cfg!(target_vendor = "apple") { 0 } else { 1 };
        Self(set_cancel_state(DISABLE))
    }
}

impl Drop for NoCancel {
    fn drop(&mut self) {
        set_cancel_state(self.0);
    }
}

/// Gives the state before.
#[cfg(not(target_os = "android"))]
fn set_cancel_state(state: i32) -> i32 {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: i32, before: &mut i32) -> i32;
    }
    let mut before = state;
    pthread_setcancelstate(state, &mut before);
    before
}

/// Android cannot cancel a thread.
#[cfg(target_os = "android")]
fn set_cancel_state(state: i32) -> i32 {
    state
}
