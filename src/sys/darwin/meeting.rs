//! Finding a meeting's host: a socket in the user's own folder.
//!
//! The host is whoever locks the file beside it. A host that is killed leaves both, for the next
//! one of that name to replace.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use nix::errno::Errno;

use super::{presence, shared};
use crate::sys::fork::Withheld;
pub use crate::sys::shared_types::{Approach, Received};
pub use crate::sys::unix::link::Link;
use crate::sys::unix::link::sleep_until_readable;

pub fn approach(name: &str) -> io::Result<Approach> {
    // Short, since the whole path has at most 103 bytes.
    let [socket, lock] = ["s", "l"].map(|kind| shared::path(format!("{name}.{kind}").as_bytes()));
    let claim = Withheld::open(|| {
        File::options().write(true).create(true).truncate(false).mode(0o600).open(&lock)
    })?;
    if !presence::try_lock(&claim, 0)? {
        use io::ErrorKind::{ConnectionRefused, Interrupted, NotFound};
        let connect = || {
            let stream = UnixStream::connect(&socket)?;
            stream.set_nonblocking(true).map(|()| stream.into())
        };
        return match Withheld::open(connect) {
            Ok(stream) => Ok(Approach::Guest(Link(stream))),
            Err(error) if matches!(error.kind(), ConnectionRefused | Interrupted | NotFound) => {
                Ok(Approach::Again)
            }
            Err(error) => Err(error),
        };
    } else if shared::is_removed(&claim, &lock)? {
        return Ok(Approach::Again);
    }
    let _ = fs::remove_file(&socket);
    let name = Name { paths: [socket, lock], _claim: claim };
    let listener = Withheld::open(|| UnixListener::bind(&name.paths[0]))?;
    listener.set_nonblocking(true)?;
    Ok(Approach::Host(Host { _name: name, listener }))
}

/// The socket and the lock, which are removed in that order.
struct Name {
    paths: [PathBuf; 2],
    _claim: Withheld<File>,
}

impl Drop for Name {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// Holds a name until it is dropped.
pub struct Host {
    _name: Name,
    listener: Withheld<UnixListener>,
}

impl Host {
    /// The next waiting guest, if it is of this user.
    pub fn accept(&self) -> io::Result<Option<Link>> {
        use io::ErrorKind::{ConnectionAborted, WouldBlock};
        match Withheld::open(|| Ok(OwnedFd::from(self.listener.accept()?.0))) {
            Ok(stream) => {
                let (user, _) = nix::unistd::getpeereid(&*stream)?;
                Ok((user.as_raw() == shared::user()).then_some(Link(stream)))
            }
            Err(error) if matches!(error.kind(), ConnectionAborted | WouldBlock) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sleeps until a guest comes, for at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.listener, limit);
    }
}

/// Facts that are equal in two processes if, and only if, they can meet by name.
pub fn scope() -> io::Result<Vec<u8>> {
    let (mut machine, wait) = ([0; 16], libc::timespec { tv_sec: 1, tv_nsec: 0 });
    // SAFETY: the call stores 16 bytes.
    Errno::result(unsafe { libc::gethostuuid(machine.as_mut_ptr(), &wait) })?;
    Ok([&machine, shared::path(b"").as_os_str().as_encoded_bytes()].concat())
}
