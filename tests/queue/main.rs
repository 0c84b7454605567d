//! Queues between real processes.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod kills;
mod messages;
mod steps;

use std::time::Duration;

use mapmoor::queue::{Options, Queue, Received};
use mapmoor::{ErrorKind, Result};

const NOW: Duration = Duration::ZERO;
const FOREVER: Duration = Duration::MAX;

fn options(choose: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    choose(&mut options);
    options
}

/// A queue whose handle waits on when no producer is left.
fn create(capacity: u64) -> Queue {
    Queue::create(None, capacity, &options(|it| it.keep_waiting = true)).unwrap()
}

fn attach(token: &str) -> Queue {
    Queue::attach(token.as_bytes(), &Options::default()).unwrap()
}

fn send(queue: &Queue, bytes: &[u8], timeout: Duration) -> Result<()> {
    let mut room = queue.reserve(bytes.len() as u64, timeout)?;
    room.write(0, bytes)?;
    room.commit(bytes.len() as u64)
}

fn bytes(message: &Received) -> Vec<u8> {
    let mut bytes = vec![0; message.size() as usize];
    message.read(0, &mut bytes).unwrap();
    bytes
}

/// `None` for a timeout.
fn in_time<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Timeout, "{error}")).ok()
}

fn drain(queue: &Queue) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| in_time(queue.receive(NOW)).map(|message| bytes(&message))).collect()
}

/// Asserts that an empty queue has all of its space.
#[track_caller]
fn assert_no_space_is_lost(queue: &Queue) {
    drop(queue.reserve(queue.capacity(), NOW).unwrap());
}
