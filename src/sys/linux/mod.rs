//! The port for Linux and Android. `../port.rs` has the contracts.

#[cfg(all(feature = "internal", target_os = "linux"))]
pub mod clock;
pub mod futex;
pub mod huge;
pub mod huge_facts;
pub mod lock;
pub mod meeting;
pub mod memory;
pub mod peer;
#[cfg(target_os = "linux")]
pub mod posix;
#[cfg(all(feature = "internal", target_os = "linux"))]
pub mod range_lock;
pub mod shared_file;
#[cfg(target_os = "linux")]
pub mod sysv_facts;
#[cfg(target_os = "linux")]
pub mod transient;
pub mod user;

use std::io;
use std::os::unix::fs::MetadataExt;

#[cfg(target_os = "android")]
pub use super::android::posix;
#[cfg(target_os = "android")]
pub use super::no_transient as transient;
pub use super::unix::{cache, descriptor, file, file_map, process, sysv, thread};

/// The error for a system call that came with this release of Linux.
fn lacking(call: &str, release: &str) -> io::Error {
    let cause = format!("{call} needs Linux {release}, and a container's filter must allow it");
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

/// Names Android's policy as the cause, where it may be. The system says only "Permission denied".
fn blame_policy(error: io::Error) -> io::Error {
    if !cfg!(target_os = "android") || error.kind() != io::ErrorKind::PermissionDenied {
        return error;
    }
    let cause = "Android's SELinux policy lets an app neither reopen nor lock its own memfd, \
                 which groups and shared file pointers need; use them only outside apps";
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

/// The number of this thread's namespace of one kind, or 0 if the kernel has none of that kind.
fn namespace(kind: &str) -> io::Result<u64> {
    let facts = super::portable::if_found(std::fs::metadata(namespace_path(kind)))?;
    Ok(facts.map_or(0, |facts| facts.ino()))
}

fn namespace_path(kind: &str) -> String {
    format!("/proc/thread-self/ns/{kind}")
}
