//! Every call to the operating system.
//!
//! `port.rs` lists what each system's folder must provide. The other files here are the same on
//! all systems.

pub mod deadline;
pub mod fork;
pub mod huge_types;
mod out_buffer;
mod port;
pub mod portable;
pub mod prefetch;
pub mod region;
pub mod shared_types;

#[cfg(target_os = "android")]
mod android;
#[cfg(target_vendor = "apple")]
mod darwin;
#[cfg(linux_kernel)]
mod linux;
#[cfg(not(target_os = "linux"))]
pub mod no_transient;
#[cfg(not(linux_kernel))]
pub mod polling_futex;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_vendor = "apple")]
use darwin as os;
#[cfg(linux_kernel)]
use linux as os;
#[cfg(all(feature = "internal", target_os = "linux"))]
pub use linux::{clock, range_lock};
pub use out_buffer::OutBuffer;
pub use port::{
    cache, descriptor, file, file_map, futex, huge, huge_facts, lock, meeting, memory, peer, posix,
    process, shared_file, sysv, thread, transient, user,
};
#[cfg(windows)]
use windows as os;

/// What the protocols between processes synchronise with. The models put loom's in their place.
pub mod sync {
    pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};
    pub use std::sync::{Mutex, MutexGuard};
}

/// The error for something that this system cannot do.
#[cfg(not(target_os = "linux"))]
fn unsupported(what: &str) -> std::io::Error {
    let message = format!("{what} is not supported on {}", std::env::consts::OS);
    std::io::Error::new(std::io::ErrorKind::Unsupported, message)
}
