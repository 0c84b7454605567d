//! Meeting, barriers and peer access, when nobody dies.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::shm::{self, MAX_RANKS};

use crate::common::{self, assert_fails};
use crate::rank::{self, Plan, SHARED, bytes};

#[test]
fn ranks_meet_in_any_order_and_share_zeros() {
    let role = rank::role();
    for backend in SHARED {
        let plan = Plan::new(backend, 3);
        let mut ranks = [plan.arrive(&role, 2), plan.arrive(&role, 0), plan.start(&role, 1)];
        ranks.iter_mut().for_each(|rank| assert_eq!(rank.hear(), "ok"));
        assert_eq!(ranks[0].ask("store 9999 7"), "0");
        assert_eq!(ranks[1].ask("load 9999"), "7");
        assert_eq!(ranks[2].ask("load 9999"), "7");
        ranks.into_iter().for_each(common::Child::finish);
    }
}

/// Each rank adds to its own byte, and checks every other's between two barriers.
fn count_together(plan: &Plan, rank: u32, rounds: u32) {
    let segment = plan.get(rank).unwrap();
    for round in 1..=rounds {
        bytes(&segment)[rank as usize].fetch_add(1, Relaxed);
        segment.barrier().unwrap();
        assert!(
            bytes(&segment)[..plan.ranks as usize]
                .iter()
                .all(|byte| byte.load(Relaxed) == round as u8)
        );
        segment.barrier().unwrap();
    }
}

#[test]
fn a_group_of_256_processes_passes_barriers_in_step() {
    let role = common::role("counter", |arguments| {
        let (plan, rank) = Plan::from(&arguments);
        count_together(&plan, rank, 5);
    });
    if common::is_sanitized() {
        return common::skip("so many processes under a sanitizer would swamp the machine");
    }
    let count = common::fewer_if_emulated(256, 12);
    for backend in SHARED {
        let plan = Plan::new(backend, count);
        let ranks: Vec<_> = (0..plan.ranks)
            .map(|rank| common::Child::start(plan.command(&role, &[], rank)))
            .collect();
        ranks.into_iter().for_each(common::Child::finish);
    }
}

#[test]
#[ignore = "opt-in: cargo test --release --test shm -- --ignored"]
fn a_group_of_the_most_ranks_works() {
    let plan = &Plan { timeout_ms: 300_000, ..Plan::new("anonymous", MAX_RANKS) };
    thread::scope(|scope| {
        (0..plan.ranks).for_each(|rank| drop(scope.spawn(move || count_together(plan, rank, 2))))
    });
}

#[test]
fn barriers_outlast_the_wrap_of_their_counters() {
    let plan = &Plan::new("anonymous", 2);
    thread::scope(|scope| {
        (0..2).for_each(|rank| drop(scope.spawn(move || count_together(plan, rank, 33_000))))
    });
}

#[test]
fn one_name_serves_group_after_group() {
    for backend in SHARED {
        if *backend == "system-v" && common::is_thread_sanitized() {
            // So a segment would seem to race with the mapping that last had its address.
            common::skip("System V, since the thread sanitizer does not see shmat");
            continue;
        }
        let plan = &Plan::new(backend, 3);
        let repeat = move |rank| {
            for size in 100..140 {
                count_together(&Plan { size, ..plan.clone() }, rank, 1);
            }
        };
        thread::scope(|scope| (0..3).for_each(|rank| drop(scope.spawn(move || repeat(rank)))));
    }
}

#[test]
fn private_memory_is_zeros_and_waits_for_nobody() {
    let plan = Plan::new("private", 4);
    let (first, second) = (plan.get(1).unwrap(), plan.get(2).unwrap());
    bytes(&first)[0].store(1, Relaxed);
    assert!(bytes(&second).iter().all(|byte| byte.load(Relaxed) == 0));
    assert_fails(first.barrier(), Unsupported, &["private"]);
}

#[test]
fn bad_arguments_are_named() {
    for backend in SHARED.iter().chain(&["private"]) {
        let plan = Plan::new(backend, 1);
        assert_fails(Plan { size: 0, ..plan.clone() }.get(0), InvalidArgument, &["size is 0"]);
        assert_fails(Plan { size: -4i64 as u64, ..plan.clone() }.get(0), OutOfRange, &["address"]);
        assert_fails(plan.get(1), InvalidArgument, &["no rank 1"]);
        assert_fails(Plan { ranks: MAX_RANKS + 1, ..plan.clone() }.get(0), OutOfRange, &["4096"]);
        assert_fails(Plan { mode: 0o60, ..plan.clone() }.get(0), InvalidArgument, &["060"]);
    }
    let named = |backend, name: &str| Plan { name: name.into(), ..Plan::new(backend, 1) }.get(0);
    assert_fails(named("anonymous", ""), InvalidArgument, &["empty"]);
    assert_fails(named("anonymous", &"x".repeat(256)), OutOfRange, &["255"]);
    assert_fails(named("posix", "/../etc/passwd"), InvalidArgument, &["no POSIX name"]);
    assert_fails(Plan::new("anonymous+table", 1).get(0), InvalidArgument, &["POSIX or System V"]);
    named("anonymous", &format!("{:\u{1b}<255}", shm::unique_name().unwrap() + "\n\"")).unwrap();
}

#[test]
fn ranks_that_never_arrive_are_named() {
    let role = rank::role();
    for backend in SHARED.iter().chain(&["posix+table"]) {
        let plan = Plan::new(backend, 7);
        let mut patient = plan.arrive(&role, 2);
        let words = ["ranks 1, 3-6 did not arrive"];
        assert_fails(Plan { timeout_ms: 100, ..plan }.get_when_unlocked(0), Timeout, &words);
        patient.expect_failure(Timeout, &words);
        patient.finish();
    }
}

#[test]
fn the_timeout_is_read_as_people_type_it() {
    let role = rank::role();
    let start = |text: &str| {
        let mut command =
            Plan { timeout_ms: 0, ..Plan::new("anonymous", 2) }.command(&role, &[], 0);
        command.env("MAPMOOR_TIMEOUT", text);
        rank::started(command)
    };
    for text in ["0.05", " 50 MS ", "0.05s", "0.001 Min"] {
        start(text).expect_failure(Timeout, &["rank 1"]);
    }
    for text in ["soon", "-1", "1,5", "nan", "1e400"] {
        start(text).expect_failure(InvalidArgument, &["MAPMOOR_TIMEOUT", text]);
    }
}

#[test]
fn a_rank_that_does_not_fit_fails_with_the_whole_meeting() {
    let role = rank::role();
    for backend in SHARED {
        let misfit = |change: fn(&mut Plan), rank, kind, own: &[&str], others: &[&str]| {
            let mut plan = Plan::new(backend, 3);
            let mut first = plan.arrive(&role, 0);
            change(&mut plan);
            assert_fails(plan.get(rank), kind, own);
            first.expect_failure(kind, others);
            first.finish();
        };
        misfit(|_| (), 0, InUse, &["rank 0"], &["two processes", "rank 0"]);
        misfit(|plan| plan.size = 50, 1, Mismatch, &["10000 bytes", "50 bytes"], &["rank 1"]);
        misfit(|plan| plan.ranks = 9, 8, Mismatch, &["3 ranks", "9 ranks"], &["rank 8"]);
    }
}

#[test]
fn a_clashing_job_does_not_disturb_a_group_that_has_met() {
    let role = rank::role();
    for backend in &SHARED[1..] {
        let plan = Plan::new(backend, 2);
        let mut ranks = plan.meet(&role);
        assert_fails(plan.get(1), InUse, &["rank 1"]);
        let larger = Plan { ranks: 5, timeout_ms: 50, ..plan };
        assert_fails(larger.get_when_unlocked(4), InUse, &["earlier group"]);
        ranks.iter_mut().for_each(|rank| rank.tell("barrier"));
        ranks.iter_mut().for_each(|rank| assert_eq!(rank.hear(), "ok"));
        ranks.into_iter().for_each(common::Child::finish);
    }
}

#[test]
fn a_slow_rank_is_never_timed_out() {
    let role = rank::role();
    let plan = Plan::new("anonymous", 2);
    let slow = plan.arrive(&role, 1);
    let hasty = Plan { timeout_ms: 50, ..plan.clone() }.start(&role, 0);
    let mut ranks = [hasty, slow];
    ranks.iter_mut().for_each(|rank| assert_eq!(rank.hear(), "ok"));
    ranks[0].tell("barrier");
    ranks[0].await_arrival(&plan.name, 0, 2);
    // Many times its timeout. Any longer is just as good.
    thread::sleep(Duration::from_millis(400));
    assert_eq!([ranks[1].ask("barrier"), ranks[0].hear()], ["ok"; 2]);
}

#[test]
fn peers_reach_each_other_s_memory() {
    let role = rank::role();
    let mut ranks = Plan::new("anonymous", 2).meet(&role);
    let secret = ranks[1].ask("secret");
    let first = ranks[0].ask(format!("peer-read 1 {secret}"));
    if first.starts_with("Denied") || first.starts_with("Unsupported") {
        return common::skip(if common::is_emulated() {
            "the emulator has no peer access"
        } else {
            &first
        });
    }
    assert_eq!(first, "original");
    assert_eq!(ranks[0].ask(format!("peer-write 1 {secret}")), "ok");
    assert_eq!(ranks[1].ask(format!("peer-read 1 {secret}")), "replaced");
    ranks[0].tell("peer-read 1 8");
    ranks[0].expect_failure(Io, &["0x8", "rank 1"]);
    ranks[0].tell("peer-read 2 8");
    ranks[0].expect_failure(InvalidArgument, &["no rank 2"]);
    ranks.pop().unwrap().kill();
    ranks[0].tell(format!("peer-read 1 {secret}"));
    ranks[0].expect_failure(PeerGone, &["rank 1"]);
}

#[test]
fn a_rank_that_tries_to_rejoin_is_pointed_to_segments() {
    let role = rank::role();
    for backend in SHARED {
        let plan = Plan::new(backend, 2);
        let mut ranks = plan.meet(&role);
        ranks.pop().unwrap().kill();
        let error = Plan { timeout_ms: 50, ..plan }.get_when_unlocked(1).err().unwrap().to_string();
        assert!(error.contains("rejoin") && error.contains("mapmoor_segment_create"), "{error}");
        assert!(!error.contains("did not arrive"), "{error}");
        ranks.pop().unwrap().finish();
    }
}

/// This is why a rank that comes to a group that has met is not refused at once.
#[test]
fn a_dead_rank_s_replacement_waits_for_the_others_to_come_back() {
    let (role, plan) = (rank::role(), Plan::new("anonymous", 2));
    let mut ranks = plan.meet(&role);
    ranks.pop().unwrap().kill();
    let replacement = plan.arrive(&role, 1);
    ranks.pop().unwrap().finish();
    for mut rank in [plan.start(&role, 0), replacement] {
        assert_eq!(rank.hear(), "ok");
        rank.finish();
    }
}
