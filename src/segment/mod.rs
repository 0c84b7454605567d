//! Shared memory that one process creates and others attach to later, by a name or a token. It goes
//! with its last holder, however that one ends. Linux only.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! use std::time::Duration;
//!
//! use mapmoor::segment::{Options, Segment, Taken};
//!
//! let first = Segment::create(None, 4096, &Options::default())?;
//! let second = Segment::attach(first.token().as_bytes(), &Options::default())?;
//! first.lock(Duration::MAX)?;
//! drop(first);
//! assert_eq!(second.lock(Duration::MAX)?, Taken::FromTheDead);
//! # }
//! # Ok::<(), mapmoor::Error>(())
//! ```

mod handle;

// Shared memory by itself, for every part: its names, its back ends, who may use it, and taking its
// pages. Nothing in these knows what a segment holds.
pub(crate) mod access;
pub(crate) mod huge;
pub(crate) mod name;
pub(crate) mod named;
pub(crate) mod reserve;
pub(crate) mod table;
pub(crate) mod throttle;
pub(crate) mod transient;

pub use handle::{Options, Segment};

pub use crate::sync::Taken;
