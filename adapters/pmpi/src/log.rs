//! What the layer says in the log, and in the report of `mapmoor run`.

use std::ffi::CStr;
use std::path::Path;

use mapmoor::settings;
use mapmoor_mpi::report::Part;
use mapmoor_mpi_io::{Access, Declined, Holder, Mode, Service};

const LAYER: Part = Part(c"MPI layer");
const WRITE_BEHIND: Part = Part(c"write-behind");

pub fn all_pass_through(why: &str, remedy: &CStr) {
    let _ = settings::log(format_args!("mpi: all calls pass through: {why}"));
    LAYER.passed_over(why, remedy);
}

pub fn passes_through(path: &Path, declined: Declined) {
    let (why, remedy) = match declined {
        Declined::NoPointer | Declined::Apart => (
            "the ranks share no memory, cannot lock a file beside it, and get no window",
            c"use a folder that they can write and lock in, or turn on MPI's one-sided calls",
        ),
        Declined::NoSharedMemory | Declined::NoDescriptors => (
            "a rank cannot make a pointer in shared memory",
            c"allow /proc, memfd_create, Unix sockets and OFD locks, and check the limits on memory \
              and descriptors; MAPMOOR_LOG=1 names the cause",
        ),
    };
    let _ = settings::log(format_args!("mpi: {path:?}: passes through: {why}"));
    LAYER.passed_over(why, remedy);
}

/// The value of the hint.
pub fn name(mode: Mode) -> &'static CStr {
    [c"false", c"true", c"all", c"relaxed"][mode as usize]
}

pub fn taken(path: &Path, access: Access, Service { holder, asked, mode, has_disk }: Service) {
    let place = match holder {
        Holder::SharedMemory => "shared memory",
        Holder::LockFile => "a lock file",
        Holder::Window => "a window",
    };
    LAYER.active(format_args!("it held a shared pointer in {place}"));
    let (why, remedy) = match () {
        () if access == Access::ReadOnly => return log(path, format_args!("{place}")),
        () if mode != Mode::Off => {
            WRITE_BEHIND.active("it was on for a file");
            return log(path, format_args!("{place}, with write-behind {:?}", name(mode)));
        }
        () if asked == Mode::Off => {
            let remedy = c"use mapmoor run --fast, or set MAPMOOR_WRITE_BEHIND=1";
            WRITE_BEHIND.passed_over("it was off for a file", remedy);
            return log(path, format_args!("{place}"));
        }
        () if holder != Holder::SharedMemory && asked != Mode::Relaxed => (
            "write-behind needs one node",
            c"set MAPMOOR_WRITE_BEHIND=relaxed, if the program keeps to MPI's own rules",
        ),
        () if !has_disk => (
            "only MPI can open the file, or many files are open",
            c"name it with no prefix such as ufs:, or raise ulimit -n",
        ),
        () => (
            "the file is open twice, 64 others have write-behind, or the ranks share no fine clock",
            c"close other handles and files first",
        ),
    };
    WRITE_BEHIND.passed_over(why, remedy);
    log(path, format_args!("{place}; {why}"));
}

fn log(path: &Path, how: std::fmt::Arguments<'_>) {
    let _ = settings::log(format_args!("mpi: {path:?}: active in {how}"));
}
