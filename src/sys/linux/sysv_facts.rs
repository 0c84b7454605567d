//! What Linux says about System V segments, beyond the standard calls.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::sys::unix::descriptor::{CloseOnFork, above_stdio};
use crate::sys::unix::flock;
use crate::sys::unix::sysv::Segment;

pub fn key_space() -> io::Result<u64> {
    super::namespace("ipc")
}

pub fn key_spaces_in_use(is_for_machine: bool) -> io::Result<Vec<u64>> {
    // The kernel gives its first namespaces these numbers.
    const FIRST_IPC: u64 = 0xefff_ffff;
    const FIRST_PID: u64 = 0xefff_fffc;
    let sees_machine = super::namespace("pid")? == FIRST_PID;
    // With `hidepid`, a user is shown only their own processes.
    if (is_for_machine && !sees_machine) || !fs::exists("/proc/1")? {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut spaces = vec![FIRST_IPC];
    // The machine's process 1 is in the first namespace, and is often closed even to root.
    let is_unknown = |process: &fs::DirEntry| !sees_machine || process.file_name() != "1";
    for process in fs::read_dir("/proc")?.flatten().filter(is_unknown) {
        // Each thread may have its own.
        for thread in fs::read_dir(process.path().join("task")).into_iter().flatten().flatten() {
            match fs::metadata(thread.path().join("ns/ipc")) {
                Ok(space) => spaces.push(space.ino()),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Err(_) => {}
            }
        }
    }
    Ok(spaces)
}

/// The lock is on the namespace itself, which every process in it can open.
pub fn try_lock_table(is_exclusive: bool) -> io::Result<Option<CloseOnFork<File>>> {
    let table = CloseOnFork::open(|| above_stdio(|| File::open(super::namespace_path("ipc"))))?;
    Ok(flock::try_lock(&table, is_exclusive)?.then_some(table))
}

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
    // SAFETY: the key is the first field, which glibc and musl name differently.
    unsafe { std::ptr::from_ref(permissions).cast::<libc::key_t>().read() }
}
