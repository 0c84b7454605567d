//! MPI's rules for files, written once for the Open MPI component and the PMPI layer.
//!
//! All that it needs from MPI is in the traits of `mpi.rs`. Each file uses only those below it.
//!
//! | File | Job |
//! |---|---|
//! | `shared`, `explicit`, `seek` | The calls on an open file |
//! | `file` | What is kept for an open file; sync and close |
//! | `open` | How the ranks agree to take a file, or to leave it to the host |
//! | `process` | What outlasts a file |
//! | `behind`, `payoff` | Write-behind, and turning it off while it does not pay |
//! | `team`, `channel` | The shared pointer and collective steps, on one node or several |
//! | `view`, `mpi`, `error` | Words that all of them use |
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod behind;
mod channel;
mod error;
mod explicit;
mod file;
mod mpi;
mod open;
mod payoff;
mod process;
mod seek;
mod shared;
mod team;
mod view;

pub use error::{Class, Failure, Outcome};
pub use explicit::{Call, Place};
pub use file::{File, Service};
pub use mapmoor::internal::{Disk, Locking, Mode};
pub use mapmoor::sharedfp::{Access, Whence};
pub use mpi::{Comm, Data, Direction, Host, Payload, Window, Words};
pub use open::{Declined, Prepared, Refusal, Wish};
pub use process::Process;
pub use seek::Intent;
pub use shared::Started;
pub use team::Holder;
pub use view::{Shape, View};
