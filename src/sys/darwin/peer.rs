//! Other processes. Only a debugger may reach their memory.

use std::io;

use nix::unistd::Pid;

use crate::sys::OutBuffer;
use crate::sys::region::Region;
use crate::sys::unsupported;

/// A pid means the same to every process.
pub fn pid_space() -> Option<u64> {
    Some(0)
}

pub fn read(_pid: u32, _address: usize, _into: OutBuffer<'_>) -> io::Result<usize> {
    Err(unsupported("peer access"))
}

pub unsafe fn write(_pid: u32, _address: usize, _from: &[u8]) -> io::Result<usize> {
    Err(unsupported("peer access"))
}

pub fn maps(pid: u32, _: &Region) -> io::Result<bool> {
    Ok(!has_ended(pid))
}

pub fn has_ended(pid: u32) -> bool {
    pid != 0 && nix::sys::signal::kill(Pid::from_raw(pid as i32), None) == Err(nix::Error::ESRCH)
}
