//! Opening and closing. An open succeeds in every rank or in none.
//!
//! The host calls `init`, then the file system's open, then `open`. If either open fails, it calls
//! `close`.

use std::ffi::{c_char, c_int};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use mapmoor::sharedfp::{Options, Progress, SharedFile};
use mapmoor::{ErrorKind, Result, settings, shm};

use super::code::{Code, Outcome, call, check};
use super::file::File;
use super::mirror::*;
use super::ranks::Ranks;
use super::spares::{self, Named};
use super::{FRAMEWORK, calls};

/// Stands in for the file system's table until its open, which is the host's very next call.
static DETOUR: mca_fs_base_module_t = mca_fs_base_module_t {
    fs_module_init: calls::nothing,
    fs_module_finalize: calls::nothing,
    fs_file_open: open_data,
};

pub unsafe extern "C" fn init(fh: Handle) -> c_int {
    let body = |file: File| {
        file.attach();
        file.set_fs(&DETOUR);
        Ok(())
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, body) }
}

/// The host's own open, and then a vote. Without it, a rank that alone cannot open the file would
/// never get to `open`, where the others wait for it.
unsafe extern "C" fn open_data(
    comm: Comm,
    name: *const c_char,
    mode: c_int,
    info: Info,
    fh: Handle,
) -> c_int {
    let body = |file: File| {
        let fs = file.state()?.fs;
        file.set_fs(fs);
        // SAFETY: this is the very call that the host meant to make.
        let own = unsafe { ((*fs).fs_file_open)(comm, name, mode, info, fh) };
        // The host's internal codes are negative.
        let [worst] = file.ranks().max([if own < 0 { MPI_ERR_IO } else { own }.into()])?;
        check(own).and(check(worst as c_int))
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, body) }
}

pub unsafe extern "C" fn open(
    _: Comm,
    _: *const c_char,
    _: c_int,
    info: Info,
    fh: Handle,
) -> c_int {
    // SAFETY: the host passes its file, and the hints that it was opened with.
    unsafe { call(fh, |file| open_pointer(file, wants_write_behind(file, info))) }
}

/// The host has just held a barrier, so every rank is done with the pointer.
pub unsafe extern "C" fn close(fh: Handle) -> c_int {
    let body = |file: File| {
        if let Some(named) = file.detach().and_then(|state| state.pointer.into_inner()) {
            spares::keep(named);
        }
        Ok(())
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, body) }
}

unsafe fn wants_write_behind(file: File, info: Info) -> bool {
    let (key, mut hint, mut is_set) = (c"mapmoor_write_behind", false, 0);
    // SAFETY: the caller passes live hints.
    unsafe { (file.mpi.opal_info_get_bool)(info, key.as_ptr(), &mut hint, &mut is_set) };
    let setting = || std::env::var("MAPMOOR_WRITE_BEHIND").ok();
    match is_set {
        0 => setting().is_some_and(|text| settings::parse_switch(&text).unwrap_or(false)),
        _ => hint,
    }
}

fn open_pointer(file: File, wants_write_behind: bool) -> Outcome {
    let note = if wants_write_behind { "; write-behind needs libmapmoor_mpi.so" } else { "" };
    let logged = settings::log(format_args!("{FRAMEWORK}: active on {:?}{note}", file.name()));
    let spare = spares::draw(file.ranks(), logged.is_ok())?;
    let named = spare.map_or_else(|| make_pointer(file, logged), Ok)?;
    file.state()?.pointer.set(named).or(Err(Code(MPI_ERR_OTHER)))
}

/// A rank that is not `ready` still takes part, so that the others fail too.
fn make_pointer(file: File, ready: Result<()>) -> Outcome<Named> {
    let ranks = file.ranks();
    let own_name = if ranks.own == 0 { shm::unique_name() } else { Ok(String::new()) };
    let mut name = [0; 64];
    let _ = name.as_mut_slice().write(own_name.as_deref().unwrap_or("").as_bytes());
    let name = ranks.broadcast(name)?;
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();

    let pointer = ready.and(own_name).and_then(|_| meet(ranks, name));
    let fault = pointer.as_ref().err().filter(|error| error.kind() != ErrorKind::Cancelled);
    if let Some(error) = fault {
        // As the host's components do: a code cannot say what went wrong, and the log may be off.
        let line = format!("mapmoor: {FRAMEWORK}: {:?}: {error}\n", file.name());
        let _ = io::stderr().write_all(line.as_bytes());
    }
    let id = (BuildHasherDefault::<DefaultHasher>::new().hash_one(name) >> 1) as i64;
    match (ranks.settle_alarms(fault.is_some())?, pointer) {
        (false, Ok(pointer)) => Ok(Named { pointer, id, seat: (ranks.own, ranks.count) }),
        _ => Err(Code(MPI_ERR_OTHER)),
    }
}

/// Waits without limit, unless a rank raises an alarm because it cannot come.
fn meet(ranks: Ranks, name: &[u8]) -> Result<SharedFile> {
    let has_met = Arc::new(AtomicBool::new(false));
    let progress = Progress::new({
        let has_met = Arc::clone(&has_met);
        move || {
            if has_met.load(Relaxed) {
                ranks.progress();
            } else if ranks.hear_alarm() {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        }
    });
    let mut options = Options::default();
    (options.timeout, options.progress) = (Some(Duration::MAX), Some(progress));
    let pointer = SharedFile::open_pointer(name, ranks.own, ranks.count, &options);
    has_met.store(true, Relaxed);
    pointer
}
