//! Every call to the operating system. Each system offers the same modules, with the same items.

#[cfg(target_os = "android")]
mod android;
#[cfg(target_os = "macos")]
mod darwin;
pub mod huge_types;
#[cfg(linux_kernel)]
mod linux;
pub mod region;
pub mod shared_types;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

/// The atomics of protocols between processes. The model checker puts its own in their place.
pub mod sync {
    pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};
}

#[cfg(target_os = "android")]
pub use android::*;
#[cfg(target_os = "macos")]
pub use darwin::*;
#[cfg(linux_kernel)]
pub use linux::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// The error for something that this system cannot do.
#[cfg(not(target_os = "linux"))]
fn unsupported(what: &str) -> std::io::Error {
    let message = format!("{what} is not supported on {}", std::env::consts::OS);
    std::io::Error::new(std::io::ErrorKind::Unsupported, message)
}
