//! The barrier, used as `Group::pass` uses it.

use std::num::NonZeroU16;
use std::rc::Rc;
use std::time::Duration;

use loom::cell::Cell;

use crate::barrier::{Barrier, Round};
use crate::sys::futex;
use crate::{explore, ranks};

fn pass(barrier: &Barrier, round: u32, ranks: u32, lead: impl FnOnce()) -> Round {
    if barrier.arrive(round, ranks).unwrap() == 0 {
        lead();
        barrier.open(round);
    }
    loop {
        match barrier.look(round) {
            Round::Closed => barrier.sleep(round, Duration::MAX),
            outcome => return outcome,
        }
    }
}

/// In each round every rank brings a number, which the last to arrive doubles.
fn exchange<const RANKS: usize, const ROUNDS: u32>() {
    futex::boot();
    let shared = Rc::new((Barrier::default(), [0; RANKS].map(Cell::new)));
    ranks(RANKS as u32, &shared, |(barrier, payloads), rank| {
        for round in 0..ROUNDS {
            payloads[rank as usize].set(1 + round + rank);
            let double = || payloads.iter().for_each(|payload| payload.set(2 * payload.get()));
            assert_eq!(pass(barrier, round, RANKS as u32, double), Round::Open);
            assert_eq!(payloads[rank as usize].get(), 2 * (1 + round + rank));
        }
    });
}

#[test]
fn two_ranks_see_each_others_writes_and_miss_no_wake_up_in_two_rounds() {
    explore(4, exchange::<2, 2>);
}

#[test]
fn three_ranks_do_so_in_one_round() {
    explore(2, exchange::<3, 1>);
}

#[test]
fn all_ranks_agree_on_whether_a_round_opened_or_was_poisoned() {
    explore(2, || {
        futex::boot();
        let outcomes = ranks(3, &Rc::new(Barrier::default()), |barrier, rank| match rank {
            0 => {
                barrier.poison(0, NonZeroU16::MIN);
                barrier.look(0)
            }
            _ => pass(barrier, 0, 2, || ()),
        });
        assert!(matches!(outcomes[1], Round::Open | Round::Poisoned(_)));
        assert_eq!(outcomes, [outcomes[1]; 3]);
    });
}
