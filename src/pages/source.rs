//! Maps private memory from the best source that has some: a mount, the pool, transparent huge
//! pages, or small pages.
#![forbid(unsafe_code)]

use super::system::{self, shortage};
use super::{Backing, DEFAULT_PAGE_SIZE};
use crate::error::{Context, ensure, error};
use crate::log::{self, log};
use crate::sys::huge::{self, Pages};
use crate::sys::process;
use crate::units::Bytes;
use crate::{Result, memory};

/// Which pages are wanted.
#[derive(Clone, Copy, PartialEq)]
pub struct Policy {
    pub page_size: usize,
    /// Pages of no other size will do.
    pub strict: bool,
    /// They are left untouched.
    pub lazy: bool,
    pub numa_node: Option<u32>,
}

impl Policy {
    pub const DEFAULT: Self =
        Self { page_size: DEFAULT_PAGE_SIZE, strict: false, lazy: false, numa_node: None };

    /// A number other than 0 that no other policy has.
    #[inline]
    pub fn key(&self) -> u64 {
        let node = self.numa_node.map_or(0, |node| u64::from(node) + 1);
        let flags = 4 | u64::from(self.strict) << 1 | u64::from(self.lazy);
        node << 16 | u64::from(self.page_size.trailing_zeros()) << 8 | flags
    }
}

/// Maps at least `needed` bytes, or `ample` if that is more and gets pages that are as good.
///
/// `make_room` gives cached pages back to the pool, and tells whether there were any.
pub fn obtain(
    policy: &Policy,
    needed: usize,
    ample: usize,
    alignment: usize,
    make_room: impl FnOnce() -> bool,
) -> Result<Pages> {
    check(policy)?;
    let Policy { page_size, .. } = *policy;
    let least = needed.next_multiple_of(page_size);
    let most = least.max(ample / page_size * page_size);
    if !policy.lazy {
        let mut pages = reserved(policy, most, alignment)?;
        if pages.is_none() && (make_room() || least < most) {
            pages = reserved(policy, least, alignment)?;
        }
        if let Some(pages) = pages {
            return Ok(pages);
        }
    }
    ordinary(policy, needed.max(ample), needed, alignment)
        .context(|| format!("cannot allocate {} of huge pages", Bytes(needed as u64)))
}

fn check(policy: &Policy) -> Result<()> {
    let size = policy.page_size as u64;
    log::check_setting()?;
    ensure!(
        !(policy.strict && policy.lazy),
        InvalidArgument,
        "strict and lazy exclude each other: what a page will be is not known until it is touched"
    );
    let exists = policy.page_size == DEFAULT_PAGE_SIZE
        || system::transparent_size() == Some(size)
        || system::pools().iter().any(|pool| pool.page_size == size);
    if exists { Ok(()) } else { Err(system::no_such_size(size, &system::sizes())) }
}

fn reserved(policy: &Policy, length: usize, alignment: usize) -> Result<Option<Pages>> {
    let (page_size, mounts) = (policy.page_size, system::mounts());
    let usable = mounts.iter().filter(|it| it.writable && it.page_size == page_size as u64);
    for mount in usable.map(|mount| Some(mount.path.as_path())).chain([None]) {
        let Ok(mut pages) = Pages::reserved(length, alignment, page_size, mount) else { continue };
        bind(&pages, policy)?;
        // A cgroup's limit or an empty node shows only now; later it would be a signal.
        if pages.populate(page_size).is_ok() {
            log!(
                "hugepage: took {} in reserved pages of {}, from {:?}",
                Bytes(length as u64),
                Bytes(page_size as u64),
                mount.unwrap_or("the pool".as_ref())
            );
            return Ok(Some(pages));
        }
    }
    Ok(None)
}

fn ordinary(policy: &Policy, length: usize, needed: usize, alignment: usize) -> Result<Pages> {
    let page_size = policy.page_size as u64;
    let transparent = system::transparent_size().map(|size| size as usize);
    let lack = || shortage(needed as u64, page_size);
    ensure!(!policy.strict || transparent == Some(policy.page_size), NoSpace, "{}", lack());

    // With 64 KiB small pages a transparent one has 512 MiB: too much to round every block up to.
    let transparent = transparent.filter(|&size| size <= length.max(policy.page_size));
    let length = length.next_multiple_of(transparent.unwrap_or(DEFAULT_PAGE_SIZE));
    let alignment = alignment.max(transparent.unwrap_or(DEFAULT_PAGE_SIZE));
    if !policy.lazy {
        memory::check_available(length as u64)?;
    }
    let mut pages = Pages::ordinary(length, alignment)?;
    bind(&pages, policy)?;
    let shown = Bytes(length as u64);
    if policy.lazy {
        log!("hugepage: mapped {shown}, to be filled when touched");
        return Ok(pages);
    }
    pages.populate(process::page_size())?;
    if transparent.is_some() && Backing::of(pages.range()) != Backing::Transparent {
        // Tries harder than a fault does. What came of it is checked below.
        let _ = huge::collapse(pages.range());
    }
    if policy.strict || log::is_on() {
        let got = Backing::of(pages.range());
        ensure!(
            !policy.strict || got == Backing::Transparent,
            NoSpace,
            "the kernel gave {got}, and {}",
            lack()
        );
        log!("hugepage: fell back on {got} for {shown}: {}", lack());
    }
    Ok(pages)
}

fn bind(pages: &Pages, policy: &Policy) -> Result<()> {
    let Some(node) = policy.numa_node else { return Ok(()) };
    pages.bind(node).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidInput => error!(
            NotFound,
            "this process cannot use memory on NUMA node {node}; `numactl --show` lists those it can"
        ),
        _ => error!(Unsupported, "cannot bind memory to NUMA node {node}: {cause}"),
    })
}
