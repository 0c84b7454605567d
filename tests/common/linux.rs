//! Private namespaces, and seeing what a test has left in them.

use std::process::Command;
use std::{env, fs};

use super::{Child, is_sanitized, shell, skip, this_test};

const ISOLATED: &str = "MAPMOOR_TEST_ISOLATED";

/// Runs `body` as root of private mount, IPC and network namespaces, with an empty `/dev/shm`.
pub fn isolated(body: impl FnOnce()) {
    if env::var_os(ISOLATED).is_some() {
        shell("mount -t tmpfs tmpfs /dev/shm");
        return body();
    }
    let mut unshare = vec!["unshare", "--mount", "--ipc", "--net"];
    if !nix::unistd::geteuid().is_root() {
        unshare.push("--map-root-user");
    }
    let probe = Command::new(unshare[0]).args(&unshare[1..]).arg("true").status();
    if !probe.is_ok_and(|status| status.success()) {
        return skip("this system allows no private namespaces");
    }
    let mut command = this_test(&unshare);
    command.env(ISOLATED, "1");
    Child::start(command).finish();
}

/// The paths in `/dev/shm`, and the rows of the System V table.
pub fn leftovers() -> Vec<String> {
    let files =
        fs::read_dir("/dev/shm").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    files
        .chain(fs::read_to_string("/proc/sysvipc/shm").unwrap().lines().skip(1).map(String::from))
        .collect()
}

/// How many descriptors and mappings this process has.
pub fn held() -> [usize; 2] {
    // A sanitizer's allocator keeps mapping memory of its own.
    let counts = |mapping: &&str| !is_sanitized() || mapping.contains('/');
    [
        fs::read_dir("/proc/self/fd").unwrap().count(),
        fs::read_to_string("/proc/self/maps").unwrap().lines().filter(counts).count(),
    ]
}
