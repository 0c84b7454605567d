//! macOS offers programs no huge pages.

use crate::sys::huge_types::{CgroupLimit, Mount, Pool, Transparent};

/// Whether shared memory can have huge pages.
pub const CAN_BE_SHARED: bool = false;
/// What to add when there is no pool.
pub const NO_POOL_ADVICE: &str = "; macOS has no huge pages";

/// macOS has none.
pub fn pools() -> Vec<Pool> {
    Vec::new()
}

/// macOS has none.
pub fn mounts() -> Vec<Mount> {
    Vec::new()
}

/// macOS has none.
pub fn cgroup_limit(_page_size: u64) -> Option<CgroupLimit> {
    None
}

/// macOS has none.
pub fn transparent() -> Option<Transparent> {
    None
}
