//! The port for macOS and iOS. `../port.rs` has the contracts.

pub mod huge;
pub mod huge_facts;
pub mod lock;
pub mod meeting;
pub mod memory;
pub mod peer;
pub mod posix;
pub mod shared_file;
#[cfg(has_sysv)]
pub mod sysv_facts;
pub mod user;

pub use super::no_transient as transient;
pub use super::polling_futex as futex;
pub use super::unix::{cache, descriptor, file, file_map, process, sysv, thread};
