//! Messages between the ranks of one file.

use std::ffi::c_int;
use std::ptr;

use super::code::{Outcome, check};
use super::mirror::*;
use super::mpi::{Mpi, Object};

// Tags that the host does not use. The communicator is not the program's own.
const GIVE_UP: c_int = 0x6d6d;
const WORDS: c_int = 0x6d6e;

/// A file's communicator, and this rank's place in it.
#[derive(Clone, Copy)]
pub struct Ranks {
    mpi: &'static Mpi,
    comm: Comm,
    pub own: u32,
    pub count: u32,
}

// SAFETY: the handle is only passed to the host, by the thread that the host has called.
unsafe impl Send for Ranks {}
// SAFETY: as above.
unsafe impl Sync for Ranks {}

impl Ranks {
    /// # Safety
    /// `comm` is live for as long as the result is used.
    pub unsafe fn new(mpi: &'static Mpi, comm: Comm, own: u32, count: u32) -> Self {
        Self { mpi, comm, own, count }
    }

    /// Sends no message.
    pub fn span_nodes(self) -> Outcome<bool> {
        let mut group = ptr::null_mut();
        // SAFETY: the group is live between the first call and the last.
        unsafe {
            check((self.mpi.PMPI_Comm_group)(self.comm, &mut group))?;
            let has_remote = (self.mpi.ompi_group_have_remote_peers)(group);
            check((self.mpi.PMPI_Group_free)(&mut group)).map(|()| has_remote)
        }
    }

    pub fn barrier(self) -> Outcome {
        // SAFETY: see `new`.
        check(unsafe { (self.mpi.PMPI_Barrier)(self.comm) })
    }

    /// Gives rank 0's bytes to all.
    pub fn broadcast<const N: usize>(self, mut bytes: [u8; N]) -> Outcome<[u8; N]> {
        let (buffer, byte) = (bytes.as_mut_ptr().cast(), self.mpi.ompi_mpi_byte);
        // SAFETY: the buffer holds N bytes.
        check(unsafe { (self.mpi.PMPI_Bcast)(buffer, N as c_int, byte, 0, self.comm) })?;
        Ok(bytes)
    }

    pub fn send(self, to: u32, words: &[u64]) -> Outcome {
        let (from, len) = (words.as_ptr().cast(), size_of_val(words) as c_int);
        let byte = self.mpi.ompi_mpi_byte;
        // SAFETY: the buffer holds that many bytes.
        check(unsafe { (self.mpi.PMPI_Send)(from, len, byte, to as c_int, WORDS, self.comm) })
    }

    /// Waits for up to N words. The rest are 0.
    pub fn receive<const N: usize>(self, from: u32) -> Outcome<[u64; N]> {
        let mut words = [0; N];
        let (into, len) = (words.as_mut_ptr().cast(), size_of_val(&words) as c_int);
        let (byte, no_status) = (self.mpi.ompi_mpi_byte, ptr::null_mut());
        // SAFETY: the buffer has room for that many bytes.
        check(unsafe {
            (self.mpi.PMPI_Recv)(into, len, byte, from as c_int, WORDS, self.comm, no_status)
        })?;
        Ok(words)
    }

    pub fn max<const N: usize>(self, own: [i64; N]) -> Outcome<[i64; N]> {
        self.reduce(own, self.mpi.ompi_mpi_op_max)
    }

    fn reduce<const N: usize>(self, own: [i64; N], operation: Object) -> Outcome<[i64; N]> {
        let mut all = [0; N];
        let (from, into) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
        let int64 = self.mpi.ompi_mpi_int64_t;
        // SAFETY: both buffers hold N such numbers.
        check(unsafe {
            (self.mpi.PMPI_Allreduce)(from, into, N as c_int, int64, operation, self.comm)
        })?;
        Ok(all)
    }

    /// Lets the host move messages and requests along.
    #[inline]
    pub fn progress(self) {
        // SAFETY: any MPI call may do this.
        unsafe { (self.mpi.opal_progress)() }
    }

    /// Whether a rank has said that it failed. It drives progress too.
    pub fn must_give_up(self) -> bool {
        let mut is_there = 0;
        // SAFETY: the flag is writable, and NULL ignores the status.
        unsafe {
            (self.mpi.PMPI_Iprobe)(
                MPI_ANY_SOURCE,
                GIVE_UP,
                self.comm,
                &mut is_there,
                ptr::null_mut(),
            )
        };
        is_there != 0
    }

    /// Tells every rank to stop waiting, if this one has failed. Then it waits for all of them, and
    /// says whether any has. No message is left behind.
    pub fn exchange_failures(self, has_failed: bool) -> Outcome<bool> {
        let (mpi, none) = (self.mpi, ptr::null_mut());
        let byte = mpi.ompi_mpi_byte;
        for rank in (0..self.count as c_int).filter(|_| has_failed) {
            let mut request = ptr::null_mut();
            // SAFETY: the message is empty, so its request need not be kept.
            unsafe {
                check((mpi.PMPI_Isend)(none, 0, byte, rank, GIVE_UP, self.comm, &mut request))?;
                check((mpi.PMPI_Request_free)(&mut request))?;
            }
        }
        let [failures] = self.reduce([has_failed.into()], mpi.ompi_mpi_op_sum)?;
        for _ in 0..failures {
            // SAFETY: the message is empty, and NULL ignores the status.
            check(unsafe {
                (mpi.PMPI_Recv)(none, 0, byte, MPI_ANY_SOURCE, GIVE_UP, self.comm, none.cast())
            })?;
        }
        Ok(failures > 0)
    }
}
