//! Other processes: whether they live, and their memory.
//!
//! A pid is also the id of the process's first thread. Once that thread has ended, as after
//! `pthread_exit` in `main`, the pid seems to have no memory, though other threads may live on.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::{process, ptr};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::sys::region::Region;
use crate::sys::{OutBuffer, portable};

pub fn pid_space() -> Option<u64> {
    let seen = fs::read_link("/proc/self").ok()?;
    (seen.to_str()?.parse() == Ok(process::id())).then(|| super::namespace("pid").ok())?
}

pub fn has_ended(pid: u32) -> bool {
    // A process that its parent has not yet waited for can still be signalled.
    let is_zombie = || {
        let has_no_memory = read_thread(pid, 0, [0u8].as_mut_slice().into()) == Err(Errno::ESRCH);
        has_no_memory && threads(pid).is_ok_and(|threads| threads == [pid])
    };
    pid != 0 && (kill(Pid::from_raw(pid as i32), None) == Err(Errno::ESRCH) || is_zombie())
}

fn threads(pid: u32) -> io::Result<Vec<u32>> {
    let names = portable::names_in(format!("/proc/{pid}/task").as_ref())?;
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

/// Makes `call` on the first of a process's threads for which it does not fail with `ESRCH`.
fn through_any_thread<T>(pid: u32, mut call: impl FnMut(u32) -> Result<T, Errno>) -> io::Result<T> {
    let others = std::iter::once_with(|| threads(pid).unwrap_or_default()).flatten();
    let mut results = [pid].into_iter().chain(others).map(&mut call);
    Ok(results.find(|result| !matches!(result, Err(Errno::ESRCH))).ok_or(Errno::ESRCH)??)
}

pub fn maps(pid: u32, region: &Region) -> io::Result<bool> {
    /// The device and inode in a line of `maps`.
    fn file(line: &[u8]) -> impl Iterator<Item = &[u8]> {
        line.split(|&byte| byte == b' ').skip(3).take(2)
    }
    let start = format!("{:08x}-", region.start().addr());
    let own = find_mapping("thread-self", |line| line.starts_with(start.as_bytes()))?;
    let own = own.ok_or(io::ErrorKind::NotFound)?;
    let search =
        |thread| find_mapping(&format!("{pid}/task/{thread}"), |line| file(line).eq(file(&own)));
    match through_any_thread(pid, search) {
        Err(_) if has_ended(pid) => Ok(false),
        found => Ok(found?.is_some()),
    }
}

/// A wanted line of a thread's `maps`. A thread that has ended has none at all, which is `ESRCH`.
fn find_mapping(thread: &str, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Option<Vec<u8>>, Errno> {
    let number = |error: io::Error| match error.raw_os_error() {
        Some(libc::ENOENT) => Errno::ESRCH,
        other => Errno::from_raw(other.unwrap_or(libc::EIO)),
    };
    let table = BufReader::new(File::open(format!("/proc/{thread}/maps")).map_err(number)?);
    let mut outcome = Err(Errno::ESRCH);
    for line in table.split(b'\n') {
        match line.map_err(number)? {
            line if is_wanted(&line) => return Ok(Some(line)),
            _ => outcome = Ok(None),
        }
    }
    outcome
}

pub fn read(pid: u32, address: usize, mut into: OutBuffer<'_>) -> io::Result<usize> {
    through_any_thread(pid, |thread| read_thread(thread, address, into.skip(0)))
}

fn read_thread(thread: u32, address: usize, mut into: OutBuffer<'_>) -> Result<usize, Errno> {
    let [own, theirs] = ranges(into.as_mut_ptr(), address, into.len());
    // SAFETY: the kernel checks the other process's range, and writes no more than `into` holds.
    let read = unsafe { libc::process_vm_readv(thread as i32, &own, 1, &theirs, 1, 0) };
    Errno::result(read).map(|count| count as usize)
}

pub unsafe fn write(pid: u32, address: usize, from: &[u8]) -> io::Result<usize> {
    let [own, theirs] = ranges(from.as_ptr().cast_mut(), address, from.len());
    through_any_thread(pid, |thread| {
        // SAFETY: the kernel only reads `from`, and the caller answers for the other range.
        let written = unsafe { libc::process_vm_writev(thread as i32, &own, 1, &theirs, 1, 0) };
        Errno::result(written).map(|count| count as usize)
    })
}

fn ranges(own: *mut u8, theirs: usize, len: usize) -> [libc::iovec; 2] {
    [own, ptr::without_provenance_mut(theirs)]
        .map(|start| libc::iovec { iov_base: start.cast(), iov_len: len })
}
