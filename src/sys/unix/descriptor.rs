//! Keeping our descriptors out of the host's way, and out of its children.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::resource::Resource;

use super::process::limit;
use crate::sys::fork::{Generation, Lock};

/// Calls `open`, and makes sure that its descriptor is not 0, 1 or 2. Where the host has closed one
/// of those, whatever it then prints would land in our file.
pub fn above_stdio<T>(open: impl FnOnce() -> io::Result<T>) -> io::Result<T>
where
    T: From<OwnedFd> + Into<OwnedFd>,
{
    // Moving the descriptor afterwards would leave a moment for another thread to print in.
    let _placeholders = [0, 1, 2].map(|number| is_closed(number).then(placeholder));
    let opened: OwnedFd = open()?.into();
    // A number may have come free meanwhile. A copy gets 3 or more.
    Ok(if opened.as_raw_fd() < 3 { opened.try_clone()? } else { opened }.into())
}

fn is_closed(descriptor: RawFd) -> bool {
    // SAFETY: any number may be asked about.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) < 0 }
}

/// Takes the lowest free number, with a descriptor that can be neither read nor written.
fn placeholder() -> io::Result<File> {
    #[cfg(linux_kernel)]
    let flags = libc::O_PATH;
    #[cfg(not(linux_kernel))]
    let flags = libc::O_DIRECTORY;
    File::options().read(true).custom_flags(flags).open("/")
}

pub fn are_scarce(file: &File, parts: u64) -> bool {
    // The system gives out the lowest free number.
    limit(Resource::RLIMIT_NOFILE).is_some_and(|limit| file.as_raw_fd() as u64 >= limit / parts)
}

/// The descriptor of each `CloseOnFork`.
static MARKED: Lock<Vec<RawFd>> = Lock::new(Vec::new());

/// Runs `section` while no thread can fork, so that no child gets a descriptor that it opens and
/// closes.
#[cfg(linux_kernel)]
pub fn between_forks<T>(section: impl FnOnce() -> T) -> T {
    MARKED.with(|_| section())
}

pub fn close_after_fork() {
    MARKED.try_with(|marked| {
        for descriptor in marked.drain(..) {
            // SAFETY: its owner neither uses nor closes it in a child.
            unsafe { libc::close(descriptor) };
        }
    });
}

/// Its owner must not use it in a child: it lives within one call, or beside a `Generation`.
pub struct CloseOnFork<T: AsRawFd> {
    opened: Option<T>,
    generation: Generation,
}

impl<T: AsRawFd> CloseOnFork<T> {
    pub fn open(open: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let opened = MARKED.with(|marked| open().inspect(|it| marked.push(it.as_raw_fd())))?;
        Ok(Self { opened: Some(opened), generation: Generation::current() })
    }
}

impl<T: AsRawFd> Deref for CloseOnFork<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.opened.as_ref().expect("it is there until it is dropped")
    }
}

impl<T: AsRawFd> Drop for CloseOnFork<T> {
    fn drop(&mut self) {
        let (descriptor, opened) = (self.as_raw_fd(), self.opened.take());
        if !self.generation.is_current() {
            return std::mem::forget(opened);
        }
        MARKED.with(|marked| {
            marked.retain(|&other| other != descriptor);
            drop(opened);
        });
    }
}
