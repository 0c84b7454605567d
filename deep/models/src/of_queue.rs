//! The queue. A message is a plain cell, so loom fails the model if two uses of it are not ordered.
//!
//! `tests/queue/steps.rs` has a death at each store. These have the races between the living.

use std::rc::Rc;
use std::time::Duration;

use loom::cell::Cell;

use crate::queue::heap::{Heap, Line};
use crate::queue::protocol::{Control, Protocol, list_len};
use crate::sync::Holder;
use crate::sys::futex;
use crate::sys::sync::AtomicU32;
use crate::{ErrorKind, Result, explore, ranks};

const NOW: Duration = Duration::ZERO;
const FOREVER: Duration = Duration::MAX;

struct Queue {
    control: Control,
    lines: Vec<Line>,
    list: Vec<AtomicU32>,
    deaths: AtomicU32,
    /// The message of the block at each line.
    messages: Vec<Cell<u32>>,
}

impl Queue {
    /// With room for so many messages.
    fn new(room: u32) -> Rc<Self> {
        fn zeros<T: Default>(len: u32) -> Vec<T> {
            (0..len).map(|_| T::default()).collect()
        }
        futex::boot();
        let (lines, list, messages) = (zeros(2 * room), zeros(list_len(2 * room)), zeros(2 * room));
        Heap::prepare(&lines);
        Rc::new(Self { control: Control::default(), lines, list, deaths: 0.into(), messages })
    }

    fn with<T>(&self, rank: u32, call: impl FnOnce(Protocol<'_, Holder<'_>>) -> T) -> T {
        let Self { control, lines, list, deaths, .. } = self;
        call(Protocol { control, lines, list, holders: &Holder::new(rank, deaths) })
    }

    fn send(&self, rank: u32, message: u32, timeout: Duration) -> bool {
        self.with(rank, |queue| {
            let mut has_turn = false;
            let at = queue.reserve(1, timeout, &mut has_turn).unwrap();
            if has_turn {
                queue.give_up_turn();
            }
            let Some(at) = at else { return false };
            self.messages[at as usize].set(message);
            queue.commit(at, 1, FOREVER).unwrap();
            true
        })
    }

    /// Rank 0 is the only producer whose end it notices.
    fn receive(&self, rank: u32, timeout: Duration) -> Result<Option<u32>> {
        self.with(rank, |queue| {
            let Some((at, size)) = queue.receive(timeout, || queue.holders.is_dead(0))? else {
                return Ok(None);
            };
            assert_eq!(size, 1);
            let message = self.messages[at as usize].get();
            queue.release(at).map(|()| Some(message))
        })
    }

    fn next(&self, rank: u32) -> u32 {
        self.receive(rank, FOREVER).unwrap().unwrap()
    }
}

#[test]
fn messages_pass_in_order_through_one_block_with_no_lost_wake_up() {
    explore(3, || {
        ranks(2, &Queue::new(1), |queue, rank| match rank {
            0 => assert!(queue.send(0, 1, FOREVER) && queue.send(0, 2, FOREVER)),
            _ => assert_eq!([queue.next(1), queue.next(1)], [1, 2]),
        });
    });
}

#[test]
fn two_producers_get_blocks_and_places_of_their_own() {
    explore(3, || {
        let queue = Queue::new(2);
        ranks(2, &queue, |queue, rank| assert!(queue.send(rank, 1 + rank, FOREVER)));
        assert_eq!(queue.next(2) * queue.next(2), 2);
    });
}

#[test]
fn two_consumers_get_a_message_each() {
    explore(3, || {
        let queue = Queue::new(2);
        assert!(queue.send(2, 1, NOW) && queue.send(2, 2, NOW));
        assert_eq!(ranks(2, &queue, Queue::next).iter().product::<u32>(), 2);
    });
}

#[test]
fn a_producer_that_looks_for_leftovers_takes_nothing_from_a_living_consumer() {
    explore(3, || {
        let queue = Queue::new(1);
        assert!(queue.send(0, 1, NOW));
        let outcomes = ranks(2, &queue, |queue, rank| match rank {
            0 => queue.send(0, 2, NOW),
            _ => queue.next(1) == 1,
        });
        assert!(outcomes[1]);
        assert_eq!(queue.receive(1, NOW).unwrap(), outcomes[0].then_some(2));
    });
}

#[test]
fn a_dying_consumer_s_message_is_freed_and_not_delivered_again() {
    explore(3, || {
        let queue = Queue::new(1);
        assert!(queue.send(0, 1, NOW));
        ranks(2, &queue, |queue, rank| match rank {
            0 => assert!(queue.send(0, 2, FOREVER)),
            _ => queue.with(1, |consumer| {
                let (at, _) = consumer.receive(NOW, || false).unwrap().unwrap();
                assert_eq!(queue.messages[at as usize].get(), 1);
                consumer.holders.die();
                consumer.announce_leaving();
            }),
        });
        assert_eq!((queue.next(2), queue.receive(2, NOW).unwrap()), (2, None));
    });
}

#[test]
fn the_last_message_comes_before_the_news_that_no_producer_is_left() {
    explore(3, || {
        ranks(2, &Queue::new(1), |queue, rank| match rank {
            0 => queue.with(0, |producer| {
                producer.note_producer();
                assert!(queue.send(0, 1, NOW));
                producer.holders.die();
                producer.announce_leaving();
            }),
            _ => {
                assert_eq!(queue.next(1), 1);
                assert_eq!(queue.receive(1, FOREVER).unwrap_err().kind(), ErrorKind::PeerGone);
            }
        });
    });
}
