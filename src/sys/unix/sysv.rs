//! System V segments.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use nix::errno::Errno;

use super::pages;
use crate::sys::os::sysv_facts;
pub use crate::sys::os::sysv_facts::{all, key_space, key_spaces_in_use, limits, try_lock_table};
use crate::sys::region::Region;
use crate::sys::shared_types::Status;

pub const CAN_OUTLIVE_CREATOR: bool = true;

/// A segment's id, which, unlike its key, passes to no later segment for a very long time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment(pub i32);

pub fn key_of(path: &Path, project: u8) -> io::Result<i32> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path ends in NUL.
    Ok(Errno::result(unsafe { libc::ftok(path.as_ptr(), project.into()) })?)
}

fn failure(error: Errno) -> io::Error {
    match error {
        // The segment has been removed since its id was looked up.
        Errno::EINVAL | Errno::EIDRM => {
            io::Error::new(io::ErrorKind::NotFound, "the segment is gone")
        }
        error => error.into(),
    }
}

impl Segment {
    pub fn create(key: i32, size: usize, mode: u32, reserved: Option<usize>) -> io::Result<Self> {
        let pages = reserved.map_or(Ok(0), sysv_facts::huge_flags)?;
        let flags = libc::IPC_CREAT | libc::IPC_EXCL | pages | mode as i32;
        // SAFETY: the call touches no memory of this process.
        match Errno::result(unsafe { libc::shmget(key, size, flags) }) {
            // The size is not 0, so it is past the system's limit.
            Err(Errno::EINVAL) => Err(Errno::EFBIG.into()),
            result => Ok(Self(result?)),
        }
    }

    pub fn find(key: i32) -> io::Result<Self> {
        // SAFETY: the call touches no memory of this process.
        Ok(Self(Errno::result(unsafe { libc::shmget(key, 0, 0) })?))
    }

    fn describe(self) -> io::Result<libc::shmid_ds> {
        let mut facts = MaybeUninit::zeroed();
        // SAFETY: the kernel writes one `shmid_ds`.
        Errno::result(unsafe { libc::shmctl(self.0, libc::IPC_STAT, facts.as_mut_ptr()) })
            .map_err(failure)?;
        // SAFETY: all zeros, and whatever the kernel wrote, are valid.
        Ok(unsafe { facts.assume_init() })
    }

    #[allow(clippy::unnecessary_cast, reason = "the widths differ between targets")]
    pub fn status(self) -> io::Result<Status> {
        let facts = self.describe()?;
        Ok(Status {
            key: sysv_facts::key(&facts.shm_perm),
            size: facts.shm_segsz as u64,
            owner: facts.shm_perm.cuid,
            mode: facts.shm_perm.mode as u32 & 0o777,
            attachments: facts.shm_nattch as u64,
            was_attached: facts.shm_atime != 0,
            creator_pid: facts.shm_cpid as u32,
            changed_at: facts.shm_ctime as u64,
        })
    }

    pub fn set_mode(self, mode: u32) -> io::Result<()> {
        let mut facts = self.describe()?;
        facts.shm_perm.mode = mode as _;
        // SAFETY: the kernel reads one `shmid_ds`.
        Errno::result(unsafe { libc::shmctl(self.0, libc::IPC_SET, &mut facts) })
            .map(drop)
            .map_err(failure)
    }

    pub fn attach(self, writable: bool) -> io::Result<Region> {
        let flags = if writable { 0 } else { libc::SHM_RDONLY };
        let at = |hint| {
            // SAFETY: without SHM_REMAP, the kernel takes only an address that is free.
            Errno::result(unsafe { libc::shmat(self.0, ptr::without_provenance(hint), flags) })
        };
        let size = self.describe()?.shm_segsz;
        let attach = |hint| {
            let start = at(hint).or_else(|_| at(0)).map_err(failure)?.expose_provenance();
            Ok((start, Attachment(start)))
        };
        let attachment = match pages::map_aligned(size, pages::alignment_for(size), attach) {
            // Alignment only helps, and a 32-bit process may have no room for it.
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => attach(0)?.1,
            aligned => aligned?,
        };
        let start = ptr::with_exposed_provenance_mut(attachment.0);
        // Asked again: while it is attached, the id cannot pass to another segment.
        let len = self.describe()?.shm_segsz;
        // SAFETY: a segment never shrinks, and stays mapped until it is detached.
        Ok(unsafe { Region::new(start, len, writable, attachment) })
    }

    pub fn remove(self) -> io::Result<()> {
        // SAFETY: this command takes no buffer.
        Errno::result(unsafe { libc::shmctl(self.0, libc::IPC_RMID, ptr::null_mut()) })
            .map(drop)
            .map_err(failure)
    }
}

struct Attachment(usize);

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: `shmat` gave this address, and the region that used it is gone.
        unsafe { libc::shmdt(ptr::with_exposed_provenance(self.0)) };
    }
}
