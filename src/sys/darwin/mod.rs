//! The port for macOS. `../port.rs` has the contracts.

pub mod futex;
pub mod huge;
pub mod huge_facts;
pub mod lock;
pub mod meeting;
pub mod memory;
pub mod peer;
pub mod posix;
pub mod shared_file;
pub mod sysv_facts;
pub mod user;

pub use super::unix::{descriptor, file, file_map, process, sysv, thread};
