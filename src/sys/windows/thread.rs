//! Threads. Windows neither interrupts them with signals nor cancels them.

use std::io;
use std::thread::{self, JoinHandle};

pub fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(work)
}

pub struct SignalsBlocked;

impl SignalsBlocked {
    pub fn new() -> Self {
        Self
    }
}

pub struct NoCancel;

impl NoCancel {
    pub fn new() -> Self {
        Self
    }
}
