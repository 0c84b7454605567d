//! How a call fails.

use mapmoor::{Error, ErrorKind, settings};

/// One of MPI's error classes. Each ABI has its own numbers for them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs, reason = "each is the MPI_ERR_ of that name")]
pub enum Class {
    Access,
    Arg,
    Buffer,
    Conversion,
    Count,
    InfoValue,
    Io,
    NoMem,
    NoSpace,
    NotSame,
    Other,
    Quota,
    ReadOnly,
    Request,
    /// A misuse of a split call. The standard names no class for it, so it gets the host's.
    Split,
    Type,
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Failure {
    /// No error handler has heard of it yet.
    Own(Class),
    /// The code that the host gave, after it called the file's error handler.
    Host(i32),
}

/// The result of a call.
pub type Outcome<T = ()> = Result<T, Failure>;

impl From<Class> for Failure {
    fn from(class: Class) -> Self {
        Self::Own(class)
    }
}

impl From<Error> for Failure {
    /// A class has no room for the message, which goes to the log.
    #[cold]
    fn from(error: Error) -> Self {
        let _ = settings::log(format_args!("mpi: {error}"));
        Self::Own(match (error.kind(), error.os_error()) {
            (_, Some(libc::EDQUOT)) => Class::Quota,
            (ErrorKind::NoSpace, _) => Class::NoSpace,
            (ErrorKind::NoMemory, _) => Class::NoMem,
            (ErrorKind::Denied, _) => Class::Access,
            (ErrorKind::InvalidArgument | ErrorKind::OutOfRange, _) => Class::Arg,
            (ErrorKind::Mismatch, _) => Class::NotSame,
            _ => Class::Io,
        })
    }
}

/// What one rank can tell the others of a failure. Any other reaches them as the first.
const TOLD: [Class; 6] =
    [Class::Io, Class::Access, Class::Arg, Class::NoMem, Class::NoSpace, Class::Quota];

/// 0 for a success.
pub fn encode<T>(outcome: &Outcome<T>) -> u64 {
    let Err(failure) = outcome else { return 0 };
    1 + TOLD.iter().position(|&class| Failure::Own(class) == *failure).unwrap_or(0) as u64
}

pub fn decode(word: u64) -> Outcome {
    let Some(index) = word.checked_sub(1) else { return Ok(()) };
    Err(Failure::Own(TOLD.get(index as usize).copied().unwrap_or(Class::Io)))
}

/// Fails with `class` unless the condition holds.
#[inline]
pub fn require(condition: bool, class: Class) -> Outcome {
    if condition { Ok(()) } else { Err(class.into()) }
}
