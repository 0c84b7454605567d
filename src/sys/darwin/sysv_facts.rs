//! What macOS says about System V segments, beyond the standard calls.

use std::fs::File;
use std::io;

use crate::sys::descriptor::CloseOnFork;
use crate::sys::sysv::Segment;
use crate::sys::unsupported;

/// A key means the same to every process.
pub fn key_space() -> io::Result<u64> {
    Ok(0)
}

pub fn key_spaces_in_use(_is_for_machine: bool) -> io::Result<Vec<u64>> {
    Ok(vec![0])
}

pub fn try_lock_table(_is_exclusive: bool) -> io::Result<Option<CloseOnFork<File>>> {
    Err(unsupported("such a lock"))
}

/// `ipcs` lists them through an interface that is not public.
pub fn all() -> io::Result<Vec<(Segment, u64)>> {
    Err(unsupported("such a list"))
}

/// The limits that may be why a segment could not be made, in words.
pub fn limits() -> String {
    "macOS allows 32 segments and 4 MiB in all unless sysctl raises kern.sysv.shmmax, shmall, \
     shmmni and shmseg"
        .into()
}

/// The flags of `shmget` that ask for huge pages of a size.
pub fn huge_flags(_page_size: usize) -> io::Result<i32> {
    Err(unsupported("a huge page"))
}

pub fn key(permissions: &libc::ipc_perm) -> i32 {
    permissions._key
}
