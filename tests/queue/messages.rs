//! Order, space and the end of the data, with nobody dying in a call.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::queue::{Options, Queue};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{self, assert_fails, listen, say};
use crate::*;

#[test]
fn random_calls_agree_with_a_plain_queue() {
    let calls = vec((0..6u8, common::any_size(10), any::<usize>()), 0..300);
    common::for_all(100, (1..4000u64, calls), |(capacity, calls)| {
        let queue = create(capacity);
        let (mut reserved, mut waiting, mut received) = (Vec::new(), VecDeque::new(), Vec::new());
        for (number, (call, size, choice)) in calls.into_iter().enumerate() {
            let is_empty = reserved.is_empty() && waiting.is_empty() && received.is_empty();
            match call {
                0 | 1 => {
                    let text = vec![number as u8; (size - 1).min(capacity) as usize];
                    match in_time(queue.reserve(text.len() as u64, NOW)) {
                        Some(mut room) => {
                            assert_eq!(room.data().addr().get() % 64, 0);
                            room.write(0, &text).unwrap();
                            reserved.push((room, text));
                        }
                        None => assert!(!is_empty),
                    }
                }
                2 | 3 if !reserved.is_empty() => {
                    let (room, mut text) = reserved.swap_remove(choice % reserved.len());
                    text.truncate(size as usize);
                    if choice % 7 != 0 {
                        room.commit(text.len() as u64).unwrap();
                        waiting.push_back(text);
                    }
                }
                4 => match (in_time(queue.receive(NOW)), waiting.pop_front()) {
                    (Some(message), Some(text)) => received.push((message, text)),
                    (message, text) => assert!(message.is_none() && text.is_none()),
                },
                5 if !received.is_empty() => {
                    let (message, text) = received.swap_remove(choice % received.len());
                    assert_eq!(bytes(&message), text);
                }
                _ => {}
            }
        }
        assert_eq!(drain(&queue), Vec::from(waiting));
        received.into_iter().for_each(|(message, text)| assert_eq!(bytes(&message), text));
        drop(reserved);
        assert_no_space_is_lost(&queue);
    });
}

#[test]
fn the_capacity_holds_what_the_manual_says() {
    let queue = create(4 * 1024 + 3 * 64);
    (0..4).for_each(|_| send(&queue, &[1; 1024], NOW).unwrap());
    assert_fails(queue.reserve(0, Duration::from_millis(2)), Timeout, &["it is full"]);
    assert_fails(queue.reserve(u64::MAX, FOREVER), OutOfRange, &["4288"]);
    assert_eq!(drain(&queue).len(), 4);
    // What a commit leaves unused is free at once.
    (0..20).for_each(|_| queue.reserve(1024, NOW).unwrap().commit(1).unwrap());
    assert_fails(queue.reserve(1, NOW).unwrap().write(1, b"x"), OutOfRange, &[]);
    assert_fails(queue.receive(NOW).unwrap().read(0, &mut [0; 2]), OutOfRange, &[]);
    assert_fails(Queue::create(None, 0, &Options::default()), InvalidArgument, &["is 0"]);
    assert_fails(Queue::create(None, u64::MAX, &Options::default()), OutOfRange, &["64 GiB"]);
}

#[test]
fn messages_that_are_kept_hold_up_no_others() {
    let queue = create(1000);
    send(&queue, b"kept", NOW).unwrap();
    let (kept, mut slow) = (queue.receive(NOW).unwrap(), queue.reserve(4, NOW).unwrap());
    slow.write(0, b"slow").unwrap();
    for round in 0..100 {
        send(&queue, &[round; 200], NOW).unwrap();
        assert_eq!(drain(&queue), [[round; 200]]);
    }
    slow.commit(4).unwrap();
    assert_eq!((bytes(&kept), drain(&queue)), (b"kept".into(), vec![b"slow".into()]));
}

#[test]
fn a_message_that_waits_does_not_hide_the_space_behind_it() {
    let queue = create(1 << 20);
    let rooms = [(); 2].map(|()| queue.reserve(500_000, NOW).unwrap());
    rooms.into_iter().for_each(|room| room.commit(1).unwrap());
    (0..2).for_each(|_| send(&queue, &vec![7; 400_000], NOW).unwrap());
    assert_eq!(drain(&queue).iter().map(Vec::len).collect::<Vec<_>>(), [1, 1, 400_000, 400_000]);
    assert_no_space_is_lost(&queue);
}

#[test]
fn a_stream_of_small_messages_does_not_starve_a_large_one() {
    let queue = create(8000);
    let fill = || while in_time(send(&queue, b"small", NOW)).is_some() {};
    fill();
    thread::scope(|scope| {
        let large = scope.spawn(|| send(&queue, &[1; 3000], Duration::from_secs(10)).unwrap());
        while !large.is_finished() {
            drop(queue.receive(NOW));
            fill();
            thread::sleep(Duration::from_millis(1));
        }
    });
    drain(&queue);
    assert_no_space_is_lost(&queue);
}

#[test]
fn a_producer_that_cannot_fit_blocks_nobody_and_its_death_ends_its_turn() {
    let role = common::role("large", |arguments| {
        drop(attach(&arguments.get::<String>(0)).reserve(8000, FOREVER));
    });
    let queue = create(8000);
    let _kept = queue.reserve(1, NOW).unwrap();
    let large = role.spawn(&[&queue.token()]);
    send(&queue, b"waits", NOW).unwrap();
    common::eventually(|| in_time(queue.reserve(1, NOW)).is_none());
    assert_eq!(drain(&queue), [b"waits"]);
    send(&queue, b"first", NOW).unwrap();
    large.kill();
    send(&queue, b"later", NOW).unwrap();
    assert_eq!(drain(&queue), [b"first", b"later"]);
}

#[test]
fn threads_share_a_handle_and_sleep_when_it_is_full_or_empty() {
    let queue = create(300);
    let produce = |thread: u8| (0..=255).for_each(|n| send(&queue, &[thread, n], FOREVER).unwrap());
    let consume = || {
        let take = |round| {
            thread::sleep(Duration::from_millis((round % 100 == 0).into()));
            bytes(&queue.receive(FOREVER).unwrap())
        };
        (0..256).map(take).collect::<Vec<_>>()
    };
    let mut got = thread::scope(|scope| {
        let consumers = [(); 3].map(|()| scope.spawn(consume));
        (0..3).for_each(|thread| drop(scope.spawn(move || produce(thread))));
        consumers.map(|consumer| consumer.join().unwrap()).concat()
    });
    got.sort();
    assert!(got.into_iter().eq((0..3).flat_map(|thread| (0..=255).map(move |n| [thread, n]))));
}

#[test]
fn a_consumer_learns_when_the_last_producer_has_left_or_died() {
    let role = common::role("producer", |arguments| {
        let queue = attach(&arguments.get::<String>(0));
        send(&queue, b"last", FOREVER).unwrap();
        say("sent");
        listen();
    });
    let queue = Queue::create(None, 1000, &Options::default()).unwrap();
    assert_fails(queue.receive(NOW), Timeout, &["it is empty"]);
    let idle = Queue::attach(queue.token().as_bytes(), &options(|it| it.producer = true)).unwrap();
    for is_last in [false, true] {
        let mut producer = role.spawn(&[&queue.token()]);
        producer.hear();
        producer.kill();
        if !is_last {
            assert_eq!(drain(&queue), [b"last"]);
        }
    }
    drop(idle);
    assert_eq!(bytes(&queue.receive(NOW).unwrap()), b"last");
    assert_fails(queue.receive(FOREVER), PeerGone, &["no producer"]);

    let mut producer = role.spawn(&[&queue.token()]);
    producer.hear();
    assert_eq!(drain(&queue), [b"last"]);
    thread::scope(|scope| {
        scope.spawn(|| assert_fails(queue.receive(FOREVER), PeerGone, &[]));
        producer.kill();
    });
}

#[test]
fn a_forked_child_must_attach_and_leaves_its_parent_s_messages_alone() {
    common::isolated(|| {
        let mut queue = Some(create(64));
        std::mem::forget(queue.as_ref().unwrap().reserve(64, NOW).unwrap());
        common::in_fork(|| {
            let inherited = queue.take().unwrap();
            assert_fails(inherited.receive(NOW), Denied, &["attach by its token"]);
            let own = attach(inherited.token());
            drop(inherited);
            assert_fails(own.reserve(1, NOW), Timeout, &["full"]);
        });
        let other = attach(queue.as_ref().unwrap().token());
        drop(queue);
        assert_no_space_is_lost(&other);
    });
}

#[test]
fn junk_in_the_heap_and_the_list_is_an_error_and_leads_nowhere_else() {
    const CAPACITY: usize = 1024;
    // The heap is 17 lines, and the list 9 entries.
    let pokes = vec((0..(17 * 64 + 36) / 4usize, prop_oneof![0..20u32, any::<u32>()]), 1..150);
    common::for_all(200, pokes, |pokes| {
        let queue = create(CAPACITY as u64);
        let first = queue.reserve(0, NOW).unwrap();
        let start = first.data().as_ptr().wrapping_sub(64);
        first.commit(0).unwrap();
        (0..3).for_each(|_| send(&queue, &[1; 100], NOW).unwrap());
        for (index, value) in pokes {
            // SAFETY: the word is in the queue's segment.
            unsafe { start.cast::<u32>().add(index).write(value) };
        }
        for _ in 0..6 {
            let received = queue.receive(NOW).map(|message| {
                let end = message.data().addr().get() + message.size() as usize;
                assert!(end - start.addr() <= 64 + CAPACITY);
            });
            for error in
                [received, send(&queue, &[2; 100], NOW)].into_iter().filter_map(Result::err)
            {
                assert!([Corrupt, Timeout].contains(&error.kind()), "{error}");
            }
        }
    });
}
