//! `mapmoor run --huge-pages`.
//!
//! glibc's `malloc` asks for huge pages itself, once it is told to. A preloaded library does the same
//! for what an MPI allocates, and a second one measures the outcome for `--report`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::{self, Command};
use std::{env, iter};

/// The libraries to preload, in the folder of `libmapmoor_run.so` and ahead of it.
pub fn libraries(wants_report: bool) -> impl Iterator<Item = &'static str> {
    iter::once("libmapmoor_huge_pages.so")
        .chain(wants_report.then_some("libmapmoor_huge_report.so"))
}

pub fn turn_on(command: &mut Command) {
    // Transparent pages, which cannot run out. With reserved ones a forked child can get SIGBUS.
    add_tunable(command, "glibc.malloc.hugetlb=", "1");
    // MPICH would map a window at an address of its own choosing, where no huge page fits.
    let symmetric = "MPIR_CVAR_SHM_SYMHEAP_RETRY";
    command.env(symmetric, env::var_os(symmetric).unwrap_or("0".into()));
    command.env("MAPMOOR_FIRST_PROCESS", process::id().to_string());
}

/// Keeps the user's tunables, and the user's value for this one.
fn add_tunable(command: &mut Command, name: &str, value: &str) {
    let mut tunables = env::var_os("GLIBC_TUNABLES").unwrap_or_default();
    if tunables.as_bytes().split(|&byte| byte == b':').any(|it| it.starts_with(name.as_bytes())) {
        return;
    }
    let colon = if tunables.is_empty() { "" } else { ":" };
    tunables.push(OsString::from(format!("{colon}{name}{value}")));
    command.env("GLIBC_TUNABLES", tunables);
}
