//! Asking whether there is memory before taking it, where a shortage would end the process.
#![forbid(unsafe_code)]

use std::hint;

use crate::error::error;
use crate::units::Bytes;
use crate::{Result, settings, sys};

/// Refuses a size that would end in the OOM killer once it is touched.
pub fn check_available(size: u64) -> Result<()> {
    let is_checked = settings::get("MAPMOOR_MEMORY_CHECK", settings::parse_switch)?.unwrap_or(true);
    match is_checked.then(|| sys::memory::shortage(size)).flatten() {
        None => Ok(()),
        Some(free) => Err(error!(NoMemory, "memory and swap have {} free", Bytes(free))
            .with_advice("if the system counts wrongly, as with ZFS, set MAPMOOR_MEMORY_CHECK=0")),
    }
}

/// Whether `size` bytes of addresses are too few to matter to the host. They matter under a tight
/// `ulimit -v`, and under `mlockall`, where whatever is mapped is also read in.
pub fn can_spare_addresses(size: u64) -> bool {
    sys::memory::mapping_limit().is_none_or(|limit| size <= limit / 64)
}

/// Fails if `malloc` is about to.
///
/// Rust ends the process when it cannot allocate a box or a node of a map, and has no way to ask
/// first. So a call that adds some starts here. What this frees is room for those, and for the
/// message of the next call's failure.
pub fn check_heap() -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(32 << 10)?;
    hint::black_box(&room);
    Ok(())
}
