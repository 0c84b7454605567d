//! The drop-ins that were installed with this command.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use nix::libc;

/// What `mapmoor run` preloads. It loads the other libraries into the processes that have a host.
pub const RUN_LIBRARY: &str = "libmapmoor_run.so";
/// Finds out for itself which MPI a process has.
pub const MPI_LAYER: &str = "libmapmoor_mpi.so";

/// Their folder. The build says how to get there from this program.
pub fn folder() -> io::Result<PathBuf> {
    let way = option_env!("MAPMOOR_DROP_INS").unwrap_or("../lib/mapmoor");
    let folder = own_path()?.with_file_name(way);
    let missing = |error: io::Error| {
        io::Error::new(error.kind(), format!("no drop-ins in {folder:?}: {error}"))
    };
    fs::canonicalize(&folder).map_err(missing)
}

/// Where there is no /proc, the name that this program was started by serves.
fn own_path() -> io::Result<PathBuf> {
    env::current_exe().or_else(|error| {
        fs::canonicalize(OsStr::from_bytes(
            auxiliary_text(libc::AT_EXECFN).ok_or(error)?.to_bytes(),
        ))
    })
}

/// The folder of [`RUN_LIBRARY`], as the dynamic linker should be told it.
///
/// Each process replaces `$PLATFORM` with the name of its own processor, so that a 32-bit one finds
/// a library that it can load. Only glibc does that, and only if the kernel gives it the name.
pub fn run_folder(folder: &Path) -> PathBuf {
    let has_platforms = cfg!(target_env = "gnu")
        && auxiliary_text(libc::AT_PLATFORM).is_some()
        && folder.join("run/i686").exists();
    folder.join(if has_platforms { "run/$PLATFORM" } else { "run/native" })
}

/// One of the texts that the kernel hands to a new program.
fn auxiliary_text(kind: libc::c_ulong) -> Option<&'static CStr> {
    assert!(matches!(kind, libc::AT_EXECFN | libc::AT_PLATFORM));
    // SAFETY: these entries are 0, or point to a C string that lasts as long as the process.
    unsafe {
        let text = libc::getauxval(kind) as *const libc::c_char;
        (!text.is_null()).then(|| CStr::from_ptr(text))
    }
}

/// The host that a library was built for, which the build notes beside it.
pub fn host_of(library: &Path) -> Option<String> {
    Some(fs::read_to_string(library.with_extension("host")).ok()?.trim().to_owned())
}
