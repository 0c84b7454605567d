//! What mapmoor's own MPI adapters need beyond the public API. It is no part of that API, and
//! changes from release to release.

pub use crate::sharedfp::exit::{Finish, finish_all};
pub use crate::sharedfp::journal::{
    Disk, Journal, Kind, LockFile, Locking, MAX_OFFSET, MAX_SPOOLING_RANKS, Node,
};
pub use crate::sharedfp::mode::Mode;
pub use crate::sharedfp::timer::Timer;
pub use crate::sys::clock::identity as clock_identity;

/// Puts off `pthread_cancel` until it is dropped.
pub struct NoCancel(
    #[allow(dead_code, reason = "it acts when dropped")] crate::sys::thread::NoCancel,
);

impl NoCancel {
    /// From now on.
    #[inline]
    #[allow(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Self {
        Self(crate::sys::thread::NoCancel::new())
    }
}

/// Prints `mapmoor: line` on standard error, whatever `MAPMOOR_LOG` says.
pub fn print(line: std::fmt::Arguments<'_>) {
    crate::settings::print(line);
}

/// A number that no other process will come up with.
pub fn random() -> crate::Result<u128> {
    Ok(u128::from_ne_bytes(crate::sys::portable::random()?))
}

/// A hash that is the same in every process.
pub fn digest(bytes: &[u8]) -> u64 {
    crate::hash::digest(&[bytes]) as u64
}

/// The user whose files this process makes.
pub fn user() -> u32 {
    crate::sys::user::id()
}

/// Calls a progress function from within another.
pub fn run(progress: &crate::sharedfp::Progress) -> std::ops::ControlFlow<()> {
    progress.call().map_or(std::ops::ControlFlow::Break(()), std::ops::ControlFlow::Continue)
}
