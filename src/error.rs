//! The one error type: a kind for programs and a message for people.
#![forbid(unsafe_code)]

use std::collections::TryReserveError;
use std::{fmt, io};

/// The result of any fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each kind is the C status of the same name.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting makes no sense.
    InvalidArgument,
    /// A range or a position lies outside its file or segment, or a stated limit is passed.
    OutOfRange,
    /// The file, segment or page size asked for does not exist.
    NotFound,
    /// The name, key or rank is taken.
    InUse,
    /// The system, or the handle's own mode, forbids it.
    Denied,
    /// A disk, a segment, a pool or a system table is full.
    NoSpace,
    /// Memory or address space has run out.
    NoMemory,
    /// The system reported some other failure.
    Io,
    /// This platform, kernel or segment cannot do it.
    Unsupported,
    /// Some ranks did not arrive in time.
    Timeout,
    /// Another rank died, failed or left.
    PeerGone,
    /// Ranks disagree on a size, a count or a call.
    Mismatch,
    /// Shared control data holds junk.
    Corrupt,
    /// The system refused to lock pages in memory.
    LockRefused,
    /// The caller's progress function ended a wait.
    Cancelled,
    /// A fault in mapmoor itself.
    Internal,
}

/// A failure, with what was tried, on what, and the way out.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    os_error: Option<i32>,
}

impl Error {
    /// Makes an error that the system had no part in.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), os_error: None }))
    }

    /// Puts what was being tried before the message.
    #[cold]
    pub(crate) fn prefixed(mut self, attempt: impl fmt::Display) -> Self {
        self.0.message = format!("{attempt}: {}", self.0.message);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `errno` or `GetLastError` value behind this error, if there is one.
    pub fn os_error(&self) -> Option<i32> {
        self.0.os_error
    }

    /// Replaces the kind, where the caller knows better than the system's error number.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Appends the way out.
    pub(crate) fn with_advice(mut self, advice: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    #[cold]
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let kind = match error.kind() {
            Io::NotFound => ErrorKind::NotFound,
            Io::AlreadyExists | Io::AddrInUse => ErrorKind::InUse,
            Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::Denied,
            Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge => ErrorKind::NoSpace,
            Io::OutOfMemory => ErrorKind::NoMemory,
            Io::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Io,
        };
        let (message, os_error) = (error.to_string(), error.raw_os_error());
        Self(Box::new(Details { kind, message, os_error }))
    }
}

impl From<TryReserveError> for Error {
    #[cold]
    fn from(_: TryReserveError) -> Self {
        Self::new(ErrorKind::NoMemory, "malloc has no more memory; free some, or raise ulimit -v")
    }
}

/// Says what was being tried when a call failed.
pub(crate) trait Context<T> {
    /// Puts `attempt` before the error's message.
    fn context<D: fmt::Display>(self, attempt: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    #[inline]
    fn context<D: fmt::Display>(self, attempt: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().prefixed(attempt()))
    }
}

/// `error!(Kind, "format", ...)` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// `ensure!(condition, Kind, "format", ...)` returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
