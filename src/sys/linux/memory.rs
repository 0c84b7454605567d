//! The machine's memory, and this process's share of it.

use std::fs;
use std::ops::Range;

use memmap2::{MmapMut, UncheckedAdvice};
use nix::sys::resource::Resource;

use crate::sys::region::Region;
use crate::sys::unix::process;

pub fn shortage(needed: u64) -> Option<u64> {
    // Free memory is quick to ask for. Only when it is short do the caches have to be counted.
    let memory = nix::sys::sysinfo::sysinfo().ok()?;
    if needed <= memory.ram_unused() {
        return None;
    }
    let available = fs::read_to_string("/proc/meminfo").ok().and_then(|table| available(&table));
    // Without the table, only the machine's size is certain.
    let most = available.unwrap_or(memory.ram_total().saturating_add(memory.swap_free()));
    (most < needed).then_some(most)
}

fn available(meminfo: &str) -> Option<u64> {
    let kibibytes = |name| {
        let value = meminfo.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim_end_matches("kB").trim().parse::<u64>().ok()
    };
    let swap = kibibytes("SwapFree:").unwrap_or(0);
    Some(kibibytes("MemAvailable:")?.saturating_add(swap).saturating_mul(1024))
}

pub fn mapping_limit() -> Option<u64> {
    if are_new_mappings_locked() { Some(0) } else { process::limit(Resource::RLIMIT_AS) }
}

/// Whether `mlockall(MCL_FUTURE)` is in force. No call tells, but a locked page cannot be dropped.
fn are_new_mappings_locked() -> bool {
    // SAFETY: the page is ours, and nothing reads it.
    let drop_it = |page: MmapMut| unsafe { page.unchecked_advise(UncheckedAdvice::DontNeed) };
    let refusal = MmapMut::map_anon(1).and_then(drop_it).err().and_then(|it| it.raw_os_error());
    matches!(refusal, Some(libc::EINVAL | libc::EAGAIN))
}

pub fn prefault(region: &Region, range: Range<usize>) {
    // For shared memory this takes missing pages too, and maps them writable.
    const MADV_POPULATE_READ: i32 = 22;
    let start = region.at(range.start, range.len());
    // SAFETY: this advice changes no byte. Where it is refused, the pages come by faults.
    unsafe { libc::madvise(start.as_ptr().cast(), range.len(), MADV_POPULATE_READ) };
}

#[cfg(test)]
mod tests {
    use super::available;

    #[test]
    fn available_memory_includes_free_swap_and_is_unknown_without_its_line() {
        assert_eq!(available("MemFree: 1 kB\nMemAvailable:  3 kB\nSwapFree: 2 kB\n"), Some(5120));
        assert_eq!(available("MemAvailable: 3 kB\n"), Some(3072));
        assert_eq!(available("MemFree: 1 kB\nSwapFree: 2 kB\n"), None);
        assert_eq!(available(&format!("MemAvailable: {} kB\n", u64::MAX)), Some(u64::MAX));
    }
}
