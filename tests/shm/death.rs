//! What the others learn when a rank dies, leaves or only stops.

use mapmoor::ErrorKind::*;

use crate::common::Child;
use crate::rank::{self, Plan, SHARED};

#[test]
fn a_death_during_the_meeting_is_named_to_every_waiting_rank() {
    let role = rank::role();
    for backend in SHARED.iter().chain(&["posix+table"]) {
        // The first to arrive sets the group up, so both it and a later one are tried.
        for victim in [0, 1] {
            let plan = Plan::new(backend, 4);
            let mut ranks: Vec<_> = (0..3).map(|rank| plan.arrive(&role, rank)).collect();
            ranks.remove(victim).kill();
            ranks
                .iter_mut()
                .for_each(|rank| rank.expect_failure(PeerGone, &[&format!("rank {victim} died")]));
            ranks.into_iter().for_each(Child::finish);
        }
    }
}

#[test]
fn a_death_breaks_every_later_barrier_but_not_the_memory() {
    let role = rank::role();
    for backend in SHARED {
        let mut ranks = Plan::new(backend, 4).meet(&role);
        ranks[3].ask("store 0 42");
        // The victim is in the barrier itself; rank 2 holds it up.
        [0, 1, 3].into_iter().for_each(|rank| ranks[rank].tell("barrier"));
        ranks.pop().unwrap().kill();
        ranks[..2].iter_mut().for_each(|rank| rank.expect_failure(PeerGone, &["rank 3 died"]));
        for mut rank in ranks {
            rank.tell("barrier");
            rank.expect_failure(PeerGone, &["rank 3 died"]);
            assert_eq!(rank.ask("load 0"), "42");
            rank.finish();
        }
    }
}

#[test]
fn a_rank_that_releases_early_is_named() {
    let role = rank::role();
    let mut ranks = Plan::new("anonymous", 2).meet(&role);
    ranks.pop().unwrap().finish();
    ranks[0].tell("barrier");
    ranks[0].expect_failure(PeerGone, &["rank 1", "left"]);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::{Duration, Instant};
    use std::{fs, thread};

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    use super::*;
    use crate::common;

    #[test]
    fn a_living_child_does_not_hide_its_parent_s_death() {
        let role = rank::role();
        if common::is_emulated() {
            return common::skip("the emulator ignores MADV_DONTFORK");
        }
        let mut ranks = Plan::new("anonymous", 2).meet(&role);
        let child = Pid::from_raw(ranks[1].ask("fork").parse().unwrap());
        kill(Pid::from_raw(ranks[1].id() as i32), Signal::SIGKILL).unwrap();
        ranks[0].tell("barrier");
        ranks[0].expect_failure(PeerGone, &["rank 1 died"]);
        kill(child, None).expect("the child lives");
    }

    #[test]
    fn a_forked_child_is_not_the_rank_and_leaves_its_parent_alone() {
        let role = common::role("parent", |arguments| {
            let (plan, rank) = Plan::from(&arguments);
            let mut segment = Some(plan.get(rank).unwrap());
            common::in_fork(|| {
                common::assert_fails(segment.take().unwrap().barrier(), Denied, &["forked"])
            });
            segment.as_ref().unwrap().barrier().unwrap();
            common::assert_fails(plan.get(rank), InUse, &["rank 0"]);
        });
        Child::start(Plan::new("posix", 1).command(&role, &[], 0)).finish();
    }

    #[test]
    fn a_child_forked_during_a_get_keeps_nobody_waiting() {
        let role = common::role("first", |arguments| {
            let (plan, rank) = Plan::from(&arguments);
            thread::spawn(move || plan.get(rank).map(drop));
            common::eventually(|| {
                fs::read_to_string("/proc/self/maps").unwrap().contains("mapmoor-group")
            });
            common::say(common::fork_until_input_ends());
            thread::sleep(Duration::MAX);
        });
        let plan = Plan::new("anonymous", 2);
        let mut first = Child::start(plan.command(&role, &[], 0));
        let child = Pid::from_raw(first.hear().parse().unwrap());
        kill(Pid::from_raw(first.id() as i32), Signal::SIGKILL).unwrap();
        let error = Plan { timeout_ms: 100, ..plan }.get(1).err().unwrap();
        assert!(error.to_string().contains("rank 0"), "{error}");
        kill(child, None).expect("the child lives");
    }

    #[test]
    fn a_process_that_is_stuck_with_the_control_file_locked_hangs_nobody() {
        common::isolated(|| {
            let plan = Plan { timeout_ms: 100, ..Plan::new("posix", 1) };
            let segment = plan.get(0).unwrap();
            let path =
                common::leftovers().into_iter().find(|path| path.contains("-group-")).unwrap();
            let control = fs::File::options().write(true).open(path).unwrap();
            // SAFETY: all zeros is a valid `flock`.
            let first_byte = libc::flock {
                l_type: libc::F_WRLCK as _,
                l_len: 1,
                ..unsafe { std::mem::zeroed() }
            };
            nix::fcntl::fcntl(&control, nix::fcntl::F_SETLK(&first_byte)).unwrap();
            // In a child, since closing any descriptor of the file would lift this process's lock.
            common::in_fork(|| common::assert_fails(plan.get(0), Timeout, &["stopped or slow"]));
            drop(segment);
        });
    }

    #[test]
    fn a_stopped_rank_is_not_taken_for_dead_or_late() {
        let role = rank::role();
        for backend in SHARED {
            let plan = Plan::new(backend, 2);
            let mut first = plan.arrive(&role, 0);
            let pid = Pid::from_raw(first.id() as i32);
            kill(pid, Signal::SIGSTOP).unwrap();
            let mut second = Plan { timeout_ms: 50, ..plan.clone() }.start(&role, 1);
            // An anonymous segment must come from the stopped rank.
            if *backend != "anonymous" {
                second.await_arrival(&plan.name, 1, 1);
            }
            second.tell("barrier");
            // Many times its timeout. Any longer is just as good.
            thread::sleep(Duration::from_millis(400));
            kill(pid, Signal::SIGCONT).unwrap();
            assert_eq!(
                [first.hear(), first.ask("barrier"), second.hear(), second.hear()],
                ["ok"; 4]
            );
            [first, second].into_iter().for_each(Child::finish);
        }
    }

    #[test]
    fn waiting_sleeps_and_starts_no_thread() {
        /// The threads of a process, the clock ticks that they have run, and their wake-ups.
        fn usage(pid: u32) -> [u64; 3] {
            let tasks =
                fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|task| task.unwrap().path());
            tasks.fold([0; 3], |[threads, ticks, wakes], task| {
                let [stat, status] =
                    ["stat", "status"].map(|name| fs::read_to_string(task.join(name)).unwrap());
                let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
                let slept =
                    status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
                let ran: u64 = times.map(|time| time.parse::<u64>().unwrap()).sum();
                [threads + 1, ticks + ran, wakes + slept.unwrap().trim().parse::<u64>().unwrap()]
            })
        }
        let (role, idle) =
            (rank::role(), common::role("idle", |_| drop((common::say(""), common::listen()))));
        let mut baseline = idle.spawn(&[]);
        baseline.hear();
        let plans = ["anonymous", "posix", "posix+table"].map(|backend| Plan::new(backend, 2));
        let ranks = plans.each_ref().map(|plan| plan.arrive(&role, 0));
        // A rank is busier just after it arrives, so this waits for one quiet second.
        common::eventually(|| {
            let start = Instant::now();
            let before = ranks.each_ref().map(|rank| usage(rank.id()));
            thread::sleep(Duration::from_secs(1));
            ranks.iter().zip(before).all(|(rank, before)| {
                let [threads, ticks, wakes] = usage(rank.id());
                assert_eq!(threads, usage(baseline.id())[0]);
                let (ticks, wakes) = (ticks - before[1], wakes - before[2]);
                println!("it ran for {ticks} ticks, and woke {wakes} times");
                ticks < 10 && (wakes as f64) < 60.0 * start.elapsed().as_secs_f64()
            })
        });
        for (plan, rank) in plans.iter().zip(ranks) {
            let segment = plan.get(1).unwrap();
            rank.finish();
            drop(segment);
        }
        fs::remove_file(format!("/dev/shm{}", plans[2].name)).unwrap();
    }
}
