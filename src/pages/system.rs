//! What this machine offers: pools, mounts, limits and transparent huge pages.
//!
//! Each call looks afresh. What cannot be read counts as absent.
#![forbid(unsafe_code)]

use std::collections::BTreeSet;

use crate::Error;
use crate::error::error;
use crate::sys::huge_facts::NO_POOL_ADVICE;
pub use crate::sys::huge_facts::{cgroup_limit, mounts, pools, transparent};
pub use crate::sys::huge_types::{CgroupLimit, Mount, Pool, Transparent};
use crate::units::Bytes;

/// The size of the transparent huge pages that private memory can have.
pub(crate) fn transparent_size() -> Option<u64> {
    transparent().filter(|it| it.private != "never" && !it.disabled_here).map(|it| it.page_size)
}

/// The huge page sizes that have a source, smallest first: a mount that this user can write, a pool
/// that is not empty, or transparent huge pages.
pub fn sizes() -> Vec<u64> {
    let mounted = mounts().into_iter().filter(|it| it.writable).map(|it| it.page_size);
    let pooled = pools().into_iter().filter(|it| it.total + it.on_demand > 0);
    let all = mounted.chain(pooled.map(|it| it.page_size)).chain(transparent_size());
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn no_such_size(size: u64, sizes: &[u64]) -> Error {
    let sizes: Vec<_> = sizes.iter().map(|&size| Bytes(size).to_string()).collect();
    let offer = if sizes.is_empty() { "none".into() } else { sizes.join(", ") };
    error!(NotFound, "there are no huge pages of {}; sizes available: {offer}", Bytes(size))
}

/// Says why `bytes` could not be had in reserved pages, and how to mend that.
pub(crate) fn shortage(bytes: u64, page_size: u64) -> String {
    let (needed, size) = (bytes.div_ceil(page_size), Bytes(page_size));
    let Some(pool) = pools().into_iter().find(|pool| pool.page_size == page_size) else {
        return format!("this system has no pool of {size} pages{NO_POOL_ADVICE}");
    };
    let count = format!("reserved pages of {size}: {needed} needed, {} free", pool.free);
    match cgroup_limit(page_size) {
        Some(CgroupLimit { path, limit, used })
            if needed * page_size > limit.saturating_sub(used) =>
        {
            format!(
                "{count}, but the cgroup allows {} and uses {}; raise {path:?}",
                Bytes(limit),
                Bytes(used)
            )
        }
        _ if pool.free >= needed => {
            format!("{count}, but not for this user, NUMA node or kind of memory")
        }
        _ => format!("{count}; reserve more with `{}`", pool.command_to_add(needed - pool.free)),
    }
}
