//! `mapmoor_shm_*`.

use std::ffi::{c_char, c_void};

use super::args::{self, handle, out};
use super::status::{guard, mapmoor_status};
use crate::Result;
use crate::error::ensure;
use crate::shm::{self, Backend, Meeting, Options, Shm};

/// A rank's hold on a segment that a group shares.
pub struct mapmoor_shm(Shm);

/// The most ranks in a group.
pub const MAPMOOR_MAX_RANKS: u32 = 4096;
const _: () = assert!(MAPMOOR_MAX_RANKS == shm::MAX_RANKS);
/// The room that `mapmoor_shm_unique_name` needs.
pub const MAPMOOR_UNIQUE_NAME_SIZE: u32 = 32;

/// Memory with no name in the system: it cannot outlive its ranks, and admits only their user.
pub const MAPMOOR_SHM_ANONYMOUS: u32 = 0;
/// The POSIX segment (on Windows, the section) with the group's name.
pub const MAPMOOR_SHM_POSIX: u32 = 1;
/// The System V segment with the key in the options.
pub const MAPMOOR_SHM_SYSTEM_V: u32 = 2;
/// Memory that is not shared. No rank waits for another.
pub const MAPMOOR_SHM_PRIVATE: u32 = 3;

/// Each rank waits for all. The last to release removes the name.
pub const MAPMOOR_SHM_MEET_ALL: u32 = 0;
/// Each rank waits for all, through MPICH2's table: 12 bytes a rank, after the caller's bytes.
/// Original MPICH2 ranks may take part, and the caller removes the name.
pub const MAPMOOR_SHM_MEET_MPICH2_TABLE: u32 = 1;
/// No rank waits, and what one writes is kept for those that come after it has left. Original
/// MPICH2 ranks may take part, and the caller removes the name.
pub const MAPMOOR_SHM_MEET_MPICH2_PLAIN: u32 = 2;

/// Options for `mapmoor_shm_get`. A field that is 0 takes its default.
#[repr(C)]
pub struct mapmoor_shm_options {
    /// `sizeof(mapmoor_shm_options)`.
    pub struct_size: u32,
    /// `MAPMOOR_SHM_ANONYMOUS`, `_POSIX`, `_SYSTEM_V` or `_PRIVATE`.
    pub backend: u32,
    /// A `MAPMOOR_SHM_MEET_*` value. The MPICH2 ones need a POSIX or System V segment.
    pub meeting: u32,
    /// The System V key. By default it is made from the name.
    pub key: i32,
    /// The permissions of a POSIX or System V segment. By default 0600: no other user.
    pub mode: u32,
    /// How long to wait for ranks to arrive, or `MAPMOOR_FOREVER`. By default `MAPMOOR_TIMEOUT`, or
    /// a minute.
    pub timeout_ms: u32,
    /// `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`. By default `MAPMOOR_HUGE_PAGES`, or off.
    /// Never `MAPMOOR_ON` or `MAPMOOR_OFF`: here each means its opposite.
    pub huge_pages: u32,
}

impl mapmoor_shm_options {
    fn read(self) -> Result<Options> {
        Ok(Options {
            backend: match self.backend {
                MAPMOOR_SHM_ANONYMOUS => Backend::Anonymous,
                MAPMOOR_SHM_POSIX => Backend::Posix,
                MAPMOOR_SHM_SYSTEM_V => Backend::SystemV,
                MAPMOOR_SHM_PRIVATE => Backend::Private,
                other => return Err(args::unknown("options.backend", other)),
            },
            meeting: match self.meeting {
                MAPMOOR_SHM_MEET_ALL => Meeting::All,
                MAPMOOR_SHM_MEET_MPICH2_TABLE => Meeting::Mpich2Table,
                MAPMOOR_SHM_MEET_MPICH2_PLAIN => Meeting::Mpich2Plain,
                other => return Err(args::unknown("options.meeting", other)),
            },
            key: args::nonzero(self.key),
            mode: args::nonzero(self.mode),
            timeout: args::timeout(self.timeout_ms),
            huge_pages: super::hugepage::huge_pages(self.huge_pages)?,
        })
    }
}

/// Writes into `name`, which has room for `size` bytes, a group name that nothing else has. One
/// rank calls this and tells the others. `MAPMOOR_UNIQUE_NAME_SIZE` bytes are enough. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_unique_name(name: *mut c_char, size: u64) -> mapmoor_status {
    guard(|| {
        let needed = u64::from(MAPMOOR_UNIQUE_NAME_SIZE);
        ensure!(
            size >= needed,
            InvalidArgument,
            "name has room for {size} bytes, and needs {needed}"
        );
        // SAFETY: the caller passes a buffer of at least that size, or NULL.
        let mut name = unsafe { args::out_buffer(name.cast(), needed, "name")? };
        name.fill_from((shm::unique_name()? + "\0").as_bytes());
        Ok(())
    })
}

/// Gives a number that is equal in processes that can meet through the default back end or share a
/// file pointer: those of one user, on one machine, in one network namespace. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_scope(scope: *mut u64) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a writable pointer, or NULL.
        unsafe { out(scope, "scope")? }.write(shm::scope()?);
        Ok(())
    })
}

/// Gets `size` bytes of zeros that are shared with the other ranks that give this name. Every rank
/// makes the same call, in any order, and it returns when all have. The caller owns `*shm` until
/// `mapmoor_shm_release`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_get(
    name: *const c_char,
    rank: u32,
    ranks: u32,
    size: u64,
    options: *const mapmoor_shm_options,
    shm: *mut *mut mapmoor_shm,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(shm, "shm", || {
            let (name, options) = (args::text(name, "name")?, args::options(options)?.read()?);
            Shm::get(name, rank, ranks, size, &options).map(mapmoor_shm)
        })
    })
}

/// Gives the segment's address, which is aligned to a page and lasts until the release.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_address(
    shm: *const mapmoor_shm,
    address: *mut *mut c_void,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (shm, address) = unsafe { (handle(shm, "shm")?, out(address, "address")?) };
        address.write(shm.0.address().as_ptr().cast());
        Ok(())
    })
}

/// Gives the size that was asked for. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_size(
    shm: *const mapmoor_shm,
    size: *mut u64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (shm, size) = unsafe { (handle(shm, "shm")?, out(size, "size")?) };
        size.write(shm.0.size());
        Ok(())
    })
}

/// Gives the descriptor of a POSIX segment (on Windows, the section's handle), which the release
/// closes, or the id of a System V one. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_system_id(
    shm: *const mapmoor_shm,
    id: *mut i64,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (shm, id) = unsafe { (handle(shm, "shm")?, out(id, "id")?) };
        id.write(shm.0.system_id()?);
        Ok(())
    })
}

/// Waits until every rank has called this; what each wrote before is then seen by all. If a rank
/// dies or releases instead, this and every later barrier fail, and name it. One thread of a rank
/// at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_barrier(shm: *mut mapmoor_shm) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    guard(|| unsafe { handle(shm, "shm")? }.0.barrier())
}

/// Gives the process id of a rank, if it is in this process's PID namespace. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_peer_pid(
    shm: *const mapmoor_shm,
    rank: u32,
    pid: *mut u32,
) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (shm, pid) = unsafe { (handle(shm, "shm")?, out(pid, "pid")?) };
        pid.write(shm.0.peer_pid(rank)?);
        Ok(())
    })
}

/// Copies the `size` bytes at `address` in the process that is `rank` to `data`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_peer_read(
    shm: *const mapmoor_shm,
    rank: u32,
    address: u64,
    size: u64,
    data: *mut c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a buffer of that size, or NULL.
    guard(|| unsafe {
        handle(shm, "shm")?.0.peer_read_into(rank, address, args::out_buffer(data, size, "data")?)
    })
}

/// Copies `size` bytes from `data` to `address` in the process that is `rank`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_peer_write(
    shm: *const mapmoor_shm,
    rank: u32,
    address: u64,
    data: *const c_void,
    size: u64,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and a buffer of that size, or NULL, and answers for
    // the address.
    guard(|| unsafe {
        handle(shm, "shm")?.0.peer_write(rank, address, args::bytes(data, size, "data")?)
    })
}

/// Unmaps the segment and frees the handle, without waiting for other ranks. NULL does nothing. No
/// other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_shm_release(shm: *mut mapmoor_shm) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(shm) }
}
