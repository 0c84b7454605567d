//! The choices that a rank makes when it opens a file.

use std::time::Duration;

use super::Progress;

/// What a file is opened for.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Access {
    /// Reading and writing.
    #[default]
    ReadWrite,
    /// Reading. The file must exist.
    ReadOnly,
    /// Writing.
    WriteOnly,
}

/// What a seek counts from.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Whence {
    /// Offset 0.
    Start,
    /// The pointer.
    Current,
    /// The end of the file.
    End,
}

/// Options for opening a [`SharedFile`](super::SharedFile). Ranks must agree on `append`,
/// `truncate` and `write_behind`, and with write-behind on whether they only read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What this rank opens the file for.
    pub access: Access,
    /// Fails if the file is missing, instead of creating it.
    pub must_exist: bool,
    /// Empties the file.
    pub truncate: bool,
    /// Starts the pointer at the end of the file.
    pub append: bool,
    /// Combines small writes in shared memory. By default `MAPMOOR_WRITE_BEHIND`, or off.
    pub write_behind: Option<bool>,
    /// How long to wait for ranks to arrive. By default `MAPMOOR_TIMEOUT`, or a minute.
    pub timeout: Option<Duration>,
    /// Called while waiting for other ranks.
    pub progress: Option<Progress>,
}
