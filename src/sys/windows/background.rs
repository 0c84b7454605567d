//! Threads that the host does not notice.

use std::io;
use std::thread::{self, JoinHandle};

/// Starts a thread. Windows has no signals to keep from it.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(work)
}
