//! Passing files over a local socket.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::*;

use super::fork::Withheld;
use super::retry;
use crate::sys::shared_types::Received;

pub fn sleep_until_readable(socket: &impl AsFd, limit: Duration) {
    let limit =
        PollTimeout::try_from(limit + Duration::from_micros(999)).unwrap_or(PollTimeout::MAX);
    // The caller's next call on the socket reports whatever is wrong.
    let _ = poll(&mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)], limit);
}

/// A connection between a host and a guest.
pub struct Link(pub(in crate::sys) Withheld<OwnedFd>);

impl Link {
    /// Sends a file. Gives false if this user has too many on their way: try again.
    pub fn send(&self, file: &File) -> io::Result<bool> {
        let (files, byte) = ([file.as_raw_fd()], [IoSlice::new(&[0])]);
        let rights = [ControlMessage::ScmRights(&files)];
        retry(|| {
            match sendmsg::<()>(
                self.0.as_raw_fd(),
                &byte,
                &rights,
                MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL),
                None,
            ) {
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
        #[cfg(linux_kernel)]
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        #[cfg(not(linux_kernel))]
        let flags = MsgFlags::empty();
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
        #[cfg(not(linux_kernel))]
        for file in &files {
            nix::fcntl::fcntl(file, nix::fcntl::F_SETFD(nix::fcntl::FdFlag::FD_CLOEXEC))?;
        }
        Ok(files.pop().map_or(Received::Closed, Received::File))
    }

    /// Sleeps until the host sends or hangs up, for at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.0, limit);
    }
}
