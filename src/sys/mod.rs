//! Every call to the operating system. Each system offers the same modules, with the same items.

pub mod huge_types;
#[cfg(linux_kernel)]
mod linux;
pub mod region;
#[cfg(unix)]
mod unix;

/// The atomics of protocols between processes. The model checker puts its own in their place.
pub mod sync {
    pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};
}

#[cfg(linux_kernel)]
pub use linux::*;
#[cfg(unix)]
pub use unix::*;
