//! The end of a job: `MPI_Finalize` and aborts.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use mapmoor::internal::{NoCancel, finish_all};
use mapmoor_mpi::Library;
use mapmoor_mpi_io::Mode;

use crate::files::{self, PROCESS};

/// A little longer than a flush waits for a rank that is stopped.
const LAST_WAIT: Duration = Duration::from_secs(6);

/// Whether any file has had write-behind.
static HAS_HELD: AtomicBool = AtomicBool::new(false);

pub fn note_mode(mode: Mode) {
    HAS_HELD.fetch_or(mode != Mode::Off, Relaxed);
}

/// Has `MPI_Finalize` call the layer after the program's own callbacks, which may still use files.
pub fn prepare(mpi: &Library) {
    unsafe extern "C" fn not_copied(
        _: usize,
        _: c_int,
        _: usize,
        _: usize,
        _: usize,
        flag: *mut c_int,
    ) -> c_int {
        // SAFETY: the host passes a writable flag.
        unsafe { *flag = 0 };
        0
    }
    extern "C" fn deleted(_: usize, _: c_int, _: usize, _: usize) -> c_int {
        last_use_of_mpi();
        0
    }
    let (call, mut key) = (&mpi.call, 0);
    // SAFETY: MPI is initialised, and these are an attribute's callbacks. The first attribute to be
    // set is deleted last.
    unsafe {
        if (call.Comm_create_keyval)(not_copied as _, deleted as _, &mut key, ptr::null_mut()) == 0
        {
            (call.Comm_set_attr)(mpi.object.MPI_COMM_SELF, key, ptr::null_mut());
        }
    }
}

/// The job may be ended once any rank is through, and MPICH cannot finalize with a window open.
fn last_use_of_mpi() {
    // Freeing is collective, so all ranks go in one order.
    let mut open: Vec<_> = files::all().values().cloned().collect();
    open.sort_unstable_by_key(|taken| taken.file.window_id());
    for taken in open {
        let _ = taken.file.flush();
        taken.file.free_window();
    }
    PROCESS.release();
}

/// A communicator that was kept for the next open may be this session's.
pub fn end_session() -> Option<c_int> {
    PROCESS.release();
    None
}

pub fn finalize(mpi: &Library, host: &dyn Fn() -> c_int) -> c_int {
    let _no_cancel = NoCancel::new();
    PROCESS.flush_what_is_ready();
    let code = host();
    PROCESS.flush_what_is_ready();
    let mut lost = Ok(());
    for taken in files::all().values() {
        lost = lost.and(taken.file.report_loss());
        taken.file.remove_lock_file();
    }
    lost.err().filter(|_| code == 0).map_or(code, |failure| mpi.code(failure))
}

/// Flushes in a thread, and not for ever: a signal handler may be aborting in the middle of a call.
pub fn flush_for_abort() {
    if !HAS_HELD.load(Relaxed) {
        return;
    }
    let (_no_cancel, (done, is_done)) = (NoCancel::new(), mpsc::channel::<()>());
    let flush = move || {
        finish_all();
        drop(done);
    };
    match thread::Builder::new().spawn(flush) {
        Ok(_) => drop(is_done.recv_timeout(LAST_WAIT)),
        Err(_) => finish_all(),
    }
}
