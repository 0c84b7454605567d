//! The drop-ins that were installed with this command.

use std::path::PathBuf;
use std::{env, fs, io};

/// Chooses between a host's own code and the ExecuTorch or MindSpore drop-in, in each process.
pub const GATE: &str = "libmapmoor_gate.so";
/// Checks for itself that a process has the MPI that it was built for.
pub const MPI_LAYER: &str = "libmapmoor_mpi.so";

/// Their folder. The build says how to get there from this program.
pub fn folder() -> io::Result<PathBuf> {
    let way = option_env!("MAPMOOR_DROP_INS").unwrap_or("../lib/mapmoor");
    let folder = env::current_exe()?.with_file_name(way);
    let missing = |error: io::Error| {
        io::Error::new(error.kind(), format!("no drop-ins in {folder:?}: {error}"))
    };
    fs::canonicalize(&folder).map_err(missing)
}

/// The host that a library was built for, which the build notes beside it.
pub fn host_of(library: &std::path::Path) -> Option<String> {
    Some(fs::read_to_string(library.with_extension("host")).ok()?.trim().to_owned())
}
