//! Bidding for a file, opening it and closing it.
//!
//! The host calls `query`; then `unquery`, or else `init`, the file system's open and `open`. If
//! either open fails, it calls `close`. A bid can be withheld, but a failed open fails the program's
//! call. So the pointer is made before the bid, and where that cannot be done the host's own
//! components get the file.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::LazyLock;

use mapmoor::internal::print;
use mapmoor::settings;
use mapmoor_mpi_io::{
    Class, Declined, Failure, File, Mode, Outcome, Prepared, Process, Refusal, Wish,
};

use super::host_file::{HostFile, call};
use super::mirror::*;
use super::{FRAMEWORK, PART};

pub static PROCESS: LazyLock<Process> = LazyLock::new(Process::default);

thread_local! {
    /// From the bid until the host, in the same call of the program's, opens the file or passes it
    /// over. There is none if the open must fail.
    static PREPARED: Cell<Option<Prepared>> = const { Cell::new(None) };
    /// The file system's own table, while `DETOUR` stands in for it.
    static FILE_SYSTEM: Cell<*mut mca_fs_base_module_t> = const { Cell::new(ptr::null_mut()) };
}

/// What `f_sharedfp_data` points to, from the open until the close.
pub struct State {
    pub file: File,
    /// How many of the next seeks may be the host's own, to the end of a file that it appends to.
    /// Each rank has its own idea of where a growing file ends.
    pub own_seeks: Cell<u8>,
}

/// Runs the body of a callback on an open file.
///
/// # Safety
/// As for [`call`].
#[inline]
pub unsafe fn call_on_file(
    fh: Handle,
    body: impl for<'a> FnOnce(&State, &HostFile<'a>) -> Outcome,
) -> c_int {
    // SAFETY: as above. Only `open_data` sets the field, and it stays until `close`.
    unsafe {
        call(fh, |host| {
            let state = (*fh).f_sharedfp_data.cast::<State>().as_ref().ok_or(Class::Other)?;
            state.file.follow(host.view(), host.is_atomic());
            body(state, host)
        })
    }
}

fn take_prepared() -> Option<Prepared> {
    PREPARED.try_with(Cell::take).ok()?
}

/// Succeeds if the component bids. All ranks reach the same answer.
pub fn bid(host: &HostFile<'_>) -> Outcome {
    let path = host.path();
    let decline = |why, remedy: &CStr| {
        PART.passed_over(format_args!("a file is left to Open MPI: {why}"), remedy);
        let _ = settings::log(format_args!("{FRAMEWORK}: {path:?} is left to Open MPI: {why}"));
        Err(Class::Other.into())
    };
    // This needs no messages: another node may not have the component.
    if host.spans_nodes()? {
        return decline("its ranks are on several nodes", c"open a file for each node");
    }
    let access = host.mpi.library.access(host.mode());
    let wish = Wish { path, access, mode: Ok(Mode::Off), may_span_nodes: false, has_threads: true };
    let prepared = match host.with_comm(|comm| PROCESS.prepare(comm, wish)) {
        Ok(prepared) => Some(prepared),
        Err(Refusal::Failed(_)) => None,
        // The host's own components would hang.
        Err(Refusal::Declined(Declined::NoDescriptors)) => {
            print(format_args!(
                "{FRAMEWORK}: {path:?}: a rank has too many open files; raise ulimit -n"
            ));
            None
        }
        Err(Refusal::Declined(Declined::Apart)) => {
            let why = "its ranks are too many, or not all of one user and network namespace";
            return decline(why, c"start fewer, or start them in one");
        }
        Err(Refusal::Declined(_)) => {
            let remedy = c"allow /proc, memfd_create, Unix sockets and OFD locks; MAPMOOR_LOG=1 names the cause";
            return decline("a rank cannot make a pointer in shared memory", remedy);
        }
    };
    // A thread that is ending has no such variable, and then the open fails.
    let _ = PREPARED.try_with(|slot| slot.set(prepared));
    Ok(())
}

/// The host has chosen another component.
pub fn withdraw() {
    take_prepared().into_iter().for_each(Prepared::abandon);
}

pub extern "C" fn nothing(_: Handle) -> c_int {
    MPI_SUCCESS
}

/// Stands in for the file system's table until its open, which is the host's very next call.
static DETOUR: mca_fs_base_module_t = mca_fs_base_module_t {
    fs_module_init: nothing,
    fs_module_finalize: nothing,
    fs_file_open: open_data,
};

pub unsafe extern "C" fn init(fh: Handle) -> c_int {
    // SAFETY: the host passes its file, and has chosen this component last of the file's. It calls
    // nothing of the detour's but the open.
    FILE_SYSTEM.set(unsafe { (&raw mut (*fh).f_fs).replace((&raw const DETOUR).cast_mut()) });
    MPI_SUCCESS
}

/// The host's own open, and then a vote. Without it, a rank that alone cannot open the file would
/// leave the others waiting.
unsafe extern "C" fn open_data(
    comm: Comm,
    name: *const c_char,
    mode: c_int,
    info: Info,
    fh: Handle,
) -> c_int {
    // SAFETY: the host passes its file, and this is the very call that it meant to make. It calls
    // `close` before it closes its descriptor.
    unsafe {
        (*fh).f_fs = FILE_SYSTEM.get();
        call(fh, |host| {
            let opened = match ((*(*fh).f_fs).fs_file_open)(comm, name, mode, info, fh) {
                MPI_SUCCESS => Ok(()),
                // The host's internal codes are negative.
                ..0 => Err(Class::Io.into()),
                code => Err(Failure::Host(code)),
            };
            let prepared = take_prepared().ok_or(opened.err().unwrap_or(Class::Other.into()))?;
            let file = prepared.finish(opened, opened.ok().and_then(|()| host.disk()), None)?;
            let appends = host.mode() & host.mpi.library.constant.MPI_MODE_APPEND != 0;
            let state = State { file, own_seeks: Cell::new(if appends { 2 } else { 0 }) };
            (*fh).f_sharedfp_data = Box::into_raw(Box::new(state)).cast();
            Ok(())
        })
    }
}

pub unsafe extern "C" fn open(
    _: Comm,
    _: *const c_char,
    _: c_int,
    info: Info,
    fh: Handle,
) -> c_int {
    let announce = |host: &HostFile<'_>| {
        let (key, mut hint, mut is_set) = (c"mapmoor_write_behind", false, 0);
        // SAFETY: the host passes the hints that the file was opened with.
        unsafe {
            (host.mpi.internal.opal_info_get_bool)(info, key.as_ptr(), &mut hint, &mut is_set)
        };
        let is_asked =
            || hint || is_set == 0 && Mode::from_settings().is_ok_and(|mode| mode != Mode::Off);
        PART.active("Open MPI chose it for a file");
        if settings::logging()? {
            let note = if is_asked() { "; write-behind needs libmapmoor_mpi.so" } else { "" };
            print(format_args!("{FRAMEWORK}: active on {:?}{note}", host.path()));
        }
        Ok(())
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, announce) }
}

/// The host has just held a barrier, so every rank is done with the pointer.
pub unsafe extern "C" fn close(fh: Handle) -> c_int {
    // SAFETY: the host passes its file. The field is NULL, or the box that `open_data` made.
    unsafe {
        call(fh, |_| {
            withdraw();
            let state = (&raw mut (*fh).f_sharedfp_data).replace(ptr::null_mut()).cast::<State>();
            if state.is_null() { Ok(()) } else { Box::from_raw(state).file.close() }
        })
    }
}
