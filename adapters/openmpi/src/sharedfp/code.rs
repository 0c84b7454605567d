//! MPI's error codes, and the guard that turns a callback's outcome into one.

use std::ffi::c_int;

use mapmoor::{Error, ErrorKind, settings};

use super::FRAMEWORK;
use super::file::File;
use super::mirror::*;
use crate::mca;

/// A failure, as the host's caller gets it.
#[derive(Clone, Copy)]
pub struct Code(pub c_int);

pub type Outcome<T = ()> = Result<T, Code>;

impl From<Error> for Code {
    /// A code has no room for the message, which goes to the log.
    #[cold]
    fn from(error: Error) -> Self {
        let _ = settings::log(format_args!("{FRAMEWORK}: {error}"));
        Self(match (error.kind(), error.os_error()) {
            (_, Some(libc::EDQUOT)) => MPI_ERR_QUOTA,
            (ErrorKind::NoSpace, _) => MPI_ERR_NO_SPACE,
            (ErrorKind::NoMemory, _) => MPI_ERR_NO_MEM,
            (ErrorKind::Denied, _) => MPI_ERR_ACCESS,
            (ErrorKind::InvalidArgument | ErrorKind::OutOfRange, _) => MPI_ERR_ARG,
            (ErrorKind::Io, _) => MPI_ERR_IO,
            _ => MPI_ERR_OTHER,
        })
    }
}

/// The outcome of one of the host's functions.
#[inline]
pub fn check(code: c_int) -> Outcome {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Code(code)) }
}

/// Runs the body of a callback.
///
/// # Safety
/// `fh` is the file that the host passed to the callback.
#[inline]
pub unsafe fn call(fh: Handle, body: impl FnOnce(File) -> Outcome) -> c_int {
    // SAFETY: as above.
    match mca::guard(FRAMEWORK, || Ok(body(unsafe { File::new(fh) }?))) {
        Ok(Ok(())) => MPI_SUCCESS,
        Ok(Err(Code(code))) => code,
        Err(_) => MPI_ERR_OTHER,
    }
}
