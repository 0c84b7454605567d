//! Other processes: who they are, and their memory.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::MetadataExt;
use std::{fs, process};

use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use crate::sys::region::Region;

/// The number of this thread's namespace of one kind, or 0 if the kernel has none of that kind.
pub fn namespace(kind: &str) -> io::Result<u64> {
    match fs::metadata(format!("/proc/thread-self/ns/{kind}")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        result => Ok(result?.ino()),
    }
}

/// A number that is equal in processes to which a pid means the same, in calls and in `/proc`.
pub fn pid_space() -> Option<u64> {
    let seen = fs::read_link("/proc/self").ok()?;
    (seen.to_str()?.parse() == Ok(process::id())).then(|| namespace("pid").ok())?
}

/// Reads from another process, and gives the number of bytes that came.
pub fn read(pid: u32, address: usize, into: &mut [u8]) -> io::Result<usize> {
    let remote = [RemoteIoVec { base: address, len: into.len() }];
    Ok(process_vm_readv(Pid::from_raw(pid as i32), &mut [IoSliceMut::new(into)], &remote)?)
}

/// Writes to another process, and gives the number of bytes that went.
pub fn write(pid: u32, address: usize, from: &[u8]) -> io::Result<usize> {
    let remote = [RemoteIoVec { base: address, len: from.len() }];
    Ok(process_vm_writev(Pid::from_raw(pid as i32), &[IoSlice::new(from)], &remote)?)
}

/// Whether the process `pid` maps the same segment as `region`. A dead one maps nothing.
pub fn shares(pid: u32, region: &Region) -> io::Result<bool> {
    /// The device and inode of a line of `maps`.
    fn file(line: &str) -> Vec<&str> {
        line.split(' ').skip(3).take(2).collect()
    }
    let maps = |process: &str| match fs::read(format!("/proc/{process}/maps")) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => {
            Ok(String::new())
        }
        result => result.map(|text| String::from_utf8_lossy(&text).into_owned()),
    };
    let (own, start) = (maps("self")?, format!("{:08x}-", region.start().addr()));
    let segment = own.lines().find(|line| line.starts_with(&start)).map(file);
    let segment = segment.ok_or(io::ErrorKind::NotFound)?;
    Ok(maps(&pid.to_string())?.lines().any(|line| file(line) == segment))
}

/// Whether the process `pid` has certainly ended. 0 stands for one in another namespace.
pub fn has_ended(pid: u32) -> bool {
    // Unlike a signal, a read also fails this way for a zombie, and even without the right to read.
    let has_no_memory =
        || read(pid, 0, &mut [0]).is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH));
    let is_missing =
        || nix::sys::signal::kill(Pid::from_raw(pid as i32), None) == Err(nix::Error::ESRCH);
    pid != 0 && (has_no_memory() || is_missing())
}
