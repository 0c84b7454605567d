//! What Linux says about System V segments, beyond the standard calls.

use std::{fs, io};

use crate::sys::sysv::Segment;

/// A number that is equal in processes to which a key means the same.
pub fn key_space() -> io::Result<u64> {
    super::peer::namespace("ipc")
}

/// Every segment that this process can see, with its size, which the table gives cheaply.
pub fn all() -> io::Result<Vec<(Segment, u64)>> {
    let row = |line: &str| {
        let mut fields = line.split_whitespace();
        Some((Segment(fields.nth(1)?.parse().ok()?), fields.nth(1)?.parse().ok()?))
    };
    Ok(fs::read_to_string("/proc/sysvipc/shm")?.lines().filter_map(row).collect())
}

/// The limits that may be why a segment could not be made, in words.
pub fn limits() -> String {
    let limit = |name| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
    let used = all().unwrap_or_default();
    format!(
        "{} segments hold {} bytes, and the limits are kernel.shmmni={} segments, \
         kernel.shmmax={} bytes each and kernel.shmall={} pages in all; \
         run `mapmoor gc`, or raise them with sysctl",
        used.len(),
        used.iter().fold(0u64, |sum, &(_, size)| sum.saturating_add(size)),
        limit("shmmni").trim(),
        limit("shmmax").trim(),
        limit("shmall").trim(),
    )
}

/// The flags of `shmget` that ask for huge pages of a size.
pub fn huge_flags(page_size: usize) -> io::Result<i32> {
    Ok(libc::SHM_HUGETLB | super::huge::size_flag(page_size))
}

pub fn key(permissions: &libc::ipc_perm) -> i32 {
    permissions.__key
}
