//! Flushing before a fatal error ends the job.
//!
//! Open MPI ends it through a function that the layer can wrap. The others have none, so there the
//! layer puts a handler of its own in the place of `MPI_ERRORS_ARE_FATAL`, and hides that from the
//! program. It does so only once write-behind has promised it.

use std::ffi::c_int;
use std::sync::OnceLock;

use mapmoor_mpi::{Abi, Handle, Library};

use crate::endings::flush_for_abort;

/// What a handler is for.
#[derive(Clone, Copy)]
pub enum Object {
    Comm,
    File,
}

/// One for each kind of object.
static STAND_INS: OnceLock<Option<[Handle; 2]>> = OnceLock::new();

/// Guards the predefined communicators, which later ones take their handler from, and these.
///
/// # Safety
/// They are live.
pub unsafe fn guard(mpi: &Library, comm: Option<Handle>, file: Option<Handle>) {
    if mpi.abi == Abi::OpenMpi || !mpi.has_world() {
        return;
    }
    let (call, object) = (&mpi.call, &mpi.object);
    // SAFETY: as above, and MPI is initialised.
    unsafe {
        let make = || {
            let comm =
                mpi.with_handle(0, |made| (call.Comm_create_errhandler)(on_comm_error as _, made));
            let file =
                mpi.with_handle(0, |made| (call.File_create_errhandler)(on_file_error as _, made));
            Some([comm.ok()?, file.ok()?])
        };
        let &Some([for_comms, for_files]) = STAND_INS.get_or_init(make) else { return };
        let comms = [object.MPI_COMM_WORLD, object.MPI_COMM_SELF].into_iter().chain(comm);
        let comms =
            comms.map(|it| (it, call.Comm_get_errhandler, call.Comm_set_errhandler, for_comms));
        let files =
            file.map(|it| (it, call.File_get_errhandler, call.File_set_errhandler, for_files));
        for (handle, get, set, stand_in) in comms.chain(files) {
            let Ok(handler) = mpi.with_handle(0, |made| get(handle, made)) else { continue };
            if handler == object.MPI_ERRORS_ARE_FATAL {
                set(handle, stand_in);
            } else {
                let _ = mpi.with_handle(handler, |own| (call.Errhandler_free)(own));
            }
        }
    }
}

/// Whether the handlers have been replaced.
pub fn is_on_guard() -> bool {
    stand_in(Object::Comm).is_some()
}

fn stand_in(object: Object) -> Option<Handle> {
    Some((*STAND_INS.get()?)?[object as usize])
}

/// # Safety
/// These are the arguments of `MPI_Comm_set_errhandler`, or of that for files.
pub unsafe fn set(mpi: &Library, object: Object, handle: Handle, handler: Handle) -> Option<c_int> {
    // MPICH 4.0 miscounts a handler that files take from there, so each gets it when it is opened.
    (matches!(object, Object::Comm) || handle != mpi.object.MPI_FILE_NULL).then_some(())?;
    let stand_in =
        stand_in(object).filter(|_| mpi.handle(handler) == mpi.object.MPI_ERRORS_ARE_FATAL)?;
    let set = [mpi.call.Comm_set_errhandler, mpi.call.File_set_errhandler][object as usize];
    // SAFETY: as above.
    Some(unsafe { set(handle, stand_in) })
}

/// # Safety
/// `host` is `MPI_Comm_get_errhandler`, or that for files, and `handler` its argument.
pub unsafe fn get(
    mpi: &Library,
    object: Object,
    handler: *mut Handle,
    host: &dyn Fn() -> c_int,
) -> Option<c_int> {
    let (stand_in, code) = (stand_in(object)?, host());
    // SAFETY: the host has put a reference there.
    unsafe {
        if code == 0 && mpi.read_handle(handler) == stand_in {
            (mpi.call.Errhandler_free)(handler);
            mpi.write_handle(handler, mpi.object.MPI_ERRORS_ARE_FATAL);
        }
    }
    Some(code)
}

unsafe extern "C" fn on_comm_error(comm: *mut Handle, code: *mut c_int) {
    let Some(mpi) = Library::get() else { return };
    flush_for_abort();
    // SAFETY: the host passes the communicator and the code.
    unsafe {
        let (comm, code) = (mpi.read_handle(comm), *code);
        (mpi.call.Comm_set_errhandler)(comm, mpi.object.MPI_ERRORS_ARE_FATAL);
        (mpi.call.Comm_call_errhandler)(comm, code);
        (mpi.call.Abort)(mpi.object.MPI_COMM_WORLD, code);
    }
}

unsafe extern "C" fn on_file_error(_: *mut Handle, code: *mut c_int) {
    let Some(mpi) = Library::get() else { return };
    // SAFETY: a whole word has room for the handle, and the host passes the code.
    let _ = mpi.with_handle(mpi.object.MPI_COMM_WORLD, |world| unsafe {
        on_comm_error(world, code);
        0
    });
}
