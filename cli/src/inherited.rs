//! What Rust's runtime changes before `main`, and `mapmoor run` must pass on as it came: whether
//! SIGPIPE is ignored, and which standard descriptors are closed.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::fcntl::{OFlag, open};
use nix::libc::STDERR_FILENO;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::stat::Mode;

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);
static HAS_STDERR: AtomicBool = AtomicBool::new(true);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_THE_RUNTIME: extern "C" fn() = before_the_runtime;

extern "C" fn before_the_runtime() {
    // SAFETY: no handler is installed.
    let before = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
    WAS_SIGPIPE_IGNORED.store(matches!(before, Ok(SigHandler::SigIgn)), Relaxed);

    // The runtime would put /dev/null in each closed one for good. These close again at `exec`.
    let fill_lowest = || open("/dev/null", OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty()).ok();
    while let Some(filler) = fill_lowest().filter(|filler| filler.as_raw_fd() <= STDERR_FILENO) {
        if filler.into_raw_fd() == STDERR_FILENO {
            HAS_STDERR.store(false, Relaxed);
        }
    }
}

/// Whether standard error was open when this program started.
pub fn has_stderr() -> bool {
    HAS_STDERR.load(Relaxed)
}

/// For the moment before `exec`, when Rust has just reset the signal to its default.
pub fn restore_sigpipe() -> io::Result<()> {
    let before =
        if WAS_SIGPIPE_IGNORED.load(Relaxed) { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: no handler is installed.
    Ok(unsafe { signal(Signal::SIGPIPE, before) }.map(drop)?)
}
