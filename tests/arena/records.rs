//! Inserting and reading.

use std::thread;

use mapmoor::ErrorKind::*;
use mapmoor::arena::{Arena, Options};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{self, assert_fails, say};

pub fn create(size: u64) -> Arena {
    Arena::create(0, size, &Options::default()).unwrap()
}

pub fn attach(key: i32) -> mapmoor::Result<Arena> {
    Arena::attach(key, 0, &Options::default())
}

pub fn read(arena: &Arena, offset: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    arena.get(offset, &mut bytes).unwrap();
    bytes
}

#[test]
fn random_calls_agree_with_a_plain_vector() {
    // Sizes on both sides of where the trailer needs another page.
    let sizes = prop_oneof![1..300u64, 3711..=3713u64, Just(4096), 1..20_000u64];
    let records = vec((1..=u8::MAX, common::any_size(9)), 0..150);
    common::for_all(50, (sizes, records), |(size, records)| {
        let (arena, mut model) = (create(size), Vec::new());
        assert_eq!(attach(arena.key()).unwrap().size(), size);
        for (byte, len) in records {
            let record = vec![byte; len as usize];
            if (model.len() + record.len()) as u64 <= size {
                assert_eq!(arena.insert(&record).unwrap(), model.len() as u64);
                model.extend(record);
            } else {
                assert_fails(
                    arena.insert(&record),
                    NoSpace,
                    &[&format!("{} of {size}", size - model.len() as u64)],
                );
            }
        }
        model.resize(size as usize, 0);
        assert_eq!(read(&arena, 0, size as usize), model);
    });
}

#[test]
fn bad_calls_are_errors() {
    let arena = create(100);
    assert_fails(arena.insert(b""), InvalidArgument, &["empty"]);
    assert_fails(arena.get(0, &mut []), InvalidArgument, &["0 bytes"]);
    for (offset, size) in [(100, 1), (1, 100), (-8i64 as u64, 16), (8, u64::MAX)] {
        assert_fails(arena.view(offset, size), OutOfRange, &["end, at 100"]);
    }
    assert_fails(Arena::create(0, 0, &Options::default()), InvalidArgument, &["size is 0"]);
    assert_fails(Arena::create(0, u64::MAX, &Options::default()), OutOfRange, &["address"]);
    assert_fails(
        Arena::create_for_file("no such file", 1, &Options::default()),
        NotFound,
        &["no such file"],
    );
    assert_fails(
        Arena::attach(arena.key(), 101, &Options::default()),
        Mismatch,
        &["100 bytes", "101 bytes"],
    );
    assert_fails(attach(0), InvalidArgument, &["key 0"]);
}

#[test]
fn a_read_only_handle_views_but_cannot_insert() {
    let arena = create(100);
    let mut options = Options::default();
    options.read_only = true;
    let reader = Arena::attach(arena.key(), 10, &options).unwrap();
    let view = reader.view(2, 4).unwrap();
    arena.insert(b"a record").unwrap();
    // SAFETY: the view has four bytes, and nobody is writing them now.
    assert_eq!(unsafe { view.cast::<[u8; 4]>().read() }, *b"reco");
    assert_fails(reader.insert(b"x"), Denied, &["read-only"]);
    assert_fails(reader.view(10, 1), OutOfRange, &["at 10"]);
}

#[test]
fn creating_with_a_key_in_use_attaches_without_owning() {
    let first = create(100);
    first.insert(b"one").unwrap();
    let second = Arena::create(first.key(), 100, &Options::default()).unwrap();
    assert_eq!(second.insert(b"two").unwrap(), 3);
    assert_fails(second.delete(), Denied, &["creator"]);
    drop(second);
    assert_eq!(read(&attach(first.key()).unwrap(), 0, 6), b"onetwo");
    let key = first.key();
    drop(first);
    assert_fails(attach(key), NotFound, &[&format!("{key:#010x}")]);
}

#[test]
fn two_servers_of_one_file_get_different_arenas() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let [first, second] = [b"1", b"2"].map(|graph| {
        let arena = Arena::create_for_file(file.path(), 10, &Options::default()).unwrap();
        arena.insert(graph).unwrap();
        arena
    });
    assert_eq!(read(&attach(first.key()).unwrap(), 0, 1), b"1");
    assert_eq!(read(&attach(second.key()).unwrap(), 0, 1), b"2");
}

#[test]
fn threads_and_processes_fill_it_without_overlap() {
    const EACH: usize = 5000;
    let role = common::role("writer", |arguments| {
        let (arena, first): (_, u8) = (&attach(arguments.get(0)).unwrap(), arguments.get(1));
        say("ready");
        common::listen();
        let write = move |tag| (0..EACH).for_each(|_| _ = arena.insert(&[tag; 7]).unwrap());
        thread::scope(|scope| {
            (first..first + 2).for_each(|tag| drop(scope.spawn(move || write(tag))))
        });
    });
    let arena = create(4 * 7 * EACH as u64);
    let mut writers = [0, 2].map(|first| role.spawn(&[&arena.key(), &first]));
    writers.iter_mut().for_each(|writer| drop(writer.hear()));
    writers.iter_mut().for_each(|writer| writer.tell("go"));
    writers.into_iter().for_each(common::Child::finish);
    let mut counts = [0; 4];
    for record in read(&arena, 0, arena.size() as usize).chunks(7) {
        assert_eq!(record, [record[0]; 7]);
        counts[record[0] as usize] += 1;
    }
    assert_eq!(counts, [EACH; 4]);
}

#[test]
fn a_writer_killed_in_an_insert_blocks_nobody_and_harms_no_record() {
    let role = common::role("writer", |arguments| {
        let (arena, record) = (attach(arguments.get(0)).unwrap(), vec![0xee; 1 << 20]);
        say("writing");
        // Nearly all its time goes on copying, so that is where the kill lands.
        (0..60).for_each(|_| _ = arena.insert(&record).unwrap());
        common::listen();
    });
    for _ in 0..5 {
        let arena = create(64 << 20);
        let mut writer = role.spawn(&[&arena.key()]);
        writer.hear();
        let mut offsets: Vec<_> = (0..2000).map(|_| arena.insert(b"survivor").unwrap()).collect();
        writer.kill();
        offsets.push(arena.insert(b"survivor").unwrap());
        assert!(offsets.iter().all(|&offset| read(&arena, offset, 8) == b"survivor"));
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn sizes_past_4_gib_work() {
    let arena = create(5 << 30);
    assert_eq!(arena.insert(b"first").unwrap(), 0);
    assert_eq!(read(&attach(arena.key()).unwrap(), (5 << 30) - 2, 2), [0, 0]);
}

#[test]
fn room_is_aligned_and_its_unused_end_is_given_back_if_it_is_last() {
    let arena = create(10_000);
    let mut reading = Options::default();
    reading.read_only = true;
    let reader = Arena::attach(arena.key(), 0, &reading).unwrap();
    arena.insert(b"x").unwrap();
    let ((first, data), (second, _)) =
        (arena.reserve(100, 64).unwrap(), arena.reserve(50, 4096).unwrap());
    assert_eq!((first, second, reader.used().unwrap()), (64, 4096, 4146));
    // SAFETY: the room has 100 bytes.
    unsafe { data.write_bytes(7, 10) };
    arena.commit(first, 100, 10).unwrap();
    assert_eq!((read(&reader, first, 10), reader.used().unwrap()), (vec![7; 10], 4146));
    assert_fails(arena.commit(second, 50, 51), OutOfRange, &["50 reserved"]);
    assert_fails(arena.commit(second, 51, 0), OutOfRange, &["end, at 4146"]);
    assert_fails(reader.commit(second, 50, 0), Denied, &["read-only"]);
    arena.commit(second, 50, 20).unwrap();

    assert_fails(arena.reserve(2000, 4096), NoSpace, &["1808 of 10000"]);
    assert_fails(arena.reserve(u64::MAX, 1), NoSpace, &[]);
    assert_fails(arena.reserve(0, 1), InvalidArgument, &["empty"]);
    for alignment in [0, 3, 8192] {
        assert_fails(arena.reserve(1, alignment), InvalidArgument, &["power of two"]);
    }
    assert_eq!(arena.insert(b"y").unwrap(), 4116);
}
