//! Producers and consumers killed at random moments and replaced: no hang, no torn, repeated or
//! lost message, no leaked space and no leftover.
//!
//! `MAPMOOR_TEST_KILLS` sets how many (10000 for the long form), and `MAPMOOR_TEST_SEED` the seed.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::Duration;
use std::{env, slice, thread};

use mapmoor::queue::Queue;
use mapmoor::segment::{self, Segment};

use crate::common::{self, Child, say};
use crate::*;

/// The most messages that one producer sends. It then goes on abandoning reservations.
const MOST: usize = 4096;

/// What the test knows of one worker. It lies in shared memory, so it outlives a kill.
#[repr(C)]
struct Ledger {
    /// How many of its commits have returned.
    committed: AtomicU32,
    /// How many times each of its messages was received.
    deliveries: [AtomicU8; MOST],
    /// Set by a worker that finds something wrong, since its panic would pass for a kill.
    has_failed: AtomicU32,
}

fn ledgers(segment: &Segment) -> &[Ledger] {
    let count = segment.size() as usize / size_of::<Ledger>();
    // SAFETY: the segment is this long, and atomics bear any bits and any writer.
    unsafe { slice::from_raw_parts(segment.data().cast().as_ptr(), count) }
}

/// The message that a worker sends with this number.
fn message(worker: u32, number: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(u64::from(worker) << 32 | u64::from(number));
    let len = 8 + random.usize(..1 << random.clone().u32(..13));
    let mut bytes = vec![random.u8(..); len];
    bytes[..8].copy_from_slice([worker, number].map(u32::to_le_bytes).as_flattened());
    bytes
}

fn produce(queue: &Queue, worker: u32, ledger: &Ledger) {
    for number in 0.. {
        let text = message(worker, number);
        let mut room =
            queue.reserve(text.len() as u64 + u64::from(number % 3) * 100, FOREVER).unwrap();
        room.write(0, &text).unwrap();
        if (number as usize) < MOST {
            room.commit(text.len() as u64).unwrap();
            ledger.committed.store(number + 1, SeqCst);
        }
    }
}

/// Checks and counts a message, and gives its producer and number.
fn note(text: &[u8], ledgers: &[Ledger]) -> (u32, u32) {
    let [worker, number] =
        [0, 4].map(|at| u32::from_le_bytes(text[at..at + 4].try_into().unwrap()));
    assert!(text == message(worker, number), "a torn message");
    let earlier = ledgers[worker as usize].deliveries[number as usize].fetch_add(1, SeqCst);
    assert_eq!(earlier, 0, "a repeated message");
    (worker, number)
}

fn consume(queue: &Queue, ledgers: &[Ledger]) {
    let (mut latest, mut _kept) = (vec![None; ledgers.len()], None);
    loop {
        let received = queue.receive(FOREVER).unwrap();
        let (worker, number) = note(&bytes(&received), ledgers);
        assert!(latest[worker as usize].replace(number) < Some(number), "a message out of order");
        if number % 16 == 0 {
            _kept = Some(received);
        }
    }
}

#[test]
fn random_kills_leave_no_hang_wrong_message_lost_space_or_leftover() {
    let role = common::role("worker", |arguments| {
        let (worker, is_producer) = (arguments.get::<u32>(0), arguments.get(1));
        let segment = Segment::attach(b"ledgers", &segment::Options::default()).unwrap();
        let (ledgers, own) = (ledgers(&segment), &ledgers(&segment)[worker as usize]);
        say("joining");
        let _ = std::panic::catch_unwind(|| {
            let queue = Queue::attach(b"queue", &options(|it| it.keep_waiting = true)).unwrap();
            if is_producer { produce(&queue, worker, own) } else { consume(&queue, ledgers) }
        });
        own.has_failed.store(1, SeqCst);
    });
    common::isolated(|| {
        kill_at_random(|worker, is_producer| {
            let mut child = role.spawn(&[&worker, &is_producer]);
            child.hear();
            child
        });
        assert_eq!(common::leftovers(), [""; 0]);
    });
}

fn kill_at_random(start: impl Fn(usize, bool) -> Child) {
    const WORKERS: usize = 6;
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(number("MAPMOOR_TEST_SEED", 1) as u64);
    let kills: usize = number("MAPMOOR_TEST_KILLS", common::fewer_if_emulated(200, 10));

    let size = (kills + WORKERS) * size_of::<Ledger>();
    let segment = Segment::create(Some(b"ledgers"), size as u64, &Default::default()).unwrap();
    let queue = Queue::create(Some(b"queue"), 64 << 10, &options(|it| it.keep_waiting = true));
    let (ledgers, queue) = (ledgers(&segment), queue.unwrap());
    let is_producer = |place: usize| place % 2 == 0;
    let mut workers: Vec<_> = (0..WORKERS).map(|it| (it, start(it, is_producer(it)))).collect();
    let mut dead_consumers = WORKERS / 2;
    for (next, ledger) in ledgers.iter().enumerate().skip(WORKERS) {
        thread::sleep(Duration::from_micros(random.u64(..2000)));
        let place = random.usize(..WORKERS);
        workers[place] = (next, start(next, is_producer(place)));
        dead_consumers += usize::from(!is_producer(place));
        if is_producer(place) && next % 10 == 0 {
            // More than the queue can hold, so both sides are at work.
            common::eventually(|| ledger.committed.load(SeqCst) > 512);
        }
    }
    drop(workers);
    drain(&queue).iter().for_each(|text| _ = note(text, ledgers));
    assert_no_space_is_lost(&queue);

    let (mut sent, mut lost) = (0, 0);
    for ledger in ledgers {
        assert_eq!(ledger.has_failed.load(SeqCst), 0, "a worker failed");
        let committed = ledger.committed.load(SeqCst) as usize;
        let arrived = |number: &usize| ledger.deliveries[*number].load(SeqCst) != 0;
        // The one after may have been published by a commit that never returned.
        assert!(!(committed + 1..MOST).any(|it| arrived(&it)), "a message that was not committed");
        (sent, lost) =
            (sent + committed, lost + committed - (0..committed).filter(arrived).count());
    }
    eprintln!("{kills} kills, {sent} messages, {lost} taken by {dead_consumers} dying consumers");
    // A consumer that dies takes with it at most the one that it has received and not yet counted.
    assert!(sent > 0 && lost <= dead_consumers, "{lost} messages were lost");
}
