//! Every part in a hostile process: failing and missing system calls, signals, forks and unloading.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod filter;
mod findings;
mod interruptions;
mod jobs;
mod missing;
mod stalls;
mod unload;

use std::{fs, panic, process};

use jobs::Job;

/// Runs `body` in private namespaces, with the file that loader jobs read.
fn prepared(body: impl FnOnce()) {
    if common::is_emulated() {
        return common::skip("an emulator stands between the library and the kernel");
    }
    common::isolated(|| {
        note_step("it starts".into());
        jobs::make_model();
        body();
    });
}

/// From now on, a panic in any thread prints `step` and ends the process, since the other threads
/// may be stuck.
fn note_step(step: String) {
    panic::set_hook(Box::new(move |panic| {
        eprintln!("when {step}: {panic}");
        process::exit(1);
    }));
}

/// All that a job could leak in this process: descriptors, and each mapping that has a
/// file, is locked or is for huge pages. A file lock lasts only as long as one of those.
fn held() -> Vec<String> {
    let mappings = fs::read_to_string("/proc/self/smaps").unwrap();
    let is_ours = |line: &&str| match line.strip_prefix("VmFlags:") {
        Some(flags) => flags.split(' ').any(|flag| ["lo", "hg", "ht"].contains(&flag)),
        None => ["/dev/shm/", "/memfd:", "/SYSV"].iter().any(|name| line.contains(name)),
    };
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets =
        descriptors.filter_map(|it| Some(format!("{:?}", fs::read_link(it.path()).ok()?)));
    mappings.lines().filter(is_ours).map(String::from).chain(targets).collect()
}

/// The segments and control files that have a name.
fn names() -> Vec<String> {
    common::leftovers().into_iter().filter(|name| name != jobs::FOLDER).collect()
}

macro_rules! jobs {
    ($($name:ident: $ranks:literal,)+) => {
        const JOBS: &[Job] = &[$($name::JOB),+];

        $(mod $name {
            use crate::*;

            pub const JOB: Job = Job { name: stringify!($name), ranks: $ranks, work: jobs::$name };

            #[test]
            fn each_failed_call_gives_an_error_or_the_right_result_and_leaks_nothing() {
                prepared(|| faults::fail_each_call(JOB));
            }

            #[test]
            fn a_storm_of_signals_changes_nothing() {
                prepared(|| interruptions::storm(JOB));
            }

            #[test]
            fn a_fork_at_any_moment_leaves_both_processes_working() {
                prepared(|| interruptions::forks(JOB));
            }
        })+
    };
}

jobs! {
    loader_locked: 1,
    loader_copies: 1,
    loader_prefetch: 1,
    shm_anonymous: 2,
    shm_posix: 2,
    shm_system_v: 2,
    shm_table: 2,
    shm_huge: 1,
    shm_private: 1,
    arena: 1,
    segment: 1,
    queue: 1,
    sharedfp_direct: 2,
    sharedfp_behind: 2,
    hugepage: 1,
}
