//! The arena's cursor and the file pointer, near their limits.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use crate::cursor::Cursor;
use crate::sharedfp::position::{MAX_POSITION, Position};
use crate::sys::sync::AtomicU64;
use crate::{explore, ranks};

/// The ranges that were given out follow each other from `start`, and the word is at their end.
fn assert_tiled(taken: Vec<Option<Range<u64>>>, start: u64, word: u64, limit: u64) {
    let mut taken: Vec<_> = taken.into_iter().flatten().collect();
    taken.sort_by_key(|range| range.start);
    let end = taken.iter().fold(start, |next, range| {
        assert_eq!(range.start, next);
        range.end
    });
    assert_eq!(word, end);
    assert!(end <= limit);
}

#[test]
fn an_arena_gives_each_byte_once_and_refuses_only_what_does_not_fit() {
    explore(4, || {
        let word = Rc::new(AtomicU64::new(0));
        let taken = ranks(3, &word, |word, rank| {
            let len = [3, 4, 6][rank as usize];
            Cursor::new(word, 10).advance(len, 1, 10).ok().map(|start| start..start + len)
        });
        assert_eq!(taken.iter().flatten().count(), 2);
        assert_tiled(taken, 0, word.load(Relaxed), 10);
    });
}

#[test]
fn a_pointer_gives_each_byte_once_while_calls_that_pass_its_limit_are_undone() {
    explore(4, || {
        let word = Rc::new(Position::default());
        word.set(MAX_POSITION - 10);
        let taken = ranks(3, &word, |word, rank| {
            let amount = [3, 4, 11][rank as usize];
            word.take(amount).map(|start| start..start + amount)
        });
        assert_tiled(taken, MAX_POSITION - 10, word.get(), MAX_POSITION);
    });
}

#[test]
fn bytes_that_an_arena_s_writer_gives_back_pass_safely_to_the_next() {
    explore(4, || {
        let shared = Rc::new((AtomicU64::new(0), [0; 4].map(loom::cell::Cell::new)));
        ranks(2, &shared, |(word, bytes), rank| {
            let cursor = Cursor::new(word, 4);
            let start = cursor.advance(2, 1, 4).unwrap();
            bytes[start as usize..][..2].iter().for_each(|byte| byte.set(rank));
            cursor.give_back(start + 1..start + 2);
        });
    });
}
