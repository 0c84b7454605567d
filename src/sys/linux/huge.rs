//! Mapping huge pages, and asking the kernel what a mapping got.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;

use crate::sys::deadline::Deadline;
use crate::sys::huge_types::Residency;
use crate::sys::process::page_size;
pub use crate::sys::unix::pages::Pages;
use crate::sys::unix::pages::{PRIVATE_ZEROS, pointer};
use crate::sys::unix::{is_busy, retry};

// The `libc` crate lacks these for some C libraries.
const MADV_WIPEONFORK: c_int = 18;
const MADV_POPULATE_WRITE: c_int = 23;
const MADV_COLLAPSE: c_int = 25;
const MREMAP_MAYMOVE: c_int = 1;
const MREMAP_FIXED: c_int = 2;
const MPOL_BIND: c_int = 2;
const MEMBARRIER_QUERY: c_int = 0;
const MEMBARRIER_PRIVATE: c_int = 1 << 3;
const MEMBARRIER_REGISTER_PRIVATE: c_int = 1 << 4;

unsafe extern "C" {
    // The `libc` crate lacks it for Android.
    fn mremap(start: *mut c_void, old: usize, length: usize, flags: c_int, ...) -> *mut c_void;
}

impl Pages {
    pub fn reserved(
        length: usize,
        alignment: usize,
        page_size: usize,
        mount: Option<&Path>,
    ) -> io::Result<Self> {
        let mut nameless = File::options();
        nameless.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE);
        let file = mount.map(|mount| nameless.open(mount)).transpose()?;
        let pool = libc::MAP_ANONYMOUS | libc::MAP_HUGETLB | size_flag(page_size);
        let (flags, fd) = file.as_ref().map_or((pool, -1), |file| (0, file.as_raw_fd()));
        let mut pages = Self::aligned(length, alignment, libc::MAP_PRIVATE | flags, fd)?;
        pages.reserved_size = Some(page_size);
        Ok(pages)
    }

    pub fn ordinary(length: usize, alignment: usize) -> io::Result<Self> {
        let pages = Self::aligned(length, alignment, PRIVATE_ZEROS, -1)?;
        // Its result says nothing of what the pages will be.
        let _ = advise(pages.range(), libc::MADV_HUGEPAGE);
        Ok(pages)
    }

    pub fn populate(&mut self, page_size: usize) -> io::Result<()> {
        take_pages(self.range(), page_size)
    }

    pub fn extend(&mut self, length: usize, alignment: usize) -> io::Result<()> {
        let (start, old) = (self.range.start, self.range.len());
        if self.reserved_size.is_some() || length <= old || start % alignment != 0 {
            return Err(Errno::EINVAL.into());
        }
        // Trying in place first finds the mappings that cannot grow at all, while that costs nothing.
        // It also goes through the C library, where an MPI watches for pages that it has registered.
        // SAFETY: the mapping is ours, and with no flags it takes only addresses that are free.
        match Errno::result(unsafe { mremap(pointer(start), old, length, 0) }) {
            Ok(_) => self.range.end = start + length,
            Err(Errno::ENOMEM) => self.relocate(length, alignment)?,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn relocate(&mut self, length: usize, alignment: usize) -> io::Result<()> {
        // Left to itself, the kernel may choose a place where huge pages must be split.
        let place = Self::aligned(length, alignment, PRIVATE_ZEROS | libc::MAP_NORESERVE, -1)?;
        // A move that fails may have unmapped the place, and another thread may have that by now.
        let place = ManuallyDrop::new(place);
        let (from, old, to) = (self.range.start, self.range.len(), place.range.start);
        let flags = MREMAP_MAYMOVE | MREMAP_FIXED;
        // Not through the C library, where a watcher might not pass the fifth argument on.
        // SAFETY: both mappings are ours, and the second holds nothing.
        Errno::result(unsafe { libc::syscall(libc::SYS_mremap, from, old, length, flags, to) })?;
        self.range = place.range();
        Ok(())
    }

    pub fn bind(&self, node: u32) -> io::Result<()> {
        const MAX_NODES: usize = 1024;
        // Android kills an app that calls `mbind`, and its devices have one node.
        if cfg!(target_os = "android") {
            return if node == 0 { Ok(()) } else { Err(Errno::EINVAL.into()) };
        }
        let mut mask = [0 as c_ulong; MAX_NODES / c_ulong::BITS as usize];
        let word = mask.get_mut((node / c_ulong::BITS) as usize).ok_or(Errno::EINVAL)?;
        *word = 1 << (node % c_ulong::BITS);
        let (start, length, mask) = (self.range().start, self.range().len(), mask.as_ptr());
        // SAFETY: the range is ours, and the kernel reads one bit fewer than it is told.
        let status = unsafe {
            libc::syscall(libc::SYS_mbind, start, length, MPOL_BIND, mask, MAX_NODES + 1, 0)
        };
        match Errno::result(status) {
            // A kernel without NUMA has all its memory on node 0.
            Err(Errno::ENOSYS) if node == 0 => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }
}

pub fn populate(range: Range<usize>) -> io::Result<()> {
    take_pages(range, page_size())
}

fn take_pages(range: Range<usize>, page_size: usize) -> io::Result<()> {
    match advise(range.clone(), MADV_POPULATE_WRITE) {
        // Linux before 5.14, or a filter on system calls.
        Err(error)
            if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS | libc::EPERM)) =>
        {
            range.step_by(page_size).try_for_each(touch)
        }
        result => result,
    }
}

/// The bits that choose a page size, in the flags of `mmap`, `memfd_create` and `shmget` alike.
pub fn size_flag(page_size: usize) -> c_int {
    (page_size.ilog2() << 26) as c_int
}

fn advise(range: Range<usize>, advice: c_int) -> io::Result<()> {
    // SAFETY: no advice given in this file changes what this process's memory holds.
    retry(|| Errno::result(unsafe { libc::madvise(pointer(range.start), range.len(), advice) }))
        .map(drop)
}

pub fn touch(address: usize) -> io::Result<()> {
    let (nobody, word) = (0u32, pointer(address));
    let call = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0), which `libc` lacks on Android.
    let add_zero: c_int = 1 << 28;
    // SAFETY: the addition is atomic and changes nothing, and the kernel checks the address.
    let status =
        unsafe { libc::syscall(libc::SYS_futex, &nobody, call, 0, 0usize, word, add_zero) };
    Ok(Errno::result(status).map(drop)?)
}

/// Turns the aligned parts of a range into transparent huge pages now. It needs Linux 6.1.
pub fn collapse(range: Range<usize>) -> io::Result<()> {
    // A page is busy while another process does the same, or has just touched it.
    Deadline::after(Duration::from_millis(100))
        .retry(|| advise(range.clone(), MADV_COLLAPSE), is_busy)
}

fn membarrier(command: c_int) -> nix::Result<c_long> {
    // SAFETY: the call takes only numbers.
    Errno::result(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) })
}

pub fn can_fence_threads() -> bool {
    // Android before 10 kills an app that makes the call.
    !cfg!(target_os = "android")
        && membarrier(MEMBARRIER_QUERY).is_ok_and(|all| all & c_long::from(MEMBARRIER_PRIVATE) != 0)
}

pub fn fence_threads() -> io::Result<()> {
    // Registering takes milliseconds, so it is left until a fence is refused for want of it.
    let register = |_| membarrier(MEMBARRIER_REGISTER_PRIVATE).and(membarrier(MEMBARRIER_PRIVATE));
    Ok(membarrier(MEMBARRIER_PRIVATE).or_else(register).map(drop)?)
}

pub unsafe fn wipe_at_fork(range: Range<usize>) -> io::Result<()> {
    let page = page_size();
    let pages = range.start.next_multiple_of(page)..range.end / page * page;
    // An emulator may accept advice that it does not follow. Then it accepts nonsense too.
    if advise(pages.clone(), -1).is_ok() {
        return Err(Errno::ENOSYS.into());
    }
    advise(pages, MADV_WIPEONFORK)
}

/// Looks at the page tables. Before Linux 6.7 the answer covers the whole mappings around the range.
pub fn residency(range: Range<usize>) -> io::Result<Residency> {
    let range = range.start / page_size() * page_size()..range.end.next_multiple_of(page_size());
    scan(&range).or_else(|_| read_smaps(&range))
}

fn scan(range: &Range<usize>) -> io::Result<Residency> {
    const PAGEMAP_SCAN: u32 = 0xc060_6610;
    const PRESENT: u64 = 1 << 3;
    const HUGE: u64 = 1 << 6;
    /// The kernel's `pm_scan_arg`.
    #[derive(Default)]
    #[repr(C)]
    struct Request {
        size: u64,
        flags: u64,
        start: u64,
        end: u64,
        walk_end: u64,
        regions: u64,
        region_count: u64,
        max_pages: u64,
        inverted: u64,
        required: u64,
        any_of: u64,
        reported: u64,
    }
    let pagemap = File::open("/proc/thread-self/pagemap")?;
    let has_page = |inverted| {
        let mut region = [0u64; 3];
        let mut request = Request {
            size: size_of::<Request>() as u64,
            start: range.start as u64,
            end: range.end as u64,
            regions: region.as_mut_ptr().expose_provenance() as u64,
            region_count: 1,
            max_pages: 1,
            inverted,
            required: PRESENT | HUGE,
            reported: PRESENT,
            ..Request::default()
        };
        let fd = pagemap.as_raw_fd();
        // SAFETY: the request is laid out as the kernel's, and points to room for one region.
        let call = || Errno::result(unsafe { libc::ioctl(fd, PAGEMAP_SCAN as _, &mut request) });
        retry(call).map(|regions| regions > 0)
    };
    Ok(Residency { small: has_page(HUGE)?, huge: has_page(0)? })
}

fn read_smaps(range: &Range<usize>) -> io::Result<Residency> {
    let (mut inside, mut present, mut huge) = (false, 0, 0);
    for line in BufReader::new(File::open("/proc/thread-self/smaps")?).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_ascii_whitespace();
        let (name, kib) = (words.next().unwrap_or(""), words.next().and_then(|n| n.parse().ok()));
        let hex = |digits| usize::from_str_radix(digits, 16).unwrap_or(usize::MAX);
        match (name.split_once('-'), name) {
            (Some((start, _)), _) if hex(start) >= range.end => break,
            (Some((_, end)), _) => inside = hex(end) > range.start,
            (_, "Rss:") if inside => present += kib.unwrap_or(0u64),
            (_, "AnonHugePages:" | "ShmemPmdMapped:") if inside => huge += kib.unwrap_or(0),
            (_, "Shared_Hugetlb:" | "Private_Hugetlb:") if inside => huge += kib.unwrap_or(0),
            _ => {}
        }
    }
    Ok(Residency { small: present > huge, huge: huge > 0 })
}
