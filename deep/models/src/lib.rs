//! Runs the library's lock-free files, unchanged, in every order that loom can find.
#![cfg(test)]
#![allow(dead_code, reason = "the models need only part of each file")]
#![allow(clippy::useless_conversion, reason = "a buffer to fill is a plain slice here")]

#[path = "../../../src/group/barrier.rs"]
mod barrier;
#[path = "../../../src/arena/cursor.rs"]
mod cursor;
#[allow(unused_imports, unused_macros)]
#[path = "../../../src/error.rs"]
mod error;
#[path = "../../../src/queue"]
mod queue {
    pub mod heap;
    pub mod protocol;
}
#[path = "../../../src/sharedfp"]
mod sharedfp {
    pub mod layout;
    pub mod position;
    pub mod ring;
}

mod of_barrier;
mod of_lock;
mod of_queue;
mod of_ranges;
mod of_ring;
mod sync;
mod sys;

use error::{Error, ErrorKind, Result};
use loom::thread;

/// Checks every order in which threads are preempted at most `preemptions` times.
fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}

/// Runs `body` as each of `count` ranks at once, and gives their results.
fn ranks<S: 'static, T: 'static>(
    count: u32,
    shared: &std::rc::Rc<S>,
    body: fn(&S, u32) -> T,
) -> Vec<T> {
    let start = |rank| {
        let shared = shared.clone();
        thread::spawn(move || body(&shared, rank))
    };
    let others: Vec<_> = (1..count).map(start).collect();
    let first = body(shared, 0);
    [first].into_iter().chain(others.into_iter().map(|it| it.join().unwrap())).collect()
}
