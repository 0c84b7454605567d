//! A request for work that is already done.

use std::ffi::c_int;
use std::ptr;

use super::code::{Outcome, check};
use super::mirror::*;
use super::mpi::{Mpi, Object};

/// A complete request, whose status counts `moved` bytes.
pub fn completed(mpi: &Mpi, moved: usize) -> Outcome<Request> {
    let (state, mut request) = (ptr::without_provenance_mut(moved), ptr::null_mut());
    // SAFETY: the state is only a number, and the callbacks are never unloaded.
    unsafe {
        check((mpi.PMPI_Grequest_start)(query, free, cancel, state, &mut request))?;
        check((mpi.PMPI_Grequest_complete)(request))?;
    }
    Ok(request)
}

unsafe extern "C" fn query(moved: Object, status: *mut Status) -> c_int {
    // SAFETY: the host passes a writable status.
    unsafe { status.write(Status { _ucount: moved.addr(), ..Status::default() }) };
    MPI_SUCCESS
}

extern "C" fn free(_: Object) -> c_int {
    MPI_SUCCESS
}

extern "C" fn cancel(_: Object, _is_complete: c_int) -> c_int {
    MPI_SUCCESS
}
