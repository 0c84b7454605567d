//! Finding a meeting's host, among processes of one user that share only a name.
//!
//! The name is that of an abstract socket, which vanishes with its listener. It has no permissions,
//! so both ends check each other's user.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::*;

use crate::sys::fork::Withheld;
pub use crate::sys::shared_types::{Approach, Received};
pub use crate::sys::unix::link::Link;
use crate::sys::unix::link::sleep_until_readable;
use crate::sys::{retry, shared};

pub fn approach(name: &str) -> io::Result<Approach> {
    let address = UnixAddr::new_abstract(name.as_bytes())?;
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let socket =
        Withheld::open(|| Ok(socket(AddressFamily::Unix, SockType::Stream, flags, None)?))?;
    match bind(socket.as_raw_fd(), &address) {
        Ok(()) => {
            // SAFETY: the call touches no memory. The kernel cuts the backlog to its limit.
            Errno::result(unsafe { libc::listen(socket.as_raw_fd(), i32::MAX) })?;
            return Ok(Approach::Host(Host(socket)));
        }
        Err(Errno::EADDRINUSE) => {}
        Err(error) => return Err(error.into()),
    }
    match connect(socket.as_raw_fd(), &address) {
        Ok(()) => Ok(Approach::Guest(to_own_user(socket)?.ok_or_else(|| {
            io::Error::new(io::ErrorKind::PermissionDenied, "another user holds that name")
        })?)),
        Err(Errno::ECONNREFUSED | Errno::EAGAIN | Errno::EINTR) => Ok(Approach::Again),
        Err(error) => Err(error.into()),
    }
}

fn to_own_user(socket: Withheld<OwnedFd>) -> io::Result<Option<Link>> {
    let user = getsockopt(&*socket, sockopt::PeerCredentials)?.uid();
    Ok((user == shared::user()).then_some(Link(socket)))
}

/// Holds a name until it is dropped.
pub struct Host(Withheld<OwnedFd>);

impl Host {
    /// The next waiting guest, if it is of this user.
    pub fn accept(&self) -> io::Result<Option<Link>> {
        match Withheld::open(|| retry(|| accept4(&*self.0, SockFlag::SOCK_CLOEXEC))) {
            Ok(socket) => to_own_user(socket),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sleeps until a guest comes, for at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.0, limit);
    }
}

/// Facts that are equal in two processes if, and only if, they can meet by name.
pub fn scope() -> io::Result<Vec<u8>> {
    let mut facts = std::fs::read("/proc/sys/kernel/random/boot_id")?;
    facts.extend(super::peer::namespace("net")?.to_le_bytes());
    facts.extend(shared::user().to_le_bytes());
    Ok(facts)
}
