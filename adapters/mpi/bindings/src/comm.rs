//! Communicators and windows.

use std::ffi::c_int;
use std::ops::ControlFlow;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mapmoor::sharedfp::Progress;
use mapmoor_mpi_io::{Class, Comm, Outcome, Window, Words};

use crate::library::{Handle, Library};

/// An intracommunicator.
pub struct Communicator {
    mpi: &'static Library,
    handle: Handle,
    place: (u32, u32),
    is_own: bool,
}

/// No file's error handler has heard of such a failure.
fn check(code: c_int) -> Outcome {
    if code == 0 { Ok(()) } else { Err(Class::Other.into()) }
}

impl Communicator {
    /// # Safety
    /// `handle` is an intracommunicator that outlives the result.
    pub unsafe fn borrow(mpi: &'static Library, handle: Handle) -> Self {
        let (mut rank, mut ranks) = (0, 1);
        // SAFETY: as above.
        unsafe {
            (mpi.call.Comm_rank)(handle, &mut rank);
            (mpi.call.Comm_size)(handle, &mut ranks);
        }
        Self { mpi, handle, place: (rank as u32, ranks as u32), is_own: false }
    }

    fn all_succeed(&self, has_succeeded: bool) -> bool {
        let mut has_failed = [(!has_succeeded).into()];
        self.max(&mut has_failed).is_ok() && has_failed == [0]
    }
}

impl Comm for Communicator {
    fn place(&self) -> (u32, u32) {
        self.place
    }

    fn node(&self) -> u64 {
        static NODE: OnceLock<u64> = OnceLock::new();
        *NODE.get_or_init(|| {
            let mut name = [0u8; 1024];
            // SAFETY: no MPI's names are as long.
            unsafe { (self.mpi.call.Get_processor_name)(name.as_mut_ptr().cast(), &mut 0) };
            mapmoor::internal::digest(&name)
        })
    }

    fn progress(&self) -> Progress {
        let mpi = self.mpi;
        Progress::new(move || {
            mpi.progress();
            ControlFlow::Continue(())
        })
    }

    fn max(&self, words: &mut [i64]) -> Outcome {
        let (mut own, object) = (words.to_vec(), &self.mpi.object);
        let (from, into) = (own.as_mut_ptr().cast(), words.as_mut_ptr().cast());
        // SAFETY: both buffers hold that many numbers.
        check(unsafe {
            (self.mpi.call.Allreduce)(
                from,
                into,
                own.len() as c_int,
                object.MPI_INT64_T,
                object.MPI_MAX,
                self.handle,
            )
        })
    }

    fn duplicate(&self) -> Outcome<Box<dyn Comm>> {
        let mpi = self.mpi;
        // SAFETY: see `borrow`.
        let made = mpi.with_handle(0, |made| unsafe { (mpi.call.Comm_dup)(self.handle, made) });
        let handle = made.map_err(|_| Class::Other)?;
        // SAFETY: it has just been made.
        unsafe { (mpi.call.Comm_set_errhandler)(handle, mpi.object.MPI_ERRORS_RETURN) };
        Ok(Box::new(Self { mpi, handle, place: self.place, is_own: true }))
    }

    fn send(&self, to: u32, tag: u16, mut words: Words) -> Outcome {
        let (from, int64) = (words.as_mut_ptr().cast(), self.mpi.object.MPI_INT64_T);
        // SAFETY: the buffer holds two such numbers.
        check(unsafe { (self.mpi.call.Send)(from, 2, int64, to as c_int, tag.into(), self.handle) })
    }

    fn signal(&self, to: u32, tag: u16) -> Outcome {
        let (call, int64) = (&self.mpi.call, self.mpi.object.MPI_INT64_T);
        // SAFETY: the message is empty, so its request need not be kept.
        let sent = self.mpi.with_handle(0, |request| unsafe {
            match (call.Isend)(
                ptr::null_mut(),
                0,
                int64,
                to as c_int,
                tag.into(),
                self.handle,
                request,
            ) {
                0 => (call.Request_free)(request),
                code => code,
            }
        });
        check(sent.err().unwrap_or(0))
    }

    fn receive(&self, from: Option<u32>, tag: u16) -> Outcome<Words> {
        let (mpi, mut words) = (self.mpi, [0; 2]);
        let from = from.map_or(mpi.constant.MPI_ANY_SOURCE, |rank| rank as c_int);
        let (into, int64) = (words.as_mut_ptr().cast(), mpi.object.MPI_INT64_T);
        // SAFETY: the buffer has room for two such numbers.
        check(unsafe {
            (mpi.call.Recv)(into, 2, int64, from, tag.into(), self.handle, mpi.no_status())
        })?;
        Ok(words)
    }

    fn has_message(&self, tag: u16) -> bool {
        let (mpi, mut is_there) = (self.mpi, 0);
        let any = mpi.constant.MPI_ANY_SOURCE;
        // SAFETY: see `borrow`.
        unsafe { (mpi.call.Iprobe)(any, tag.into(), self.handle, &mut is_there, mpi.no_status()) };
        is_there != 0
    }

    fn window(&self) -> Option<Box<dyn Window>> {
        // More than the word, since some MPIs misplace windows whose sizes are not multiples of 16.
        const SIZE: isize = 64;
        let (mpi, mut base) = (self.mpi, ptr::null_mut());
        // SAFETY: see `borrow`.
        let made = mpi.with_handle(0, |made| unsafe {
            (mpi.call.Win_allocate)(SIZE, 1, mpi.object.MPI_INFO_NULL, self.handle, &mut base, made)
        });
        // Freeing is collective, so a window that only some ranks have must stay.
        self.all_succeed(made.is_ok()).then_some(())?;
        let word = Word { mpi, handle: made.ok()?, is_freed: false.into() };
        // SAFETY: it has just been made.
        let locked = check(unsafe {
            (mpi.call.Win_set_errhandler)(word.handle, mpi.object.MPI_ERRORS_RETURN);
            (mpi.call.Win_lock_all)(mpi.constant.MPI_MODE_NOCHECK, word.handle)
        });
        // Every rank sets it, which also shows that each can reach it.
        self.all_succeed(locked.and_then(|()| word.set(0)).is_ok()).then(|| Box::new(word) as _)
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        if self.is_own {
            // SAFETY: `duplicate` made it, and nothing else has its handle.
            let _ =
                self.mpi.with_handle(self.handle, |own| unsafe { (self.mpi.call.Comm_free)(own) });
        }
    }
}

struct Word {
    mpi: &'static Library,
    handle: Handle,
    is_freed: AtomicBool,
}

impl Word {
    fn update(&self, operation: Handle, mut operand: i64) -> Outcome<i64> {
        let (call, int64, mut before) = (&self.mpi.call, self.mpi.object.MPI_INT64_T, 0i64);
        let (from, into) = ((&raw mut operand).cast(), (&raw mut before).cast());
        // SAFETY: the window is live, and the flush ends MPI's use of both numbers.
        let has_worked = unsafe {
            !self.is_freed.load(Relaxed)
                && (call.Fetch_and_op)(from, into, int64, 0, 0, operation, self.handle) == 0
                && (call.Win_flush)(0, self.handle) == 0
        };
        if has_worked { Ok(before) } else { Err(Class::Io.into()) }
    }
}

impl Window for Word {
    fn add(&self, amount: i64) -> Outcome<i64> {
        self.update(self.mpi.object.MPI_SUM, amount)
    }

    fn set(&self, value: i64) -> Outcome {
        self.update(self.mpi.object.MPI_REPLACE, value).map(drop)
    }

    fn free(&self) {
        if !self.is_freed.swap(true, Relaxed) {
            // SAFETY: nothing else has its handle, and a collective call has no other under way.
            let _ = self.mpi.with_handle(self.handle, |own| unsafe {
                (self.mpi.call.Win_unlock_all)(self.handle);
                (self.mpi.call.Win_free)(own)
            });
        }
    }
}

impl Drop for Word {
    fn drop(&mut self) {
        self.free();
    }
}
