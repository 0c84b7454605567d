//! A clock that the processes of one machine share.

use std::sync::OnceLock;

/// Nanoseconds since some moment. It never goes back, on any processor.
#[inline]
pub fn now() -> u64 {
    // SAFETY: all zeros is a time, and the call cannot fail with this clock.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A number that is equal in processes of one machine whose [`now`] agrees. There is none if the
/// clock is so coarse that one process could answer another within a step of it.
pub fn identity() -> Option<u64> {
    static IDENTITY: OnceLock<Option<u64>> = OnceLock::new();
    *IDENTITY.get_or_init(|| {
        let moves = |_| {
            let first = now();
            (0..3).any(|_| now() > first)
        };
        // A kernel with no time namespaces has one clock.
        (0..32).all(moves).then(|| super::namespace("time").unwrap_or(0))
    })
}
