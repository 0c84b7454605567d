//! Meeting at an abstract socket, which vanishes with its listener. It has no permissions, so both
//! ends check each other's user.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::socket::*;
use nix::unistd::Pid;

use super::user;
use crate::sys::shared_types::Role;
pub use crate::sys::unix::connection::Connection;
use crate::sys::unix::connection::sleep_until_readable;
use crate::sys::unix::descriptor::{CloseOnFork, above_stdio};
use crate::sys::unix::{is_busy, retry};

pub fn scope() -> io::Result<Vec<u8>> {
    let mut facts = std::fs::read("/proc/sys/kernel/random/boot_id")?;
    facts.extend(super::namespace("net")?.to_le_bytes());
    facts.extend(user::identity()?);
    Ok(facts)
}

pub fn listen_or_connect(name: &str) -> io::Result<Role> {
    let address = UnixAddr::new_abstract(name.as_bytes())?;
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let open = || Ok(socket(AddressFamily::Unix, SockType::Stream, flags, None)?);
    let socket = CloseOnFork::open(|| above_stdio(open))?;
    match bind(socket.as_raw_fd(), &address) {
        Ok(()) => {
            // SAFETY: the call touches no memory. The kernel cuts the backlog to its limit.
            Errno::result(unsafe { libc::listen(socket.as_raw_fd(), i32::MAX) })?;
            return Ok(Role::Listening(Listener(socket)));
        }
        Err(Errno::EADDRINUSE) => {}
        Err(error) => return Err(error.into()),
    }
    match connect(socket.as_raw_fd(), &address) {
        Ok(()) if leads_to_own_user(&socket)? => Ok(Role::Connected(Connection(socket))),
        Ok(()) => Err(io::Error::new(io::ErrorKind::PermissionDenied, stranger())),
        Err(Errno::ECONNREFUSED | Errno::EAGAIN | Errno::EINTR) => Ok(Role::Undecided),
        Err(error) => Err(error.into()),
    }
}

fn stranger() -> &'static str {
    match user::is_ambiguous(user::id()) {
        false => "another user holds that name",
        true => {
            "another user may hold that name, since every unmapped user shows here with this one's \
             id; run the ranks as another user, or in one PID namespace"
        }
    }
}

fn leads_to_own_user(socket: &OwnedFd) -> io::Result<bool> {
    let peer = getsockopt(socket, sockopt::PeerCredentials)?;
    // The kernel compares the real ids before it allows a signal. Signal 0 only asks.
    let may_signal = || peer.pid() > 0 && kill(Pid::from_raw(peer.pid()), None).is_ok();
    Ok(peer.uid() == user::id() && (!user::is_ambiguous(peer.uid()) || may_signal()))
}

pub struct Listener(CloseOnFork<OwnedFd>);

impl Listener {
    pub fn accept(&self) -> io::Result<Option<Connection>> {
        let accept = || retry(|| accept4(&*self.0, SockFlag::SOCK_CLOEXEC));
        let accepted = CloseOnFork::open(|| above_stdio(accept));
        if is_busy(&accepted) {
            return Ok(None);
        }
        let connection = Connection(accepted?);
        Ok((leads_to_own_user(&connection.0)? && connection.is_waiting()).then_some(connection))
    }

    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.0, limit);
    }
}
