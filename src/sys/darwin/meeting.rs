//! Meeting at a socket in the user's own folder.
//!
//! The listener is whoever locks the file beside it. One that is killed leaves both, for the next
//! listener of that name to replace.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use super::lock::try_lock;
use super::{shared_file, user};
use crate::sys::shared_types::Role;
pub use crate::sys::unix::connection::Connection;
use crate::sys::unix::connection::sleep_until_readable;
use crate::sys::unix::descriptor::{CloseOnFork, above_stdio};
use crate::sys::unix::file;

pub fn listen_or_connect(name: &str) -> io::Result<Role> {
    // Short, since the whole path has at most 103 bytes.
    let [socket, lock] =
        ["s", "l"].map(|kind| shared_file::path(format!("{name}.{kind}").as_bytes()));
    let claim = CloseOnFork::open(|| {
        file::open(&lock, File::options().write(true).create(true).truncate(false).mode(0o600))
    })?;
    if !try_lock(&claim, 0)? {
        use io::ErrorKind::{ConnectionRefused, Interrupted, NotFound};
        let connect = || {
            let stream = UnixStream::connect(&socket)?;
            stream.set_nonblocking(true).map(|()| stream.into())
        };
        return match CloseOnFork::open(|| above_stdio(connect)) {
            Ok(stream) => Ok(Role::Connected(Connection(stream))),
            Err(error) if matches!(error.kind(), ConnectionRefused | Interrupted | NotFound) => {
                Ok(Role::Undecided)
            }
            Err(error) => Err(error),
        };
    } else if shared_file::is_removed(&claim, &lock)? {
        return Ok(Role::Undecided);
    }
    let _ = fs::remove_file(&socket);
    let name = Name { paths: [socket, lock], _claim: claim };
    let listener = CloseOnFork::open(|| above_stdio(|| UnixListener::bind(&name.paths[0])))?;
    listener.set_nonblocking(true)?;
    Ok(Role::Listening(Listener { _name: name, listener }))
}

/// The socket and the lock, which are removed in that order.
struct Name {
    paths: [PathBuf; 2],
    _claim: CloseOnFork<File>,
}

impl Drop for Name {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// Holds a name until it is dropped.
pub struct Listener {
    _name: Name,
    listener: CloseOnFork<UnixListener>,
}

impl Listener {
    pub fn accept(&self) -> io::Result<Option<Connection>> {
        use io::ErrorKind::{ConnectionAborted, WouldBlock};
        match CloseOnFork::open(|| above_stdio(|| Ok(OwnedFd::from(self.listener.accept()?.0)))) {
            Ok(stream) => {
                let (peer, _) = nix::unistd::getpeereid(&*stream)?;
                let connection = Connection(stream);
                Ok((peer.as_raw() == user::id() && connection.is_waiting()).then_some(connection))
            }
            Err(error) if matches!(error.kind(), ConnectionAborted | WouldBlock) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.listener, limit);
    }
}

/// Facts that are equal in two processes if, and only if, they can meet by name.
pub fn scope() -> io::Result<Vec<u8>> {
    let mut facts = machine()?;
    facts.extend(shared_file::path(b"").as_os_str().as_encoded_bytes());
    Ok(facts)
}

#[cfg(target_os = "macos")]
fn machine() -> io::Result<Vec<u8>> {
    let (mut machine, wait) = (vec![0; 16], libc::timespec { tv_sec: 1, tv_nsec: 0 });
    // SAFETY: the call stores 16 bytes.
    nix::Error::result(unsafe { libc::gethostuuid(machine.as_mut_ptr(), &wait) })?;
    Ok(machine)
}

/// iOS tells no app which device it is on, but the path of each app's folder is unique.
#[cfg(not(target_os = "macos"))]
fn machine() -> io::Result<Vec<u8>> {
    Ok(Vec::new())
}
