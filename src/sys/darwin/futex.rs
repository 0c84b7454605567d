//! Sleeping on a word that another process changes, with the calls that libc++ waits through.
//! Their public form, `os_sync_wait_on_address`, would need macOS 14.4.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

const COMPARE_AND_WAIT_SHARED: u32 = 3;
const WAKE_ALL: u32 = 0x100;

unsafe extern "C" {
    fn __ulock_wait(operation: u32, word: *mut u32, expected: u64, microseconds: u32) -> i32;
    fn __ulock_wake(operation: u32, word: *mut u32, unused: u64) -> i32;
}

pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    // 0 would mean for ever.
    let limit = limit.as_micros().clamp(1, u32::MAX.into()) as u32;
    // SAFETY: the kernel only reads the word.
    unsafe { __ulock_wait(COMPARE_AND_WAIT_SHARED, word.as_ptr(), expected.into(), limit) };
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the kernel uses the word only as a key.
    unsafe { __ulock_wake(COMPARE_AND_WAIT_SHARED | WAKE_ALL, word.as_ptr(), 0) };
}
