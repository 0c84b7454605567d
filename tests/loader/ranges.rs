//! The bytes that loads give, and how long they last.

use std::thread;

use mapmoor::ErrorKind::*;
use mapmoor::loader::Mode;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::common::{self, assert_fails};
use crate::{MIB, MODES, Sample};

#[test]
fn random_ranges_outlive_the_loader_and_are_freed_anywhere() {
    let sample = Sample::new(5 * MIB + 123);
    let modes = select(&[Mode::Lazy, Mode::TryLock, Mode::Prefetch]);
    // Each load's size, its place, and its turn to be freed.
    let load = (common::any_size(19).prop_map(|size| size - 1), any::<Index>(), any::<u16>());
    common::for_all(12, (modes, vec(load, 0..400)), |(mode, loads)| {
        let loader = sample.open(mode);
        let load = |&(size, place, turn): &(u64, Index, u16)| {
            let offset = place.index((loader.size() - size + 1) as usize) as u64;
            let mut copy = vec![0; size as usize];
            loader.load_into(offset, &mut copy).unwrap();
            assert!(copy == sample.at(offset, size));
            (turn, sample.at(offset, size), loader.load(offset, size).unwrap())
        };
        let per_thread = loads.len() / 4 + 1;
        let mut loaded: Vec<_> = thread::scope(|scope| {
            let start =
                |share| scope.spawn(move || <[_]>::iter(share).map(load).collect::<Vec<_>>());
            let threads: Vec<_> = loads.chunks(per_thread).map(start).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        drop(loader);
        loaded.sort_by_key(|&(turn, ..)| turn);
        thread::scope(|scope| {
            while !loaded.is_empty() {
                let share = loaded.split_off(loaded.len().saturating_sub(per_thread));
                scope.spawn(|| share.into_iter().for_each(|(_, bytes, it)| assert!(*bytes == *it)));
            }
        });
    });
}

#[test]
fn ranges_end_at_the_end_of_the_file() {
    let sample = Sample::new(5000);
    for mode in MODES {
        let loader = sample.open(mode);
        let last = loader.load(4000, 1000).unwrap();
        assert!(*last == *sample.at(4000, 1000));
        assert_eq!(last.is_locked(), matches!(mode, Mode::Lock | Mode::TryLock));
        assert!(loader.load(5000, 0).unwrap().is_empty());
        for (offset, size) in [(5001, 0), (4000, 1001), (200, u64::MAX - 100), (u64::MAX, 1)] {
            assert_fails(loader.load(offset, size), OutOfRange, &["pass the end, at 5000"]);
        }
        assert_fails(loader.load_into(5001, &mut []), OutOfRange, &["5001"]);
    }
}

/// Windows does not let a mapped file be truncated.
#[cfg(unix)]
#[test]
fn a_truncated_file_is_an_error_not_a_fault() {
    // Near the end of a page of any size: qemu makes its larger pages out of small ones.
    const LEFT: u64 = 65_000;
    for mode in MODES {
        let sample = Sample::new(200_000);
        let part = |start| (start, sample.part(start, None, mode).unwrap());
        let loaders = [(0, sample.open(mode)), part(16), part(4)];
        sample.file.as_file().set_len(LEFT).unwrap();
        for (start, loader) in loaders {
            assert_fails(loader.load(150_000, 10), Io, &["truncated"]);
            assert_fails(loader.load(0, LEFT + 1 - start), Io, &["truncated"]);
            assert_fails(loader.load_into(150_000, &mut [0; 10]), Io, &["truncated"]);
            assert!(*loader.load(0, LEFT - start).unwrap() == *sample.at(start, LEFT - start));
        }
    }
}

#[test]
fn two_hundred_thousand_buffers_live_at_once() {
    if cfg!(windows) && common::is_emulated() {
        return common::skip("the emulator takes minutes over so many calls");
    }
    let sample = Sample::new(MIB);
    for start in [0, 4] {
        let loader = sample.part(start, None, Mode::Lazy).unwrap();
        let buffers: Vec<_> = (0..200_000).map(|i| loader.load(i * 5, 8).unwrap()).collect();
        assert!((0..).zip(&buffers).all(|(i, buffer)| **buffer == *sample.at(start + i * 5, 8)));
    }
}

#[test]
fn offsets_reach_past_4_gib() {
    if usize::BITS == 32 && common::is_emulated() {
        return common::skip(
            "the emulator cuts the offset of a 32-bit program's mapping to 32 bits",
        );
    }
    let marks = [0, (2 << 30) - 3, (4 << 30) - 3, (5 << 30) - 8];
    let sample = Sample::sparse(5 << 30, marks);
    for mode in MODES {
        let loader = sample.open(mode);
        for (mark, buffer) in marks.map(|mark| (mark, loader.load(mark, 8).unwrap())) {
            let mut copy = [0; 8];
            loader.load_into(mark, &mut copy).unwrap();
            assert_eq!([&*buffer, &copy], [mark.to_le_bytes(); 2]);
        }
    }
    let part = sample.part((5 << 30) - 16, None, Mode::Lazy).unwrap();
    assert_eq!(*part.load(8, 8).unwrap(), marks[3].to_le_bytes());
}
