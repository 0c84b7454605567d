//! Errors as `OSError`, which picks its subclass by the error number.
#![forbid(unsafe_code)]

use mapmoor::{Error, ErrorKind};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for mapmoor::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| PyOSError::new_err((errno_of(&error), error.to_string())))
    }
}

fn errno_of(error: &Error) -> i32 {
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Mismatch => libc::EINVAL,
        ErrorKind::OutOfRange => libc::ERANGE,
        ErrorKind::NotFound => libc::ENOENT,
        ErrorKind::InUse => libc::EEXIST,
        ErrorKind::Denied => libc::EACCES,
        ErrorKind::NoSpace => libc::ENOSPC,
        ErrorKind::NoMemory => libc::ENOMEM,
        ErrorKind::Unsupported => libc::ENOTSUP,
        ErrorKind::Timeout => libc::ETIMEDOUT,
        ErrorKind::PeerGone => libc::EPIPE,
        ErrorKind::Corrupt => libc::EBADMSG,
        _ => error.os_error().unwrap_or(libc::EIO),
    }
}
