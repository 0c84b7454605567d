//! The lock that passes on at a death, and the event that waiters sleep on.

use std::rc::Rc;
use std::sync::atomic::Ordering::*;
use std::time::Duration;

use loom::cell::Cell;

use crate::sync::{Event, Holder, Lock, Taken};
use crate::sys::futex;
use crate::sys::sync::AtomicU32;
use crate::{explore, ranks};

#[derive(Default)]
struct Shared {
    lock: Lock,
    deaths: AtomicU32,
    count: Cell<u32>,
}

impl Shared {
    fn count(&self, rank: u32) -> Taken {
        let taken = self.lock.take(&Holder::new(rank, &self.deaths), Duration::MAX).unwrap();
        self.count.set(self.count.get() + 1);
        self.lock.give_up();
        taken
    }
}

#[test]
fn the_lock_excludes_and_misses_no_wake_up() {
    explore(2, || {
        futex::boot();
        let shared = Rc::new(Shared::default());
        assert_eq!(ranks(3, &shared, Shared::count), [Taken::Cleanly; 3]);
        assert_eq!(shared.count.get(), 3);
    });
}

#[test]
fn just_one_of_the_waiters_is_told_of_a_death() {
    explore(3, || {
        futex::boot();
        let shared = Rc::new(Shared::default());
        let victim = Holder::new(2, &shared.deaths);
        shared.lock.take(&victim, Duration::MAX);
        victim.die();
        let outcomes = ranks(2, &shared, Shared::count);
        assert!(outcomes.contains(&Taken::FromTheDead) && outcomes.contains(&Taken::Cleanly));
        assert_eq!(shared.count.get(), 2);
    });
}

#[test]
fn an_owner_that_unlocks_and_then_leaves_is_not_taken_for_dead() {
    explore(3, || {
        futex::boot();
        let outcomes = ranks(2, &Rc::new(Shared::default()), |shared, rank| {
            let taken = shared.count(rank);
            Holder::new(rank, &shared.deaths).die();
            taken
        });
        assert_eq!(outcomes, [Taken::Cleanly; 2]);
    });
}

#[test]
fn no_waiter_sleeps_through_a_notification() {
    explore(2, || {
        futex::boot();
        ranks(3, &Rc::new((Event::default(), AtomicU32::new(0))), |(event, flag), rank| {
            if rank == 0 {
                flag.store(1, Relaxed);
                return event.notify();
            }
            let look = |_| Ok((flag.load(Relaxed) == 1).then_some(()));
            event.wait_for(Duration::MAX, look).unwrap().unwrap();
        });
    });
}
