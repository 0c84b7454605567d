//! Opening and closing. An open succeeds in every rank or in none.
//!
//! The host calls `init`, then the file system's open, then `open`. If either open fails, it calls
//! `close`.

use std::ffi::{c_char, c_int};

use mapmoor::settings;

use super::code::{Outcome, call, check};
use super::file::File;
use super::mirror::*;
use super::{FRAMEWORK, PART, bid, calls, spares};

/// Stands in for the file system's table until its open, which is the host's very next call.
static DETOUR: mca_fs_base_module_t = mca_fs_base_module_t {
    fs_module_init: calls::nothing,
    fs_module_finalize: calls::nothing,
    fs_file_open: open_data,
};

pub unsafe extern "C" fn init(fh: Handle) -> c_int {
    let body = |file: File| {
        // SAFETY: the host has just chosen this component, last of the file's. It calls nothing of
        // the detour's but the open.
        unsafe {
            file.attach(bid::take_pointer());
            file.set_fs(&DETOUR);
        }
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
        // SAFETY: this is the table that the host chose.
        unsafe { file.set_fs(fs) };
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
    unsafe { call(fh, |file| confirm_open(file, wants_write_behind(file, info))) }
}

/// The host has just held a barrier, so every rank is done with the pointer.
pub unsafe extern "C" fn close(fh: Handle) -> c_int {
    let body = |file: File| {
        // SAFETY: nothing has borrowed the state in this callback.
        let state = unsafe { file.detach() };
        state.and_then(|state| state.pointer).into_iter().for_each(spares::keep);
        Ok(())
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, body) }
}

/// # Safety
/// `info` is live.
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

/// Fails, in all ranks, if the bid was made with no pointer.
fn confirm_open(file: File, wants_write_behind: bool) -> Outcome {
    file.pointer()?;
    PART.active("Open MPI chose it for a file");
    let note = if wants_write_behind { "; write-behind needs libmapmoor_mpi.so" } else { "" };
    Ok(settings::log(format_args!("{FRAMEWORK}: active on {:?}{note}", file.name()))?)
}
