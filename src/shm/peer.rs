//! Reaching into another rank's own memory.

use std::io;

use super::Shm;
use crate::error::{Context, ensure};
use crate::sys::{OutBuffer, peer};
use crate::{ErrorKind, Result, range};

impl Shm {
    /// The process id of a rank, if it is in this process's PID namespace.
    pub fn peer_pid(&self, rank: u32) -> Result<u32> {
        self.group()?.pid(rank)
    }

    /// Fills `into` from `address` in the memory of the process that is `rank`.
    pub fn peer_read(&self, rank: u32, address: u64, into: &mut [u8]) -> Result<()> {
        self.peer_read_into(rank, address, into.into())
    }

    pub(crate) fn peer_read_into(
        &self,
        rank: u32,
        address: u64,
        mut into: OutBuffer<'_>,
    ) -> Result<()> {
        let len = into.len();
        self.transfer(rank, address, len, |pid, at, done| peer::read(pid, at, into.skip(done)))
            .context(|| format!("cannot read {len} bytes at {address:#x} in rank {rank}"))
    }

    /// Copies `from` to `address` in the memory of the process that is `rank`.
    ///
    /// # Safety
    /// That process, which may be this one, must expect those bytes to change.
    #[allow(unsafe_code, reason = "passes its caller's promise on")]
    pub unsafe fn peer_write(&self, rank: u32, address: u64, from: &[u8]) -> Result<()> {
        self.transfer(rank, address, from.len(), |pid, at, done| {
            // SAFETY: the caller's promise.
            unsafe { peer::write(pid, at, &from[done..]) }
        })
        .context(|| format!("cannot write {} bytes at {address:#x} in rank {rank}", from.len()))
    }

    /// Calls `step` with the pid, the next address and the bytes done, until all are.
    fn transfer(
        &self,
        rank: u32,
        address: u64,
        len: usize,
        mut step: impl FnMut(u32, usize, usize) -> io::Result<usize>,
    ) -> Result<()> {
        range::within(address, len as u64, usize::MAX as u64)?;
        let pid = self.group()?.living_pid(rank)?;
        let mut done = 0;
        while done < len {
            let moved =
                step(pid, address as usize + done, done).context(|| format!("after {done} bytes"));
            let moved = moved.map_err(|error| match error.kind() {
                ErrorKind::Denied | ErrorKind::Unsupported => error.with_advice(
                    "the system forbids peer access; see kernel.yama.ptrace_scope and the container's filter",
                ),
                _ => error,
            })?;
            ensure!(moved > 0, Io, "no more came after {done} bytes");
            done += moved;
        }
        Ok(())
    }
}
