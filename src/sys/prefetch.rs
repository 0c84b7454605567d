//! Asking the processor for a cache line early. Other processors than these two do without.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

/// Starts to fetch the line of a value that this thread will soon write.
#[inline(always)]
#[allow(unused_variables, reason = "on other processors")]
pub fn for_writing<T>(value: &T) {
    // SAFETY: a hint, which touches no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!("prefetchw [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
}
