//! A thread that stands still at one system call, as it would if its process were stopped there.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::arena::{self, Arena};
use mapmoor::inventory;
use mapmoor::sharedfp::{self, Progress, SharedFile};
use mapmoor::shm::{self, Backend, Shm};

use crate::common::{self, Child, assert_fails, eventually};
use crate::filter::{self, Call};
use crate::{names, prepared};

const LOG: &str = "/dev/shm/files/log";

/// Runs `work` up to the first call that `is_the_place` picks, then `meanwhile`, and then the rest
/// of `work`. `meanwhile` is given a function that lets `work` go on sooner.
fn stall(
    mut is_the_place: impl FnMut(Call) -> bool + Send,
    work: impl FnOnce() + Send,
    meanwhile: impl FnOnce(&(dyn Fn() + Sync)),
) {
    let (has_stalled, may_go_on) = (AtomicBool::new(false), AtomicBool::new(false));
    let verdict = |call| {
        if is_the_place(call) {
            has_stalled.store(true, SeqCst);
            eventually(|| may_go_on.load(SeqCst));
        }
        None
    };
    thread::scope(|scope| {
        scope.spawn(|| filter::run(verdict, work));
        eventually(|| has_stalled.load(SeqCst));
        meanwhile(&|| may_go_on.store(true, SeqCst));
        may_go_on.store(true, SeqCst);
    });
}

/// Runs `meanwhile` as rank 0, while rank 1 stands still in a flush of its record.
fn with_a_stalled_flusher(progress: Option<Progress>, meanwhile: impl FnOnce(SharedFile)) {
    let open = |rank, progress| {
        let mut options = sharedfp::Options::default();
        (options.write_behind, options.progress) = (Some(true), progress);
        SharedFile::open(LOG, "log", rank, 2, &options).unwrap()
    };
    let (own, other) = thread::scope(|scope| {
        let other = scope.spawn(|| open(1, None));
        (open(0, progress), other.join().unwrap())
    });
    other.write(b"theirs ").unwrap();
    stall(|call| call.number == libc::SYS_pwrite64, || other.flush().unwrap(), |_| meanwhile(own));
}

#[test]
fn progress_can_end_any_wait_for_a_stalled_flusher() {
    if !filter::is_available() {
        return;
    }
    prepared(|| {
        let has_met = Arc::new(AtomicBool::new(false));
        let progress = Progress::new({
            let has_met = Arc::clone(&has_met);
            move || {
                if has_met.load(SeqCst) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            }
        });
        with_a_stalled_flusher(Some(progress), |file| {
            has_met.store(true, SeqCst);
            assert_fails((0..10_000).try_for_each(|_| file.write(&[1; 100])), Cancelled, &[]);
            let position = file.position();
            assert_fails(file.flush(), Cancelled, &[]);
            assert_fails(file.read(&mut [0; 8]), Cancelled, &[]);
            assert_fails(file.seek(0, sharedfp::Whence::Start), Cancelled, &[]);
            assert_eq!(file.position(), position);
            assert_fails(file.close(), Cancelled, &[]);
            assert_eq!(fs::read(LOG).unwrap()[7..], vec![1; position as usize - 7]);
        });
    });
}

#[test]
fn a_rank_that_leaves_neither_waits_for_a_stalled_flusher_nor_loses_its_records() {
    if !filter::is_available() {
        return;
    }
    prepared(|| {
        with_a_stalled_flusher(None, |file| {
            file.write(b"ours").unwrap();
            drop(file);
            assert_eq!(fs::read(LOG).unwrap(), b"\0\0\0\0\0\0\0ours");
        });
        assert_eq!(fs::read(LOG).unwrap(), b"theirs ours");
    });
}

fn get(rank: u32, ranks: u32, backend: Backend, timeout: Duration) -> mapmoor::Result<Shm> {
    let mut options = shm::Options::default();
    (options.backend, options.timeout) = (backend, Some(timeout));
    Shm::get("group", rank, ranks, 4096, &options)
}

#[test]
fn a_rank_without_locks_takes_no_control_file_from_one_that_has_them() {
    if !filter::is_available() {
        return;
    }
    prepared(|| {
        for backend in [Backend::Posix, Backend::SystemV] {
            let join = |rank| get(rank, 2, backend, Duration::from_millis(1));
            let no_locks = |call: Call| (call.number == libc::SYS_fcntl).then_some(libc::ENOSYS);
            stall(
                |call| call.number == libc::SYS_ftruncate,
                || assert_fails(join(0), Timeout, &[]),
                |_| filter::run(no_locks, || assert_fails(join(1), Unsupported, &[])),
            );
            assert_eq!(names(), [""; 0]);
        }
    });
}

#[test]
fn a_stalled_first_rank_keeps_no_other_past_its_timeout_and_the_group_can_still_meet() {
    if !filter::is_available() {
        return;
    }
    prepared(|| {
        for backend in [Backend::Anonymous, Backend::Posix, Backend::SystemV] {
            let join = |rank| drop(get(rank, 3, backend, Duration::MAX).unwrap());
            let meanwhile = |go_on: &(dyn Fn() + Sync)| {
                // The first may as well belong to an earlier run, of another size.
                for (rank, ranks) in [(1, 3), (1, 2), (0, 1)] {
                    let late = get(rank, ranks, backend, Duration::from_millis(1));
                    assert_fails(late, Timeout, &["stopped"]);
                }
                go_on();
                thread::scope(|scope| (scope.spawn(|| join(1)), join(2)).1);
            };
            stall(|call| call.number == libc::SYS_fallocate, || join(0), meanwhile);
        }
    });
}

#[test]
fn a_strict_umask_keeps_no_rank_out_while_the_first_is_making_its_files() {
    let join = |rank, timeout| {
        nix::sys::stat::umask(nix::sys::stat::Mode::all());
        get(rank, 2, Backend::Posix, timeout).map(drop)
    };
    let first = common::role("first", |_| {
        let wait = |_: &(dyn Fn() + Sync)| drop((common::say("stalled"), common::listen()));
        stall(|call| call.number == libc::SYS_fchmod, || join(0, Duration::MAX).unwrap(), wait);
    });
    let second = common::role("second", |_| {
        // It waits, where a refusal would be final.
        assert_fails(join(1, Duration::from_millis(1)), Timeout, &[]);
        common::say("timed out");
        join(1, Duration::MAX).unwrap();
    });
    if !filter::is_available() || !common::can_be_another_user() {
        return;
    }
    prepared(|| {
        let mut ranks = [first, second].map(|role| {
            let mut command = role.command(&[], &[]);
            command.env(common::USER, "12345");
            let mut rank = Child::start(command);
            rank.hear();
            rank
        });
        ranks[0].tell("go on");
        ranks.into_iter().for_each(Child::finish);
        assert_eq!(names(), [""; 0]);
    });
}

#[test]
fn a_crashed_job_s_arena_is_not_joined_because_another_process_is_inspecting_it() {
    let create = || Arena::create(77, 100, &arena::Options::default());
    let crasher = common::role("crasher", |_| {
        let arena = create().unwrap();
        common::report(arena.insert(b"old"));
        common::listen();
    });
    if !filter::is_available() {
        return;
    }
    prepared(|| {
        crasher.spawn(&[]).hear();
        let mut has_attached = false;
        let is_attached = |call: Call| {
            has_attached |= call.number == libc::SYS_shmat;
            has_attached && call.number == libc::SYS_shmctl
        };
        let meanwhile = |go_on: &(dyn Fn() + Sync)| {
            let arena = thread::scope(|scope| {
                // Well past the time for which any attachment is given the benefit of the doubt.
                scope.spawn(|| (thread::sleep(Duration::from_millis(300)), go_on()));
                create().unwrap()
            });
            assert_eq!(arena.insert(b"new").unwrap(), 0);
            arena.delete().unwrap();
        };
        stall(is_attached, || drop(inventory::list().unwrap()), meanwhile);
    });
}
