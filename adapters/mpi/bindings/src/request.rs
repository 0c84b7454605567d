//! Statuses, and requests for work that is already done.

use std::ffi::{c_int, c_void};
use std::ptr;

use mapmoor_mpi_io::{Class, Outcome};

use crate::library::{Handle, Library, Status};

impl Library {
    /// Fills in a status, unless it is to be ignored.
    ///
    /// # Safety
    /// `status` is NULL, `MPI_STATUS_IGNORE` or writable.
    #[inline]
    pub unsafe fn set_status(&self, status: *mut Status, bytes: u64) {
        if !status.is_null() && status != self.no_status() {
            // SAFETY: as above. Every MPI keeps a count in bytes, so this answers for any datatype.
            unsafe {
                (self.call.Status_set_elements_x)(status, self.object.MPI_BYTE, bytes as i64);
                (self.call.Status_set_cancelled)(status, 0);
            }
        }
    }

    /// The bytes that a status counts.
    pub fn bytes_in(&self, status: &Status) -> u64 {
        let mut bytes = 0;
        // SAFETY: any bits are a status.
        unsafe { (self.call.Get_elements_x)(status, self.object.MPI_BYTE, &mut bytes) };
        bytes.max(0) as u64
    }

    /// A complete request, whose status counts `bytes`.
    pub fn finished_request(&self, bytes: u64) -> Outcome<Handle> {
        let request = self.start_request(bytes)?;
        // SAFETY: the request has just been made.
        unsafe { (self.call.Grequest_complete)(request) };
        Ok(request)
    }

    /// Moves the program's messages along. Testing a request does that, and needs no communicator.
    pub(crate) fn progress(&self) {
        let Ok(request) = self.start_request(0) else { return };
        // SAFETY: the request lives until the last call, which frees it.
        let _ = self.with_handle(request, |pointer| unsafe {
            (self.call.Test)(pointer, &mut 0, self.no_status());
            (self.call.Grequest_complete)(request);
            (self.call.Test)(pointer, &mut 0, self.no_status())
        });
    }

    fn start_request(&self, bytes: u64) -> Outcome<Handle> {
        let (query, free, cancel) = (query as *const (), free as *const (), cancel as *const ());
        let state = ptr::without_provenance_mut(bytes as usize);
        // SAFETY: the state is only a number, and the callbacks are never unloaded.
        let start = |made| unsafe { (self.call.Grequest_start)(query, free, cancel, state, made) };
        Ok(self.with_handle(0, start).map_err(|_| Class::NoMem)?)
    }
}

unsafe extern "C" fn query(bytes: *mut c_void, status: *mut Status) -> c_int {
    // SAFETY: the host passes a status.
    Library::get().inspect(|mpi| unsafe { mpi.set_status(status, bytes.addr() as u64) });
    0
}

extern "C" fn free(_: *mut c_void) -> c_int {
    0
}

extern "C" fn cancel(_: *mut c_void, _is_complete: c_int) -> c_int {
    0
}
