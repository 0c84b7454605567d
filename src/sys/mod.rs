//! Every call to the operating system. Each system offers the same modules, with the same items.

pub mod huge_types;
#[cfg(linux_kernel)]
mod linux;
#[cfg(unix)]
mod unix;

#[cfg(linux_kernel)]
pub use linux::*;
#[cfg(unix)]
pub use unix::*;
