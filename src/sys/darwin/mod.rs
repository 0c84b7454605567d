//! What macOS does in its own way.

pub mod futex;
pub mod huge;
pub mod huge_facts;
pub mod meeting;
pub mod memory;
pub mod peer;
pub mod posix;
pub mod presence;
pub mod shared;
pub(super) mod sysv_facts;
