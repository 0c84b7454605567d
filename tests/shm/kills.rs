//! Ranks killed at random moments: no hang, no wrong data, no leftover.
//!
//! `MAPMOOR_TEST_KILLS` sets how many (10000 for the long form), and `MAPMOOR_TEST_SEED` the seed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, thread};

use mapmoor::{ErrorKind, Result};

use crate::common::{self, Child, say};
use crate::rank::{Plan, SHARED, bytes};

/// Gets, fills, checks and releases, over and over, so that a kill can land on any step.
fn work(plan: &Plan, rank: u32) -> Result<()> {
    for round in 0.. {
        // The same name again, or a new one, by turns.
        let plan = Plan { name: format!("{}-{}", plan.name, round / 2), ..plan.clone() };
        let segment = plan.get(rank)?;
        let slots =
            bytes(&segment).iter().step_by(plan.size as usize / 4).take(plan.ranks as usize);
        for step in 1..4 {
            assert_eq!(slots.clone().nth(rank as usize).unwrap().swap(step, Relaxed), step - 1);
            segment.barrier()?;
            assert!(slots.clone().all(|slot| slot.load(Relaxed) == step));
            segment.barrier()?;
        }
    }
    Ok(())
}

fn kill_at_random(role: &common::Role, check_nothing_is_left: impl Fn(&str)) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let seed = number("MAPMOOR_TEST_SEED", 1);
    let (mut random, mut kills) = (fastrand::Rng::with_seed(seed), 0);
    let most = number("MAPMOOR_TEST_KILLS", common::fewer_if_emulated(100, 10));
    while kills < most {
        let backend = random.choice(SHARED).unwrap();
        // A rank that is killed before it arrives can only be timed out.
        let plan = Plan { timeout_ms: 100, size: 40_000, ..Plan::new(backend, random.u32(2..=4)) };
        let mut ranks: Vec<_> =
            (0..plan.ranks).map(|rank| (rank, plan.start(role, rank))).collect();
        ranks.iter_mut().for_each(|(_, child)| child.tell("go"));
        random.shuffle(&mut ranks);
        let mut victims = Vec::new();
        for (rank, child) in ranks.split_off(random.usize(0..ranks.len())) {
            thread::sleep(Duration::from_micros(random.u64(0..3000)));
            victims.push(format!("rank {rank} died"));
            child.kill();
            kills += 1;
        }
        for (_, mut survivor) in ranks {
            let said = survivor.hear();
            let is_true =
                !said.contains("died") || victims.iter().any(|victim| said.contains(victim));
            assert!(is_true, "seed {seed}, kill {kills}: {said}, but really {victims:?}");
            Child::finish(survivor);
        }
        check_nothing_is_left(backend);
    }
}

#[test]
fn random_kills_leave_no_hang_wrong_data_or_leftover() {
    let role = common::role("worker", |arguments| {
        let (plan, rank) = Plan::from(&arguments);
        say("getting");
        common::listen();
        let error = work(&plan, rank).unwrap_err();
        let is_busy_name =
            error.kind() == ErrorKind::InUse && error.to_string().contains("still holds");
        assert!(
            matches!(error.kind(), ErrorKind::PeerGone | ErrorKind::Timeout) || is_busy_name,
            "{error}"
        );
        say(error);
    });
    #[cfg(target_os = "linux")]
    common::isolated(|| {
        kill_at_random(&role, |backend| {
            if backend != "anonymous" {
                mapmoor::inventory::remove_stale().unwrap();
            }
            assert_eq!(common::leftovers(), [""; 0]);
        });
    });
    #[cfg(not(target_os = "linux"))]
    kill_at_random(&role, |_| drop(mapmoor::inventory::remove_stale().unwrap()));
}
