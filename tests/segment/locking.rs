//! The lock, and wait and notify.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::segment::{Segment, Taken};
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{self, Child, Role, assert_fails, listen, say};
use crate::{attach, create, word};

const FOREVER: Duration = Duration::MAX;

fn owner() -> Role {
    common::role("owner", |arguments| {
        let segment = attach(&arguments.get::<String>(0)).unwrap();
        say(format!("{:?}", segment.lock(FOREVER).unwrap()));
        while listen().is_some() {
            say(common::fork_until_input_ends());
        }
    })
}

/// Adds one in a way that loses counts unless the lock excludes.
fn count(segment: &Segment, times: u32) {
    for _ in 0..times {
        assert_eq!(segment.lock(FOREVER).unwrap(), Taken::Cleanly);
        let before = word(segment).load(Relaxed);
        if before % 64 == 0 {
            thread::yield_now();
        }
        word(segment).store(before + 1, Relaxed);
        segment.unlock().unwrap();
    }
}

#[test]
fn the_lock_excludes_processes_and_threads() {
    let counter = common::role("counter", |arguments| {
        let segment = attach(&arguments.get::<String>(0)).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| count(&segment, 5000));
            count(&segment, 5000);
        });
    });
    let segment = create(None, 8).unwrap();
    [(); 3].map(|()| counter.spawn(&[&segment.token()])).into_iter().for_each(Child::finish);
    assert_eq!(word(&segment).load(Relaxed), 30_000);
}

#[test]
fn a_stopped_owner_keeps_the_lock_and_each_death_is_told_once() {
    let owner = owner();
    let segment = create(None, 8).unwrap();
    let mut first = owner.spawn(&[&segment.token()]);
    assert_eq!(first.hear(), "Cleanly");
    let mut second = owner.spawn(&[&segment.token()]);
    kill(Pid::from_raw(first.id() as i32), Signal::SIGSTOP).unwrap();
    assert_fails(segment.lock(Duration::from_millis(100)), Timeout, &["100ms"]);
    assert_fails(segment.unlock(), Denied, &["does not have"]);
    first.kill();
    assert_eq!(second.hear(), "FromTheDead");
    second.kill();
    assert_eq!(segment.lock(Duration::ZERO).unwrap(), Taken::FromTheDead);
    segment.unlock().unwrap();
    assert_eq!(segment.lock(Duration::ZERO).unwrap(), Taken::Cleanly);
}

#[test]
fn a_child_of_the_dead_owner_does_not_keep_the_lock() {
    let owner = owner();
    let segment = create(None, 8).unwrap();
    let mut parent = owner.spawn(&[&segment.token()]);
    parent.hear();
    let child = Pid::from_raw(parent.ask("fork").parse().unwrap());
    kill(Pid::from_raw(parent.id() as i32), Signal::SIGKILL).unwrap();
    assert_eq!(segment.lock(FOREVER).unwrap(), Taken::FromTheDead);
    assert_eq!(kill(child, None), Ok(()));
}

#[test]
fn a_forked_child_cannot_act_as_its_parent_or_disturb_it() {
    common::isolated(|| {
        let mut segment = create(None, 8).ok();
        segment.as_ref().unwrap().lock(FOREVER).unwrap();
        common::in_fork(|| {
            let inherited = segment.take().unwrap();
            word(&inherited).store(7, Relaxed);
            assert_fails(inherited.lock(Duration::ZERO), Denied, &["token"]);
            assert_fails(inherited.unlock(), Denied, &[]);
            let own = attach(inherited.token()).unwrap();
            drop(inherited);
            assert_fails(own.lock(Duration::ZERO), Timeout, &[]);
        });
        let segment = segment.unwrap();
        assert_eq!(word(&segment).load(Relaxed), 7);
        segment.unlock().unwrap();
    });
}

#[test]
fn an_owner_in_other_namespaces_is_seen_to_live_and_to_die() {
    let owner = owner();
    common::isolated(|| {
        let segment = create(None, 8).unwrap();
        let wrapper = ["unshare", "--pid", "--net", "--fork", "--kill-child", "--mount-proc"];
        let mut other = Child::start(owner.command(&wrapper, &[&segment.token()]));
        other.hear();
        assert_fails(segment.lock(Duration::ZERO), Timeout, &[]);
        other.kill();
        assert_eq!(segment.lock(FOREVER).unwrap(), Taken::FromTheDead);
    });
}

#[test]
fn two_processes_take_turns_by_notifying() {
    let play = |segment: &Segment, parity| {
        let mut seen = 0;
        for turn in (parity..400).step_by(2) {
            while word(segment).load(Relaxed) != turn {
                seen = segment.wait(seen, FOREVER).unwrap();
            }
            if turn % 100 < 2 {
                // Long enough for the other to fall asleep.
                thread::sleep(Duration::from_millis(2));
            }
            word(segment).store(turn + 1, Relaxed);
            segment.notify();
        }
    };
    let role = common::role("odd", |it| play(&attach(&it.get::<String>(0)).unwrap(), 1));
    let segment = create(None, 8).unwrap();
    let other = role.spawn(&[&segment.token()]);
    play(&segment, 0);
    other.finish();
    assert_eq!(segment.wait(0, Duration::ZERO).unwrap(), 400);
    assert_fails(segment.wait(400, Duration::from_millis(1)), Timeout, &["nobody notified"]);
}

#[test]
fn an_owner_s_death_is_one_notification() {
    let segment = create(None, 8).unwrap();
    attach(segment.token()).unwrap().lock(FOREVER).unwrap();
    assert_eq!(segment.wait(0, FOREVER).unwrap(), 1);
    assert_fails(segment.wait(1, Duration::from_millis(1)), Timeout, &[]);
}

#[test]
fn a_death_is_a_notification_even_if_the_lock_has_passed_on() {
    let segment = create(None, 8).unwrap();
    attach(segment.token()).unwrap().lock(FOREVER).unwrap();
    let heir = attach(segment.token()).unwrap();
    assert_eq!(heir.lock(FOREVER).unwrap(), Taken::FromTheDead);
    heir.unlock().unwrap();
    assert_eq!(segment.wait(0, Duration::ZERO).unwrap(), 1);
}

#[test]
fn a_stranger_s_lock_on_every_mark_is_an_error() {
    common::isolated(|| {
        let namespace = File::open("/proc/thread-self/ns/ipc").unwrap();
        // SAFETY: all zeros is a valid `flock`, which covers the whole file.
        let all = libc::flock { l_type: libc::F_RDLCK as _, ..unsafe { std::mem::zeroed() } };
        fcntl(&namespace, FcntlArg::F_OFD_SETLK(&all)).unwrap();
        assert_fails(create(None, 8).unwrap().lock(Duration::ZERO), InUse, &["/proc/locks"]);
    });
}
