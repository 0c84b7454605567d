//! What the cache needs of files, folders and this process's mappings.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};

use super::descriptor::above_stdio;
pub use super::flock::try_lock;

pub const IN_HOME: &str = if cfg!(target_vendor = "apple") { "Library/Caches" } else { ".cache" };

pub fn changed(facts: &Metadata) -> io::Result<Duration> {
    Ok(Duration::new(facts.ctime().max(0) as u64, facts.ctime_nsec() as u32))
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(access(folder, AccessFlags::W_OK)?)
}

pub fn open(path: &Path) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    above_stdio(|| File::options().read(true).custom_flags(flags).open(path))
}

pub fn number(file: &File) -> i32 {
    file.as_raw_fd()
}

pub fn path_of(file: &File) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/thread-self/fd/{}", number(file))).ok()
}

pub fn has_writer(_file: &File) -> bool {
    // A read lease is refused for that very reason. Another opening takes it, since the flags of
    // `file` may be a caller's.
    #[cfg(linux_kernel)]
    return open_link(&format!("fd/{}", number(_file))).is_ok_and(|file| {
        crate::sys::linux::shared_file::probe_lease(&file, libc::F_RDLCK) == Err(nix::Error::EAGAIN)
    });
    #[cfg(not(linux_kernel))]
    return false;
}

#[cfg(linux_kernel)]
fn open_link(name: &str) -> io::Result<File> {
    super::file::open(&Path::new("/proc/thread-self").join(name), File::options().read(true))
}

pub fn read_soon(_file: &File, _range: Range<u64>) {
    // One call reads no more than the disk's read-ahead, which is at least this by default.
    #[cfg(linux_kernel)]
    for start in _range.clone().step_by(128 << 10) {
        let size = (_range.end - start).min(128 << 10) as i64;
        // SAFETY: the call touches no memory.
        unsafe {
            libc::posix_fadvise64(number(_file), start as i64, size, libc::POSIX_FADV_WILLNEED)
        };
    }
}

#[cfg(not(linux_kernel))]
pub fn touched(_: &File) -> io::Result<Vec<Range<u64>>> {
    Err(crate::sys::unsupported("telling which pages were touched"))
}

#[cfg(linux_kernel)]
pub fn touched(file: &File) -> io::Result<Vec<Range<u64>>> {
    use std::io::Read;
    use std::os::unix::fs::FileExt;

    const PRESENT: u64 = 1 << 63;
    let (page, inode) = (super::process::page_size() as u64, file.metadata()?.ino());
    let (mut maps, table) = (Vec::new(), open_link("pagemap")?);
    open_link("maps")?.read_to_end(&mut maps)?;
    let (mut ranges, mut words) = (Vec::<Range<u64>>::new(), vec![0; 64 << 10]);
    for (addresses, offset) in String::from_utf8_lossy(&maps).lines().filter_map(mapping_of(inode))
    {
        let most = words.len() as u64 / 8 * page;
        for start in addresses.clone().step_by(most as usize) {
            let words = &mut words[..((addresses.end - start).min(most) / page * 8) as usize];
            table.read_exact_at(words, start / page * 8)?;
            let places = (offset + start - addresses.start..).step_by(page as usize);
            for (word, place) in words.chunks_exact(8).zip(places) {
                if word.try_into().map_or(0, u64::from_ne_bytes) & PRESENT == 0 {
                    continue;
                }
                match ranges.last_mut() {
                    Some(last) if last.end == place => last.end += page,
                    _ => ranges.push(place..place + page),
                }
            }
        }
    }
    Ok(ranges)
}

/// Reads the addresses and the file offset from a line of `maps`, if it is about this inode. Its
/// device is no help: on overlayfs and btrfs that is not the one which `stat` gives.
#[cfg(linux_kernel)]
fn mapping_of(inode: u64) -> impl Fn(&str) -> Option<(Range<u64>, u64)> {
    move |line| {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let offset = fields.nth(1)?;
        (fields.nth(1)?.parse() == Ok(inode)).then_some((hex(start)?..hex(end)?, hex(offset)?))
    }
}

pub fn cpu_features() -> Vec<u64> {
    let mut features = Vec::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        #[cfg(target_arch = "x86")]
        use std::arch::x86::__cpuid_count;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::__cpuid_count;

        #[allow(unused_unsafe, reason = "safe in later releases of Rust")]
        // SAFETY: every processor that Rust runs on has the instruction.
        let ask = |leaf, part| unsafe { __cpuid_count(leaf, part) };
        // The second register of leaf 1 holds the number of the core that answers.
        let (basic, last_leaf) = (ask(1, 0), ask(0, 0).eax);
        features.extend([basic.eax, basic.ecx, basic.edx].map(u64::from));
        // Newer instructions, and how much of their state the kernel has turned on.
        for (leaf, part) in [(7, 0), (7, 1), (13, 0)].into_iter().filter(|it| it.0 <= last_leaf) {
            let answer = ask(leaf, part);
            features.extend([answer.eax, answer.ebx, answer.ecx, answer.edx].map(u64::from));
        }
    }
    #[cfg(linux_kernel)]
    // SAFETY: `getauxval` has no preconditions. The kinds are `AT_HWCAP` and `AT_HWCAP2`.
    features.extend([16, 26].map(|kind| unsafe { libc::getauxval(kind) } as usize as u64));
    #[cfg(target_vendor = "apple")]
    {
        let (mut family, mut size) = (0u64, size_of::<u64>());
        let (name, none) = (c"hw.cpufamily".as_ptr(), std::ptr::null_mut());
        // SAFETY: the call writes no more than `size` bytes.
        unsafe { libc::sysctlbyname(name, (&raw mut family).cast(), &mut size, none, 0) };
        features.push(family);
    }
    features
}
