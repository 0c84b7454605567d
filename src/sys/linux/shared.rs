//! Files in memory: nameless ones, and POSIX segments, which Linux keeps in one folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::sys::unix::files::options;
pub use crate::sys::unix::files::{create, is_removed, mode, open, owner, remove, resize, user};

/// Where named files lie.
pub const FOLDER: &str = "/dev/shm";

/// The path of the file `name`, which has no slash in it.
pub fn path(name: &[u8]) -> PathBuf {
    Path::new(FOLDER).join(OsStr::from_bytes(name))
}

/// Makes an empty file with no name. `label` shows in `/proc`. `reserved` is a huge page size.
pub fn create_nameless(label: &str, reserved: Option<usize>) -> io::Result<File> {
    let pages = reserved.map_or(0, |size| libc::MFD_HUGETLB | super::huge::size_flag(size) as u32);
    let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
    match memfd_create(label, flags | MFdFlags::from_bits_retain(pages)) {
        Err(nix::Error::ENOSYS | nix::Error::EPERM) => Err(super::lacking("memfd_create", "3.17")),
        file => Ok(file?.into()),
    }
}

/// Fixes the length of a nameless file, so that no holder can cut it from under another.
pub fn seal(file: &File) -> io::Result<()> {
    let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
    Ok(fcntl(file, FcntlArg::F_ADD_SEALS(seals)).map(drop)?)
}

/// Opens a file, named or not, once more: the result shares no locks with `file`.
pub fn reopen(file: &File) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .open(format!("/proc/thread-self/fd/{}", file.as_raw_fd()))
}

/// Every nameless file with this label that a visible process has open, perhaps more than once.
pub fn find_nameless(label: &str) -> impl Iterator<Item = File> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let target = PathBuf::from(format!("/memfd:{label} (deleted)"));
    entries("/proc".into())
        .flat_map(move |process| entries(process.path().join("fd")))
        .map(|descriptor| descriptor.path())
        .filter(move |link| fs::read_link(link).is_ok_and(|found| found == target))
        .filter_map(|link| options().custom_flags(libc::O_NONBLOCK).open(link).ok())
}

/// Gives a file `len` bytes, and takes their memory now, so that no later touch can fail.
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

/// The bytes that `file` can still grow to, and the size of its file system, if that has a limit.
#[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
pub fn room(file: &File) -> io::Result<Option<(u64, u64)>> {
    let system = nix::sys::statvfs::fstatvfs(file)?;
    let bytes = |blocks| u64::from(blocks).saturating_mul(system.fragment_size().into());
    let free = bytes(system.blocks_available()).saturating_add(file.metadata()?.blocks() * 512);
    Ok((system.blocks() > 0).then(|| (free, bytes(system.blocks()))))
}
