//! Passing descriptors between processes of one user that share only a name.
//!
//! The name is that of an abstract socket, which vanishes with its listener. It has no permissions,
//! so both ends check each other's user.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::*;

pub use crate::sys::shared_types::{Approach, Received};
use crate::sys::{retry, shared};

pub fn approach(name: &str) -> io::Result<Approach> {
    let address = UnixAddr::new_abstract(name.as_bytes())?;
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let socket = socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    match bind(socket.as_raw_fd(), &address) {
        Ok(()) => {
            listen(&socket, Backlog::MAXALLOWABLE)?;
            return Ok(Approach::Host(Host(socket.into())));
        }
        Err(Errno::EADDRINUSE) => {}
        Err(error) => return Err(error.into()),
    }
    match connect(socket.as_raw_fd(), &address) {
        Ok(()) => Ok(Approach::Guest(Link::to_own_user(socket)?.ok_or_else(|| {
            io::Error::new(io::ErrorKind::PermissionDenied, "another user holds that name")
        })?)),
        Err(Errno::ECONNREFUSED | Errno::EAGAIN | Errno::EINTR) => Ok(Approach::Again),
        Err(error) => Err(error.into()),
    }
}

fn sleep_until_readable(socket: BorrowedFd<'_>, limit: Duration) {
    let limit =
        PollTimeout::try_from(limit + Duration::from_micros(999)).unwrap_or(PollTimeout::MAX);
    // The caller's next call on the socket reports whatever is wrong.
    let _ = poll(&mut [PollFd::new(socket, PollFlags::POLLIN)], limit);
}

/// Holds a name until it is dropped.
pub struct Host(UnixListener);

impl Host {
    /// The next waiting guest, if it is of this user.
    pub fn accept(&self) -> io::Result<Option<Link>> {
        match self.0.accept() {
            Ok((socket, _)) => Link::to_own_user(socket.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sleeps until a guest comes, for at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(self.0.as_fd(), limit);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // A child that was forked meanwhile has the socket too: no guest may wait for that one.
        let _ = shutdown(self.0.as_raw_fd(), Shutdown::Both);
        while self.0.accept().is_ok() {}
    }
}

/// A connection between a host and a guest.
pub struct Link(OwnedFd);

impl Link {
    fn to_own_user(socket: OwnedFd) -> io::Result<Option<Self>> {
        let user = getsockopt(&socket, sockopt::PeerCredentials)?.uid();
        Ok((user == shared::user()).then_some(Self(socket)))
    }

    /// Sends a file. Gives false if this user has too many on their way: try again.
    pub fn send(&self, file: &File) -> io::Result<bool> {
        let (files, byte) = ([file.as_raw_fd()], [IoSlice::new(&[0])]);
        let rights = [ControlMessage::ScmRights(&files)];
        retry(|| {
            match sendmsg::<()>(self.0.as_raw_fd(), &byte, &rights, MsgFlags::MSG_NOSIGNAL, None) {
                Err(Errno::ETOOMANYREFS) => Ok(false),
                // A guest that is gone will be missed at the meeting.
                Ok(_) | Err(Errno::EPIPE | Errno::ECONNRESET) => Ok(true),
                Err(error) => Err(error),
            }
        })
    }

    pub fn receive(&self) -> io::Result<Received> {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let message = match recvmsg::<()>(self.0.as_raw_fd(), &mut buffers, Some(&mut space), flags)
        {
            Ok(message) => message,
            Err(Errno::EAGAIN | Errno::EINTR) => return Ok(Received::NotYet),
            Err(Errno::ECONNRESET) => return Ok(Received::Closed),
            Err(error) => return Err(error.into()),
        };
        // The kernel cuts the message short when it cannot give this process a descriptor.
        let Some(ControlMessageOwned::ScmRights(files)) =
            message.cmsgs().or(Err(Errno::EMFILE))?.next()
        else {
            return Ok(Received::Closed);
        };
        // SAFETY: the kernel has just made these descriptors for this process.
        let mut files: Vec<_> =
            files.into_iter().map(|file| unsafe { File::from_raw_fd(file) }).collect();
        Ok(files.pop().map_or(Received::Closed, Received::File))
    }

    /// Sleeps until the host sends or hangs up, for at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(self.0.as_fd(), limit);
    }
}

/// Facts that are equal in two processes if, and only if, they can meet by name.
pub fn scope() -> io::Result<Vec<u8>> {
    let mut facts = std::fs::read("/proc/sys/kernel/random/boot_id")?;
    facts.extend(super::peer::namespace("net")?.to_le_bytes());
    facts.extend(shared::user().to_le_bytes());
    Ok(facts)
}
