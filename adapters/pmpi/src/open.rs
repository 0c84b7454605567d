//! `MPI_File_open`, `MPI_File_close`, and a file's hint.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use mapmoor::internal::NoCancel;
use mapmoor::{Error, ErrorKind};
use mapmoor_mpi::{Abi, Communicator, Handle, Library};
use mapmoor_mpi_io::{Disk, Locking, Mode, Refusal, Whence, Wish};

use crate::files::{self, PROCESS, Taken, raise};
use crate::{endings, fatal, log, next};

const HINT: &CStr = c"mapmoor_write_behind";

/// # Safety
/// `info` is live or `MPI_INFO_NULL`.
unsafe fn hint(mpi: &Library, info: Handle) -> Option<String> {
    let (mut value, mut is_set) = ([0u8; 256], 0);
    if info != mpi.object.MPI_INFO_NULL {
        // SAFETY: as above. Open MPI refuses a length past its own limit, 256.
        unsafe {
            (mpi.call.Info_get)(info, HINT.as_ptr(), 255, value.as_mut_ptr().cast(), &mut is_set)
        };
    }
    let value = CStr::from_bytes_until_nul(&value).ok().filter(|_| is_set != 0)?;
    Some(value.to_string_lossy().into())
}

fn mode_of(hint: Option<String>) -> mapmoor::Result<Mode> {
    match hint {
        None => Mode::from_settings(),
        Some(text) if text.trim().is_empty() => Ok(Mode::Off),
        Some(text) => Mode::parse(&text).map_err(|error| {
            Error::new(ErrorKind::InvalidArgument, format!("bad {HINT:?}: {error}"))
        }),
    }
}

/// A name such as "ufs:out" means another file to the host than to the system.
fn without_prefix(name: &[u8]) -> Option<&[u8]> {
    let length = name.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    name[length..].strip_prefix(b":").filter(|_| length > 0)
}

/// What the host locks for a write.
fn locking(mpi: &Library, is_on_nfs: bool) -> Locking {
    if mpi.abi != Abi::OpenMpi {
        return if is_on_nfs { Locking::Range } else { Locking::Unneeded };
    }
    static ALGORITHM: OnceLock<Option<c_int>> = OnceLock::new();
    match ALGORITHM.get_or_init(lock_algorithm) {
        Some(1) => Locking::Forbidden,
        Some(2) => Locking::WholeFile,
        Some(3) => Locking::Range,
        _ if is_on_nfs => Locking::WholeFile,
        // Version 5, which has sessions, locks on every file system.
        _ if mpi.call.Session_finalize.is_some() => Locking::Range,
        _ => Locking::Unneeded,
    }
}

/// Open MPI's setting `fs_ufs_lock_algorithm`, which exists once it has opened a file.
fn lock_algorithm() -> Option<c_int> {
    type Text = *const c_char;
    type Find = unsafe extern "C" fn(Text, Text, Text, Text) -> c_int;
    type Get = unsafe extern "C" fn(c_int, *mut *const c_int, usize, usize) -> c_int;
    let (find, get) =
        (next::in_host(c"mca_base_var_find")?, next::in_host(c"mca_base_var_get_value")?);
    let ([project, framework, component, name], mut value) =
        ([c"ompi", c"fs", c"ufs", c"lock_algorithm"].map(CStr::as_ptr), ptr::null());
    // SAFETY: those are the functions' types, and the setting is an int.
    unsafe {
        let find = transmute::<*mut c_void, Find>(find.as_ptr());
        let get = transmute::<*mut c_void, Get>(get.as_ptr());
        get(find(project, framework, component, name), &mut value, 0, 0);
        value.as_ref().copied()
    }
}

fn has_threads(mpi: &Library) -> bool {
    let mut level = mpi.constant.MPI_THREAD_MULTIPLE;
    if mpi.has_world() {
        // SAFETY: MPI is initialised.
        unsafe { (mpi.call.Query_thread)(&mut level) };
    }
    level == mpi.constant.MPI_THREAD_MULTIPLE
}

/// Gives `None` to leave the call to the host.
///
/// # Safety
/// These are the arguments of `MPI_File_open`.
pub unsafe fn open(
    mpi: &'static Library,
    comm: Handle,
    name: *const c_char,
    mode: c_int,
    info: Handle,
    handle: *mut Handle,
) -> Option<c_int> {
    let (comm, info, numbers, mut is_inter) =
        (mpi.handle(comm), mpi.handle(info), &mpi.constant, 1);
    // The host refuses these in its own words.
    (!name.is_null()
        && !handle.is_null()
        && ![0, mpi.object.MPI_COMM_NULL].contains(&comm)
        && info != 0)
        .then_some(())?;
    // SAFETY: as above, here and below.
    unsafe {
        ((mpi.call.Comm_test_inter)(comm, &mut is_inter) == 0 && is_inter == 0).then_some(())?;
        let (_no_cancel, bytes) = (NoCancel::new(), CStr::from_ptr(name).to_bytes());
        let path = Path::new(OsStr::from_bytes(without_prefix(bytes).unwrap_or(bytes)));
        let (access, asked) = (mpi.access(mode), mode_of(hint(mpi, info)));
        let wish =
            Wish { path, access, mode: asked, may_span_nodes: true, has_threads: has_threads(mpi) };
        let prepared = match PROCESS.prepare(&Communicator::borrow(mpi, comm), wish) {
            Ok(prepared) => prepared,
            Err(Refusal::Declined(declined)) => {
                log::passes_through(path, declined);
                return None;
            }
            Err(Refusal::Failed(failure)) => {
                // Only the host can call the error handler for files that are not open. It does so for
                // a mode of 0, and touches nothing.
                (mpi.call.File_open)(comm, name, 0, mpi.object.MPI_INFO_NULL, handle);
                *handle = mpi.object.MPI_FILE_NULL;
                return Some(mpi.code(failure));
            }
        };

        if fatal::is_on_guard() {
            // A failed open may be fatal, and has no handler of the layer's.
            PROCESS.flush_what_is_ready();
        }
        // The host would refuse explicit offsets in a sequential file. It must still refuse a bad mode.
        let hidden =
            if mode & numbers.MPI_MODE_RDWR == 0 { numbers.MPI_MODE_SEQUENTIAL } else { 0 };
        let opened = Library::check((mpi.call.File_open)(comm, name, mode & !hidden, info, handle));
        let may_open = opened.is_ok() && prepared.wants_disk() && without_prefix(bytes).is_none();
        let disk =
            may_open.then(|| Disk::open(path, access, |is_on_nfs| locking(mpi, is_on_nfs)).ok());
        let file = match prepared.finish(opened, disk.flatten(), Some(path)) {
            Ok(file) => file,
            Err(failure) => {
                // Closing is collective, so a handle that only some ranks have must stay open.
                *handle = mpi.object.MPI_FILE_NULL;
                return Some(mpi.code(failure));
            }
        };
        mapmoor_mpi::look_for_gpus();
        log::taken(path, access, file.service());
        endings::note_mode(file.service().mode);
        if file.service().mode > Mode::On || fatal::is_on_guard() {
            fatal::guard(mpi, Some(*handle));
        }
        let (byte, no_hints) = (mpi.object.MPI_BYTE, mpi.object.MPI_INFO_NULL);
        files::add(
            *handle,
            Taken { file, mode, view: Mutex::new(Some((0, [byte, byte, no_hints]))) },
        );
        if mode & numbers.MPI_MODE_APPEND == 0 {
            return Some(0);
        }
        let at_end = files::with(mpi, *handle, |it, host| {
            it.file.seek_as_first_rank(host, 0, Some(Whence::End))
        })?;
        let code = raise(mpi, *handle, at_end);
        if code != 0 {
            close(mpi, handle);
        }
        Some(code)
    }
}

/// # Safety
/// This is the argument of `MPI_File_close`.
pub unsafe fn close(mpi: &'static Library, handle: *mut Handle) -> Option<c_int> {
    // SAFETY: as above.
    unsafe {
        let (taken, _no_cancel) = (files::remove(*handle.as_ref()?)?, NoCancel::new());
        let code = raise(mpi, *handle, taken.file.close());
        // The layer's descriptor goes first: on NFS, a file that is deleted on close must not be open.
        drop(taken);
        let host_code = (mpi.call.File_close)(handle);
        Some(if code == 0 { host_code } else { code })
    }
}

/// Has the host's answer to `MPI_File_get_info` give the write-behind that is in force.
///
/// # Safety
/// `info` is live.
pub unsafe fn report_hint(mpi: &Library, mode: Mode, info: Handle) {
    // SAFETY: as above.
    unsafe {
        if mode != Mode::Off {
            (mpi.call.Info_set)(info, HINT.as_ptr(), log::name(mode).as_ptr());
        } else if hint(mpi, info).is_some() {
            (mpi.call.Info_delete)(info, HINT.as_ptr());
        }
    }
}
