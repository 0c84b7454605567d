//! What Linux and Android do in their own way.

pub mod futex;
pub mod huge;
pub mod huge_facts;
pub mod meeting;
pub mod memory;
pub mod peer;
pub mod posix;
pub mod presence;
pub mod shared;
pub mod sysv;
