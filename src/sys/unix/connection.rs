//! Passing files over a local socket.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::*;

use super::descriptor::{CloseOnFork, above_stdio};
use super::retry;
use crate::sys::shared_types::Received;

/// Says whether the socket is readable, or closed at the other end.
pub fn sleep_until_readable(socket: &impl AsFd, limit: Duration) -> bool {
    let limit =
        PollTimeout::try_from(limit + Duration::from_micros(999)).unwrap_or(PollTimeout::MAX);
    // If this fails, the caller's next call on the socket reports whatever is wrong.
    poll(&mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)], limit) == Ok(1)
}

pub struct Connection(pub(in crate::sys) CloseOnFork<OwnedFd>);

impl Connection {
    /// Whether the process that connected is still there. It never sends, so there is something to
    /// read only once it has hung up.
    pub(in crate::sys) fn is_waiting(&self) -> bool {
        !sleep_until_readable(&*self.0, Duration::ZERO)
    }

    pub fn send(&self, file: &File) -> io::Result<bool> {
        let (files, byte) = ([file.as_raw_fd()], [IoSlice::new(&[0])]);
        let rights = [ControlMessage::ScmRights(&files)];
        let flags = MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL);
        retry(|| match sendmsg::<()>(self.0.as_raw_fd(), &byte, &rights, flags, None) {
            // This user has too many descriptors on their way.
            Err(Errno::ETOOMANYREFS) => Ok(false),
            Ok(_) | Err(Errno::EPIPE | Errno::ECONNRESET) => Ok(true),
            Err(error) => Err(error),
        })
    }

    pub fn receive(&self) -> io::Result<Received> {
        use io::ErrorKind::{ConnectionReset, Interrupted, WouldBlock};
        match above_stdio(|| self.receive_file()) {
            Ok(file) => Ok(Received::File(file)),
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => Ok(Received::NotYet),
            Err(error) if error.kind() == ConnectionReset => Ok(Received::Closed),
            Err(error) => Err(error),
        }
    }

    fn receive_file(&self) -> io::Result<File> {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let mut buffers = [IoSliceMut::new(&mut byte)];
        #[cfg(linux_kernel)]
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        #[cfg(not(linux_kernel))]
        let flags = MsgFlags::empty();
        let message = recvmsg::<()>(self.0.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
        // The kernel cuts the message short when it cannot give this process a descriptor.
        let Some(ControlMessageOwned::ScmRights(files)) =
            message.cmsgs().or(Err(Errno::EMFILE))?.next()
        else {
            return Err(Errno::ECONNRESET.into());
        };
        // SAFETY: the kernel has just made these descriptors for this process.
        let files = files.into_iter().map(|file| unsafe { File::from_raw_fd(file) });
        let file = files.reduce(|first, _| first).ok_or(Errno::ECONNRESET)?;
        #[cfg(not(linux_kernel))]
        nix::fcntl::fcntl(&file, nix::fcntl::F_SETFD(nix::fcntl::FdFlag::FD_CLOEXEC))?;
        Ok(file)
    }

    pub fn sleep(&self, limit: Duration) {
        sleep_until_readable(&*self.0, limit);
    }
}
