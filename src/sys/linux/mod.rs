//! What Linux and Android do in their own way.

pub mod futex;
pub mod huge;
pub mod huge_facts;
pub mod meeting;
pub mod memory;
pub mod peer;
#[cfg(target_os = "linux")]
pub mod posix;
pub mod presence;
pub mod shared;
#[cfg(target_os = "linux")]
pub(super) mod sysv_facts;

/// The error for a system call that came with this release of Linux.
fn lacking(call: &str, release: &str) -> std::io::Error {
    let cause = format!("{call} needs Linux {release}, and a container's filter must allow it");
    std::io::Error::new(std::io::ErrorKind::Unsupported, cause)
}
