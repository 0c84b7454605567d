//! Older kernels and containers' filters: each missing call has a fallback, or a clear error.

use std::time::Duration;

use libc::*;
use mapmoor::{ErrorKind, Result};

use crate::common::{assert_fails, is_sanitized, shell, skip};
use crate::filter::{self, Call};
use crate::jobs::{Job, Task};
use crate::{JOBS, faults, names, note_step, prepared};

/// Runs each job alone while the calls that `is_missing` picks fail, and gives it to `check`.
fn without(is_missing: fn(Call) -> bool, error: c_int, check: impl Fn(&str, Result<()>)) {
    if !filter::is_available() {
        return;
    }
    let mut was_missed = false;
    for &job in JOBS {
        note_step(format!("{} gets error {error}", job.name));
        let mut results = faults::run(Job { ranks: 1, ..job }, 0, Duration::MAX, |call, _| {
            was_missed |= is_missing(call);
            is_missing(call).then_some(error)
        });
        check(job.name, results.remove(0));
        assert_eq!(names(), [""; 0]);
    }
    assert!(was_missed);
}

/// Whether a job needs file locks and `/proc`.
fn needs_control_data(job: &str) -> bool {
    // The one with MPICH2's table does without them, as its original does.
    job.starts_with("sh") && !["shm_private", "shm_table"].contains(&job)
        || ["segment", "queue"].contains(&job)
}

#[test]
fn all_works_without_the_newer_advice_and_page_queries() {
    // MADV_POPULATE_READ and _WRITE, MADV_COLLAPSE, and PAGEMAP_SCAN.
    let is_new = |call: Call| match call.number {
        libc::SYS_madvise => call.arguments[2] >= 22,
        number => number == SYS_ioctl,
    };
    prepared(|| {
        for error in [EINVAL, ENOSYS, EPERM] {
            without(is_new, error, |_, result| result.unwrap());
        }
    });
}

#[test]
fn all_works_without_statx_getrandom_clone3_and_numa() {
    let is_new = |it: Call| [SYS_statx, SYS_getrandom, SYS_clone3, SYS_mbind].contains(&it.number);
    prepared(|| without(is_new, ENOSYS, |_, result| result.unwrap()));
}

#[test]
fn all_works_when_signals_let_only_short_allocations_finish() {
    let is_long = |call: Call| call.number == SYS_fallocate && call.arguments[3] > 64 << 10;
    prepared(|| without(is_long, EINTR, |_, result| result.unwrap()));
}

#[test]
fn without_memfd_the_named_back_ends_work_and_the_others_say_why_not() {
    let check = |job: &str, result| match job {
        "shm_anonymous" | "shm_huge" | "sharedfp_direct" | "sharedfp_behind" => {
            assert_fails(result, ErrorKind::Unsupported, &["memfd", "Linux 3.17", "filter"]);
        }
        _ => result.unwrap(),
    };
    prepared(|| without(|call| call.number == SYS_memfd_create, ENOSYS, check));
}

#[test]
fn without_open_file_locks_groups_say_why_not() {
    let is_lock = |call: Call| {
        call.number == SYS_fcntl && (F_OFD_GETLK..=F_OFD_SETLKW).contains(&(call.arguments[1] as _))
    };
    let check = |job: &str, result| match needs_control_data(job) {
        true => assert_fails(result, ErrorKind::Unsupported, &["lock", "Linux 3.15"]),
        false => result.unwrap(),
    };
    prepared(|| without(is_lock, EINVAL, check));
}

#[test]
fn without_peer_access_only_those_calls_fail() {
    let is_peer = |call: Call| [SYS_process_vm_readv, SYS_process_vm_writev].contains(&call.number);
    prepared(|| {
        for (error, kind) in [(EPERM, ErrorKind::Denied), (ENOSYS, ErrorKind::Unsupported)] {
            without(is_peer, error, |job, result| match job {
                "shm_anonymous" => assert_fails(result, kind, &["peer access", "filter"]),
                _ => result.unwrap(),
            });
        }
    });
}

#[test]
fn without_proc_and_sys_groups_say_why_not_and_the_rest_works() {
    if is_sanitized() {
        return skip("a sanitizer needs /proc itself");
    }
    prepared(|| {
        shell("mount -t tmpfs tmpfs /sys && mount -t tmpfs tmpfs /proc");
        for job in JOBS {
            note_step(format!("{} runs", job.name));
            let result = (job.work)(Task { ranks: 1, ..job.task(0, 0) }).map(drop);
            // That one asks for the scope.
            match needs_control_data(job.name) || job.name == "shm_private" {
                // For a name, "not found" would say that nobody holds it.
                true if job.name == "segment" => {
                    assert_fails(result, ErrorKind::Unsupported, &["/proc"]);
                }
                true => assert_fails(result, ErrorKind::NotFound, &["/proc"]),
                false => result.unwrap(),
            }
        }
        shell("umount /proc");
        // That name is its caller's to remove.
        shell("rm /dev/shm/job-0");
        assert_eq!(names(), [""; 0]);
    });
}
