//! The files that the layer has taken.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use mapmoor_mpi::{Handle, Library};
use mapmoor_mpi_io::{Failure, File, Outcome, Process};

use crate::host_file::HostFile;

pub static PROCESS: LazyLock<Process> = LazyLock::new(Process::default);

/// The displacement, etype, filetype and hints of a native view of predefined types.
pub type PlainView = (i64, [Handle; 3]);

pub struct Taken {
    pub file: File,
    /// As the program gave it.
    pub mode: c_int,
    pub view: Mutex<Option<PlainView>>,
}

static FILES: Mutex<BTreeMap<Handle, Arc<Taken>>> = Mutex::new(BTreeMap::new());
/// Counts additions and removals, since the host uses a closed file's handle again.
static CHANGES: AtomicU64 = AtomicU64::new(1);

/// A lock, or even counting a reference, would be a good part of the cost of a small record.
struct ThisThread {
    /// The last handle that was looked up, what was found, and `CHANGES` at that time.
    last: Cell<(Handle, *const Taken, u64)>,
    /// The file of the call that is under way.
    in_use: Cell<*const Taken>,
}

thread_local! {
    static THIS: ThisThread = const {
        ThisThread { last: Cell::new((0, ptr::null(), 0)), in_use: Cell::new(ptr::null()) }
    };
}

pub fn all() -> MutexGuard<'static, BTreeMap<Handle, Arc<Taken>>> {
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn add(handle: Handle, taken: Taken) {
    let mut files = all();
    CHANGES.fetch_add(1, Relaxed);
    files.insert(handle, Arc::new(taken));
}

/// # Safety
/// No other thread is in a call on the file.
pub unsafe fn remove(handle: Handle) -> Option<Arc<Taken>> {
    let mut files = all();
    let taken = files.remove(&handle)?;
    CHANGES.fetch_add(1, Relaxed);
    // An error handler is closing it, and will return into a call that still uses it.
    if THIS.with(|this| this.in_use.get()) == Arc::as_ptr(&taken) {
        std::mem::forget(Arc::clone(&taken));
    }
    Some(taken)
}

/// Runs `call` on a file, if the layer has taken it.
///
/// # Safety
/// No other thread closes the file meanwhile, as MPI requires.
#[inline(always)]
pub unsafe fn with<'a, T>(
    mpi: &'static Library,
    handle: Handle,
    call: impl FnOnce(&Taken, &HostFile<'a>) -> T,
) -> Option<T> {
    // SAFETY: it has no destructor, so it lasts as long as this thread.
    let this = unsafe { &*THIS.with(ptr::from_ref) };
    let (last, mut taken, changes) = this.last.get();
    if (last, changes) != (handle, CHANGES.load(Relaxed)) {
        taken = look_up(this, handle);
    }
    // SAFETY: nothing has been removed since it was found. `remove` does not free it while it is in
    // use here, and the host's file is open.
    let (taken, host) = unsafe { (taken.as_ref()?, HostFile::new(mpi, handle)) };
    let outer = this.in_use.replace(taken);
    let result = call(taken, &host);
    this.in_use.set(outer);
    Some(result)
}

#[cold]
fn look_up(this: &ThisThread, handle: Handle) -> *const Taken {
    let files = all();
    let taken = files.get(&handle).map_or(ptr::null(), Arc::as_ptr);
    this.last.set((handle, taken, CHANGES.load(Relaxed)));
    taken
}

/// Gives the code of an outcome, after the file's error handler has heard of any failure.
///
/// # Safety
/// The file is open.
#[inline]
pub unsafe fn raise(mpi: &Library, handle: Handle, outcome: Outcome) -> c_int {
    let Err(failure) = outcome else { return 0 };
    if let Failure::Own(_) = failure {
        // The handler may end the job.
        PROCESS.flush_what_is_ready();
        // SAFETY: as above.
        unsafe { (mpi.call.File_call_errhandler)(handle, mpi.code(failure)) };
    }
    mpi.code(failure)
}
