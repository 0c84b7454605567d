//! What Android lacks of Linux. It has no `/dev/shm`.

pub mod posix;

/// The C library has this only from API level 24 on, and an app that names it loads on no older one.
///
/// # Safety
/// As for `pwritev`.
pub unsafe fn pwritev(file: i32, list: *const libc::iovec, count: i32, offset: i64) -> isize {
    // The kernel takes the offset as two words, of which a 64-bit one ignores the second.
    let (low, high) = (offset as usize, (offset >> 32) as usize);
    // SAFETY: the caller's promise.
    unsafe {
        libc::syscall(libc::SYS_pwritev, file as isize, list, count as isize, low, high) as isize
    }
}
