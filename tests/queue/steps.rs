//! A process killed after each of its stores to the queue in turn. Random kills seldom land between
//! two of them, so this runs it one instruction at a time.

use std::{ptr, slice};

use mapmoor::queue::Queue;
use nix::sys::signal::{Signal, kill, raise};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::*;

const CAPACITY: u64 = 1024;

/// All of a queue's segment: a page for the heap and the list, and the control data in the next.
fn snapshot(start: *const u8) -> Vec<u8> {
    // SAFETY: the segment is longer than this, and its only other user is stopped.
    unsafe { slice::from_raw_parts(start, 4096 + 2048) }.to_vec()
}

fn can_step() -> bool {
    let is_x86 = cfg!(any(target_arch = "x86_64", target_arch = "x86"));
    let can = is_x86 && !common::is_emulated() && !common::is_sanitized();
    if !can {
        common::skip("it needs an x86 processor, with no emulator or sanitizer");
    }
    can
}

/// Runs `work` in a child, stops that after so many changes to the queue, calls `meanwhile`, and
/// kills it. False if it made fewer.
fn kill_after(
    changes: usize,
    queue: &Queue,
    start: *const u8,
    work: fn(&Queue),
    meanwhile: impl FnOnce(),
) -> bool {
    let trace = |request, pid: i32| {
        // SAFETY: these requests take no address and no data.
        assert_eq!(unsafe { libc::ptrace(request, pid, ptr::null::<u8>(), ptr::null::<u8>()) }, 0);
    };
    // SAFETY: the test is isolated, so no other thread is at work.
    let ForkResult::Parent { child } = unsafe { fork() }.unwrap() else {
        let own = Queue::attach(queue.token().as_bytes(), &options(|it| it.producer = true));
        trace(libc::PTRACE_TRACEME, 0);
        raise(Signal::SIGSTOP).unwrap();
        work(own.as_ref().unwrap());
        raise(Signal::SIGSTOP).unwrap();
        unreachable!("it is killed");
    };
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Stopped(child, Signal::SIGSTOP)));
    let (mut seen, mut before) = (0, snapshot(start));
    while seen < changes {
        trace(libc::PTRACE_SINGLESTEP, child.as_raw());
        match waitpid(child, None).unwrap() {
            WaitStatus::Stopped(_, Signal::SIGTRAP) => {}
            WaitStatus::Stopped(_, Signal::SIGSTOP) => break,
            other => panic!("{other:?}"),
        }
        let now = snapshot(start);
        seen += usize::from(now != before);
        before = now;
    }
    meanwhile();
    kill(child, Signal::SIGKILL).unwrap();
    waitpid(child, None).unwrap();
    seen == changes
}

/// Gives what the queue delivers after a death at each step, without repeats. It starts with these
/// messages `waiting`, near the end of its space.
fn outcomes(waiting: &[&[u8]], work: fn(&Queue), check: impl FnOnce(Vec<Vec<String>>)) {
    if !can_step() {
        return;
    }
    common::isolated(|| {
        let mut outcomes = Vec::new();
        for changes in 0.. {
            let queue = create(CAPACITY);
            let start = queue.reserve(300, NOW).unwrap().data().as_ptr().wrapping_sub(64);
            drop(queue.reserve(300, NOW).unwrap());
            waiting.iter().for_each(|text| send(&queue, text, NOW).unwrap());
            let was_cut_short = kill_after(changes, &queue, start, work, || ());
            // A producer comes first, and so meets whatever was left before a consumer mends it.
            send(&queue, b"after", NOW).unwrap();
            // This looks for leftovers as far as it may, and must keep what is waiting.
            assert!(in_time(queue.reserve(CAPACITY, NOW)).is_none());
            outcomes
                .push(drain(&queue).into_iter().map(|it| String::from_utf8(it).unwrap()).collect());
            assert_no_space_is_lost(&queue);
            if !was_cut_short {
                break;
            }
        }
        assert!(outcomes.len() > 5);
        outcomes.dedup();
        check(outcomes);
    });
}

#[test]
fn a_producer_s_message_is_delivered_whole_or_not_at_all() {
    let work = |queue: &Queue| {
        // It wraps around, joins free blocks across the rover, splits the result, and gives some back.
        let mut room = queue.reserve(800, NOW).unwrap();
        room.write(0, b"new").unwrap();
        room.commit(3).unwrap();
    };
    outcomes(&[], work, |all| assert_eq!(all, [&["after"][..], &["new", "after"]]));
}

#[test]
fn a_consumer_takes_its_message_or_leaves_it() {
    let work = |queue: &Queue| drop(queue.receive(NOW).unwrap());
    let expected = [&["one", "two", "after"][..], &["two", "after"]];
    outcomes(&[b"one", b"two"], work, |all| assert_eq!(all, expected));
}

#[test]
fn a_commit_behind_a_stopped_producer_times_out_and_can_be_repeated() {
    if !can_step() {
        return;
    }
    common::isolated(|| {
        let queue = create(CAPACITY);
        let mut room = queue.reserve(4, NOW).unwrap();
        room.write(0, b"late").unwrap();
        let (start, mut kept) = (room.data().as_ptr().wrapping_sub(64), None);
        // Its first change is to take the producers' lock.
        let work = |queue: &Queue| drop(queue.reserve(1, NOW));
        kill_after(1, &queue, start, work, || kept = room.commit_within(1, NOW).unwrap());
        assert!(drain(&queue).is_empty());
        assert!(kept.unwrap().commit_within(4, NOW).unwrap().is_none());
        assert_eq!(drain(&queue), [b"late"]);
    });
}
