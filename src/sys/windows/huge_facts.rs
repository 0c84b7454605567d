//! What Windows says about large pages. It makes them on demand, for users with a privilege.

use windows_sys::Win32::System::Memory::GetLargePageMinimum;

use super::{memory, user};
use crate::sys::huge_types::{CgroupLimit, Mount, Pool, Transparent};

/// Whether shared memory can have huge pages.
pub const CAN_BE_SHARED: bool = false;
/// What to add when there is no pool.
pub const NO_POOL_ADVICE: &str =
    "; large pages need the privilege \"Lock pages in memory\" (SeLockMemoryPrivilege)";

/// Free memory, as a pool of large pages, if this user may have them.
pub fn pools() -> Vec<Pool> {
    // SAFETY: the call has no preconditions.
    let page_size = unsafe { GetLargePageMinimum() } as u64;
    let status = memory::status().ok().filter(|_| page_size != 0 && user::can_lock_pages());
    let pool = |status: windows_sys::Win32::System::SystemInformation::MEMORYSTATUSEX| Pool {
        page_size,
        total: status.ullTotalPhys / page_size,
        free: status.ullAvailPhys / page_size,
        on_demand: 0,
    };
    status.map(pool).into_iter().collect()
}

/// Windows has none.
pub fn mounts() -> Vec<Mount> {
    Vec::new()
}

/// Windows has none.
pub fn cgroup_limit(_page_size: u64) -> Option<CgroupLimit> {
    None
}

/// Windows has none.
pub fn transparent() -> Option<Transparent> {
    None
}
