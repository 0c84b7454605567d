//! Other processes: who they are, and their memory.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Threading::*;

use super::{check, code, own};
use crate::sys::OutBuffer;
use crate::sys::region::Region;

pub(super) fn open(pid: u32, access: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { own(OpenProcess(access, 0, pid)) }
}

/// A pid means the same to every process.
pub fn pid_space() -> Option<u64> {
    Some(0)
}

pub fn read(pid: u32, address: usize, mut into: OutBuffer<'_>) -> io::Result<usize> {
    let (peer, from, mut done) = (open(pid, PROCESS_VM_READ)?, ptr::without_provenance(address), 0);
    // SAFETY: the system checks the peer's range, and `into` has room.
    check(unsafe {
        ReadProcessMemory(
            peer.as_raw_handle(),
            from,
            into.as_mut_ptr().cast(),
            into.len(),
            &mut done,
        )
    })
    .map(|()| done)
}

pub unsafe fn write(pid: u32, address: usize, from: &[u8]) -> io::Result<usize> {
    let peer = open(pid, PROCESS_VM_WRITE | PROCESS_VM_OPERATION)?;
    let (to, mut done) = (ptr::without_provenance(address), 0);
    // SAFETY: `from` is that long, and the caller answers for the other range.
    check(unsafe {
        WriteProcessMemory(peer.as_raw_handle(), to, from.as_ptr().cast(), from.len(), &mut done)
    })
    .map(|()| done)
}

/// Whether the process `pid`, which once mapped a segment, still may. Windows does not tell which
/// section a view is of, so this is whether it lives.
pub fn maps(pid: u32, _: &Region) -> io::Result<bool> {
    Ok(!has_ended(pid))
}

pub fn has_ended(pid: u32) -> bool {
    match open(pid, PROCESS_SYNCHRONIZE) {
        // SAFETY: the call touches no memory of this process.
        Ok(peer) => unsafe { WaitForSingleObject(peer.as_raw_handle(), 0) == WAIT_OBJECT_0 },
        Err(error) => code(&error) == ERROR_INVALID_PARAMETER,
    }
}
