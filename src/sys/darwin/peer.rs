//! Other processes. Only a debugger may reach their memory.

use std::io;

use nix::unistd::Pid;

use crate::sys::region::Region;
use crate::sys::unsupported;

/// A pid means the same to every process.
pub fn pid_space() -> Option<u64> {
    Some(0)
}

pub fn read(_pid: u32, _address: usize, _into: &mut [u8]) -> io::Result<usize> {
    Err(unsupported("peer access"))
}

pub fn write(_pid: u32, _address: usize, _from: &[u8]) -> io::Result<usize> {
    Err(unsupported("peer access"))
}

/// Whether the process `pid`, which once mapped a segment, still may: whether it lives.
pub fn shares(pid: u32, _: &Region) -> io::Result<bool> {
    Ok(!has_ended(pid))
}

/// Whether the process `pid` has certainly ended.
pub fn has_ended(pid: u32) -> bool {
    pid != 0 && nix::sys::signal::kill(Pid::from_raw(pid as i32), None) == Err(nix::Error::ESRCH)
}
