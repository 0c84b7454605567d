//! Flushing before a fatal error ends the job.
//!
//! Open MPI ends it through a function that the layer can wrap. The others have none, so there the
//! layer puts handlers of its own in the place of the fatal ones, and hides that from the program.
//! It does so only once write-behind has promised it.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mapmoor_mpi::{Abi, Handle, Library};

use crate::endings::flush_for_abort;

/// What a handler is for.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Object {
    Comm,
    File,
}

struct StandIn {
    object: Object,
    fatal: Handle,
    own: Handle,
}

/// The last is for the [`fallback`], until the program gives `MPI_COMM_WORLD` a handler.
static STAND_INS: OnceLock<Vec<StandIn>> = OnceLock::new();

/// Whether `MPI_COMM_SELF` is the fallback, with a handler of the layer's choice. It must then follow
/// `MPI_COMM_WORLD`, whose handler it hides.
static SELF_FOLLOWS: AtomicBool = AtomicBool::new(false);

/// The communicator whose handler serves those that have none. A stand-in on `MPI_COMM_WORLD` is
/// inherited, which does no harm in older MPICH. In later ones a call succeeds if a handler returns.
fn fallback(mpi: &Library) -> Handle {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it may be called at any time.
    unsafe { (mpi.call.Get_version)(&mut major, &mut minor) };
    let is_later = (major, minor) >= (4, 1) && !mpi.is_intel;
    if is_later { mpi.object.MPI_COMM_SELF } else { mpi.object.MPI_COMM_WORLD }
}

fn stand_ins() -> &'static [StandIn] {
    STAND_INS.get().map_or(&[], Vec::as_slice)
}

fn make_stand_ins(mpi: &Library) -> Option<Vec<StandIn>> {
    let (fatal, abort) = (mpi.object.MPI_ERRORS_ARE_FATAL, mpi.abi.errors_abort()?);
    let make = |(object, fatal, function): (_, _, unsafe extern "C" fn(_, _))| {
        let create =
            [mpi.call.Comm_create_errhandler, mpi.call.File_create_errhandler][object as usize];
        // SAFETY: MPI is initialised, and the function is a handler.
        let own = mpi.with_handle(0, |made| unsafe { create(function as _, made) }).ok()?;
        Some(StandIn { object, fatal, own })
    };
    let all = [
        (Object::File, fatal, on_file_error as _),
        (Object::File, abort, on_file_error as _),
        (Object::Comm, fatal, on_comm_error as _),
        (Object::Comm, abort, on_comm_error as _),
        (Object::Comm, fatal, on_error_by_default as _),
    ];
    all.into_iter().map(make).collect()
}

/// The handler that an object has now. The handle only serves to tell which it is.
unsafe fn handler_of(mpi: &Library, object: Object, handle: Handle) -> Option<Handle> {
    let get = [mpi.call.Comm_get_errhandler, mpi.call.File_get_errhandler][object as usize];
    // SAFETY: the caller passes a live object, which keeps its own reference.
    unsafe {
        let handler = mpi.with_handle(0, |made| get(handle, made)).ok()?;
        let _ = mpi.with_handle(handler, |own| (mpi.call.Errhandler_free)(own));
        Some(handler)
    }
}

/// Guards a file, and the communicators that have no handler.
///
/// # Safety
/// The file is open.
pub unsafe fn guard(mpi: &Library, file: Option<Handle>) {
    if mpi.abi == Abi::OpenMpi || !mpi.has_world() {
        return;
    }
    let (world, fallback) = (mpi.object.MPI_COMM_WORLD, fallback(mpi));
    let Some(default) = STAND_INS.get_or_init(|| make_stand_ins(mpi).unwrap_or_default()).last()
    else {
        return;
    };
    // SAFETY: as above, and MPI is initialised.
    unsafe {
        if [world, fallback].map(|it| handler_of(mpi, Object::Comm, it)) == [Some(default.fatal); 2]
        {
            (mpi.call.Comm_set_errhandler)(fallback, default.own);
            SELF_FOLLOWS.store(fallback != world, Relaxed);
        }
        file.and_then(|file| set(mpi, Object::File, file, handler_of(mpi, Object::File, file)?));
    }
}

/// Whether the handlers have been replaced.
pub fn is_on_guard() -> bool {
    !stand_ins().is_empty()
}

/// # Safety
/// These are the arguments of `MPI_Comm_set_errhandler`, or of that for files.
pub unsafe fn set(mpi: &Library, object: Object, handle: Handle, handler: Handle) -> Option<c_int> {
    // MPICH 4.0 miscounts a handler that files take from there, so each gets it when it is opened.
    (object == Object::Comm || handle != mpi.object.MPI_FILE_NULL).then_some(())?;
    let stand_in =
        stand_ins().iter().find(|it| (it.object, it.fatal) == (object, mpi.handle(handler)));
    let (handler, own) = (stand_in.map_or(handler, |it| it.own), mpi.object.MPI_COMM_SELF);
    let set = [mpi.call.Comm_set_errhandler, mpi.call.File_set_errhandler][object as usize];
    // SAFETY: as above.
    unsafe {
        if object == Object::Comm && mpi.handle(handle) == own {
            SELF_FOLLOWS.store(false, Relaxed);
        } else if object == Object::Comm
            && mpi.handle(handle) == mpi.object.MPI_COMM_WORLD
            && SELF_FOLLOWS.load(Relaxed)
        {
            set(own, handler);
        }
        stand_in.map(|_| set(handle, handler))
    }
}

/// # Safety
/// `host` is `MPI_Comm_get_errhandler`, or that for files, and `handler` its argument.
pub unsafe fn get(mpi: &Library, handler: *mut Handle, host: &dyn Fn() -> c_int) -> Option<c_int> {
    let code = is_on_guard().then(host)?;
    // SAFETY: the host has put a reference there.
    unsafe {
        if let Some(stand_in) =
            stand_ins().iter().find(|it| code == 0 && it.own == mpi.read_handle(handler))
        {
            (mpi.call.Errhandler_free)(handler);
            mpi.write_handle(handler, stand_in.fatal);
        }
    }
    Some(code)
}

unsafe fn end_job(mpi: &Library, comm: Handle, code: c_int) {
    flush_for_abort();
    // SAFETY: the caller passes a live communicator.
    unsafe {
        (mpi.call.Comm_set_errhandler)(comm, mpi.object.MPI_ERRORS_ARE_FATAL);
        (mpi.call.Comm_call_errhandler)(comm, code);
        (mpi.call.Abort)(mpi.object.MPI_COMM_WORLD, code);
    }
}

unsafe extern "C" fn on_comm_error(comm: *mut Handle, code: *mut c_int) {
    // SAFETY: the host passes the communicator and the code.
    Library::get().inspect(|mpi| unsafe { end_job(mpi, mpi.read_handle(comm), *code) });
}

unsafe extern "C" fn on_file_error(_: *mut Handle, code: *mut c_int) {
    // SAFETY: the host passes the code.
    Library::get().inspect(|mpi| unsafe { end_job(mpi, mpi.object.MPI_COMM_WORLD, *code) });
}

/// Without the layer, a communicator that took this would have had no handler of its own.
unsafe extern "C" fn on_error_by_default(comm: *mut Handle, code: *mut c_int) {
    let Some(mpi) = Library::get() else { return };
    let world = mpi.object.MPI_COMM_WORLD;
    // SAFETY: the host passes the communicator and the code.
    unsafe {
        let handler = handler_of(mpi, Object::Comm, world);
        let is_fatal =
            stand_ins().last().is_some_and(|it| [Some(it.own), Some(it.fatal)].contains(&handler));
        // A duplicate of `MPI_COMM_SELF`, whose call would succeed. The standard says that it is fatal.
        let would_succeed = fallback(mpi) != world && handler == Some(mpi.object.MPI_ERRORS_RETURN);
        if is_fatal || would_succeed {
            on_comm_error(comm, code);
        } else {
            (mpi.call.Comm_call_errhandler)(world, *code);
        }
    }
}
