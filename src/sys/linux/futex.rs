//! Sleeping on a word that another process changes.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    // This call's `timespec` is two longs, however wide the C library's `time_t` is.
    let time = [limit.as_secs() as libc::c_long, limit.subsec_nanos() as libc::c_long];
    // SAFETY: the kernel only reads the word and the time.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAIT, expected, &time) };
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the kernel uses the word only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE, i32::MAX) };
}
