//! System V segments that are removed at birth. Linux still lets processes attach to one by its id.
//!
//! Such a segment has no file to lock, so the marks are read locks on the IPC namespace itself,
//! which every process that can reach the segment can open, whatever its PID, mount or network
//! namespace.

use std::fs::File;
use std::{io, mem, ptr};

use nix::errno::Errno;

use super::lock::lock;
use crate::sys::fork::Generation;
use crate::sys::process::page_size;
use crate::sys::region::Region;
use crate::sys::unix::descriptor::{CloseOnFork, above_stdio};
use crate::sys::unix::pages::{PRIVATE_ZEROS, Pages, pointer};
use crate::sys::unix::sysv::Segment;

pub fn check_support() -> io::Result<()> {
    Ok(())
}

pub fn by_id(id: i32) -> io::Result<Segment> {
    Ok(Segment(id))
}

pub fn attach_at(
    segment: Segment,
    address: usize,
    len: usize,
    writable: bool,
) -> io::Result<Region> {
    let whole = segment.status()?.size as usize;
    assert!(len <= whole.next_multiple_of(page_size()));
    // `shmat` maps all of a segment, so a part is mapped elsewhere and moved over a placeholder.
    let place = Pages::map(address, len, libc::PROT_NONE, PRIVATE_ZEROS, -1)?;
    if place.range().start != address {
        return Err(io::ErrorKind::AddrInUse.into());
    }
    // SAFETY: the kernel chooses a free address.
    let start = Errno::result(unsafe {
        libc::shmat(segment.0, ptr::null(), if writable { 0 } else { libc::SHM_RDONLY })
    })?;
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: both ranges are ours, and nothing refers to either. The call is a raw one because
    // UCX, which MPIs load, replaces the C library's `mremap` with one that loses the last
    // argument.
    let moved = unsafe { libc::syscall(libc::SYS_mremap, start, len, len, flags, address) };
    if let Err(error) = Errno::result(moved) {
        // SAFETY: all of it is still there.
        unsafe { libc::shmdt(start) };
        // The kernel may have unmapped the placeholder, and another thread may have its place.
        mem::forget(place);
        return Err(error.into());
    }
    // SAFETY: the rest is ours. `shmdt` could take what another thread has just attached at
    // `start`.
    unsafe { libc::munmap(start.wrapping_byte_add(len), whole.saturating_sub(len)) };
    // SAFETY: the range now maps the segment, until `place` unmaps it.
    Ok(unsafe { Region::new(pointer(address).cast(), len, writable, place) })
}

pub struct Marks {
    namespace: CloseOnFork<File>,
    /// The first of the segment's 2³² bytes of the file. No two segments of a namespace share an
    /// id.
    base: i64,
    generation: Generation,
}

impl Marks {
    pub fn open(segment: Segment) -> io::Result<Self> {
        let open = || above_stdio(|| File::open(super::namespace_path("ipc")));
        let (base, generation) = (i64::from(segment.0) << 32, Generation::current());
        Ok(Self { namespace: CloseOnFork::open(open)?, base, generation })
    }

    pub fn set(&self, mark: u32) -> io::Result<()> {
        self.call(libc::F_OFD_SETLK, libc::F_RDLCK, mark).map(drop)
    }

    pub fn clear(&self, mark: u32) {
        // In a child, the descriptor's number may mean another file by now.
        if self.generation.is_current() {
            let _ = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, mark);
        }
    }

    pub fn is_set_by_another(&self, mark: u32) -> io::Result<bool> {
        Ok(self.call(libc::F_OFD_GETLK, libc::F_WRLCK, mark)? != libc::F_UNLCK)
    }

    fn call(&self, command: i32, kind: i32, mark: u32) -> io::Result<i32> {
        Ok(lock(&self.namespace, command, kind, self.base + i64::from(mark))?.l_type.into())
    }
}
