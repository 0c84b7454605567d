//! Files in memory: nameless ones, and POSIX segments, which Linux keeps in one folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::sys::unix::descriptor::above_stdio;
use crate::sys::unix::file;
pub use crate::sys::unix::shared_file::{create, is_removed, mode, open, owner, remove, resize};

pub const FOLDER: &str = "/dev/shm";

pub fn path(name: &[u8]) -> PathBuf {
    Path::new(FOLDER).join(OsStr::from_bytes(name))
}

pub fn create_nameless(label: &str, reserved: Option<usize>) -> io::Result<File> {
    let pages = reserved.map_or(0, |size| libc::MFD_HUGETLB | super::huge::size_flag(size) as u32);
    let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
    above_stdio(|| match memfd_create(label, flags | MFdFlags::from_bits_retain(pages)) {
        Err(nix::Error::ENOSYS | nix::Error::EPERM) => Err(super::lacking("memfd_create", "3.17")),
        file => Ok(file?.into()),
    })
}

pub fn seal(file: &File) -> io::Result<()> {
    let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
    Ok(fcntl(file, FcntlArg::F_ADD_SEALS(seals)).map(drop)?)
}

pub fn reopen(file: &File) -> io::Result<File> {
    open_link(format!("/proc/thread-self/fd/{}", file.as_raw_fd())).map_err(super::blame_policy)
}

fn open_link(link: impl AsRef<Path>) -> io::Result<File> {
    file::open(link.as_ref(), File::options().read(true).write(true))
}

pub fn may_be_in_use(file: &File) -> bool {
    // The kernel grants a write lease only to a file's sole user.
    probe_lease(file, libc::F_WRLCK).is_err()
}

/// Takes a lease of this kind, and gives it up at once.
pub(in crate::sys) fn probe_lease(file: &File, kind: i32) -> nix::Result<()> {
    const F_SETSIG: i32 = 10;
    let set = |command, value: i32| {
        // SAFETY: these commands take an integer, and touch no memory.
        nix::Error::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) }).map(drop)
    };
    // An open during the lease signals its holder, so first choose a signal that does nothing by
    // default.
    let granted = set(F_SETSIG, libc::SIGURG).and_then(|()| set(libc::F_SETLEASE, kind));
    let _ = set(libc::F_SETLEASE, libc::F_UNLCK);
    granted
}

/// They are found among the descriptors that `/proc` shows, by their label.
pub fn find_nameless(label: &str) -> Box<dyn Iterator<Item = File>> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let target = PathBuf::from(format!("/memfd:{label} (deleted)"));
    let links = entries("/proc".into())
        .flat_map(move |process| entries(process.path().join("fd")))
        .map(|descriptor| descriptor.path())
        .filter(move |link| fs::read_link(link).is_ok_and(|found| found == target));
    Box::new(links.filter_map(|link| open_link(link).ok()))
}

pub fn allocate(file: &File, len: u64) -> io::Result<()> {
    resize(file, len)?;
    let (mut start, mut stride) = (0, 2 << 20);
    while start < len {
        let step = (len - start).min(stride);
        // SAFETY: the call touches no memory of this process.
        let status = unsafe { libc::fallocate64(file.as_raw_fd(), 0, start as i64, step as i64) };
        match nix::Error::result(status) {
            // A signal undoes the step that it interrupts, so steps must fit between signals.
            Err(nix::Error::EINTR) => stride = (stride / 2).max(4096),
            result => start += result.map(|_| step)?,
        }
    }
    Ok(())
}

#[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
pub fn room(file: &File) -> io::Result<Option<(u64, u64)>> {
    let system = nix::sys::statvfs::fstatvfs(file)?;
    let bytes = |blocks| u64::from(blocks).saturating_mul(system.fragment_size().into());
    let free = bytes(system.blocks_available()).saturating_add(file.metadata()?.blocks() * 512);
    Ok((system.blocks() > 0).then(|| (free, bytes(system.blocks()))))
}
