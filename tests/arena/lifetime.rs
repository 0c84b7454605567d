//! Who owns a segment, who may enter it, and when it goes.

use std::ffi::CString;
use std::{fs, ptr};

use mapmoor::ErrorKind::*;
use mapmoor::arena::{Arena, Options};
use mapmoor::inventory;

use crate::common::{self, Child, assert_fails, isolated, leftovers};
use crate::records::{attach, create, read};

/// The size of the segment behind a small arena.
const SEGMENT: usize = 0xec0;

fn creator() -> common::Role {
    common::role("creator", |arguments| {
        let arena = Arena::create(arguments.get(0), 100, &Options::default());
        common::report(arena.as_ref().map_err(Clone::clone).and_then(|arena| arena.insert(b"old")));
        common::listen();
    })
}

/// Changes a segment, which it makes if need be, as a program without mapmoor would.
fn poke(key: i32, size: usize, mode: i32, offset: usize, bytes: &[u8]) {
    // SAFETY: the bytes lie within the segment.
    unsafe {
        let start = libc::shmat(libc::shmget(key, size, libc::IPC_CREAT | mode), ptr::null(), 0);
        assert_ne!(start as isize, -1);
        ptr::copy(bytes.as_ptr(), start.cast::<u8>().add(offset), bytes.len());
        libc::shmdt(start);
    }
}

fn modes() -> Vec<String> {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    table.lines().skip(1).map(|line| line.split_whitespace().nth(2).unwrap().into()).collect()
}

#[test]
fn the_derived_key_is_ftok_s() {
    isolated(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = CString::new(file.path().to_str().unwrap()).unwrap();
        let arena = Arena::create_for_file(file.path(), 1, &Options::default()).unwrap();
        // SAFETY: the path ends in NUL.
        assert_eq!(arena.key(), unsafe { libc::ftok(path.as_ptr(), 65) });
    });
}

#[test]
fn thousands_of_cycles_leak_nothing() {
    isolated(|| {
        drop(create(1));
        let before = common::held();
        (0..5000).for_each(|_| drop(attach(create(1).key()).unwrap()));
        assert_eq!((common::held(), leftovers()), (before, vec![]));
    });
}

#[test]
fn a_killed_creator_s_arena_is_reclaimed_by_the_next_create() {
    let role = creator();
    isolated(|| {
        let crash = |key: i32| assert_eq!(role.spawn(&[&key]).hear(), "0");
        crash(7);
        let rerun = Arena::create(7, 1 << 20, &Options::default()).unwrap();
        assert_eq!(read(&rerun, 0, 3), [0; 3]);
        drop(rerun);

        crash(8);
        role.spawn(&[&9]).finish();
        assert_eq!(leftovers(), [""; 0]);
    });
}

#[test]
fn an_orphan_is_kept_while_a_reader_holds_it() {
    let role = creator();
    isolated(|| {
        let mut server = role.spawn(&[&7]);
        server.hear();
        let reader = attach(7).unwrap();
        server.kill();
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(read(&Arena::create(7, 100, &Options::default()).unwrap(), 0, 3), b"old");
        drop(reader);
        assert_eq!(inventory::remove_stale().unwrap().len(), 1);
        assert_eq!(leftovers(), [""; 0]);
    });
}

#[test]
fn a_creator_killed_at_any_moment_leaves_only_what_can_be_reclaimed() {
    let role = common::role("churner", |_| {
        common::say("churning");
        loop {
            create(100);
        }
    });
    isolated(|| {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..common::fewer_if_emulated(100, 10) {
            let mut child = role.spawn(&[]);
            child.hear();
            std::thread::sleep(std::time::Duration::from_micros(random.u64(0..1000)));
            child.kill();
            inventory::remove_stale().unwrap();
            assert_eq!(leftovers(), [""; 0]);
        }
    });
}

#[test]
fn a_foreign_segment_is_read_but_never_written_or_removed() {
    isolated(|| {
        // The second is sized like one of ours.
        for (key, size) in [(7, 100), (8, SEGMENT)] {
            common::in_fork(|| poke(key, size, 0o700, 0, b"theirs"));
            let arena = Arena::create(key, 100, &Options::default()).unwrap();
            assert_eq!(read(&arena, 0, 6), b"theirs");
            assert_fails(arena.insert(b"ours"), Unsupported, &["did not make it"]);
        }
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(leftovers().len(), 2);
    });
}

#[test]
fn only_the_creator_deletes_and_only_its_own_segment() {
    isolated(|| {
        let mut older = Some(Arena::create(7, 100, &Options::default()).unwrap());
        common::in_fork(|| drop(older.take()));
        attach(7).unwrap();

        let older = older.unwrap();
        older.delete().unwrap();
        older.insert(b"still mapped").unwrap();
        let _newer = Arena::create(7, 100, &Options::default()).unwrap();
        drop(older);
        attach(7).unwrap();
    });
}

#[test]
fn junk_in_the_trailer_is_an_error() {
    isolated(|| {
        let spoil = |field: usize| {
            let arena = create(100);
            poke(arena.key(), SEGMENT, 0, SEGMENT - 64 + field, &[0x5a; 4]);
            arena
        };
        assert_fails(
            attach(spoil(0).key()).and_then(|arena| arena.insert(b"x")),
            Unsupported,
            &["trailer"],
        );
        let later = spoil(8);
        assert_fails(attach(later.key()), Unsupported, &["later mapmoor"]);
        let capacity = spoil(16);
        assert_fails(attach(capacity.key()), Corrupt, &["junk"]);
        assert_fails(spoil(24).insert(b"x"), Corrupt, &["junk"]);
    });
}

#[test]
fn want_of_space_is_an_error_with_the_numbers() {
    isolated(|| {
        if cfg!(target_pointer_width = "64") {
            assert_fails(
                Arena::create(0, 1 << 50, &Options::default()),
                NoSpace,
                &["1.0 PiB", "free"],
            );
        }
        common::shell("echo 1 >/proc/sys/kernel/shmmni");
        let _only = create(1);
        assert_fails(
            Arena::create(0, 1, &Options::default()),
            NoSpace,
            &["1 segments", "shmmni=1 "],
        );
    });
}

#[test]
fn the_mode_is_private_unless_set() {
    let role = creator();
    isolated(|| {
        let start = |mode: &str| {
            let mut command = role.command(&[], &[&7]);
            command.env("MAPMOOR_ARENA_MODE", mode);
            Child::start(command)
        };
        for (text, mode) in [("", "600"), ("0660", "660"), (" 644 ", "644"), ("0O666", "666")] {
            let mut child = start(text);
            assert_eq!((child.hear(), modes()), ("0".into(), vec![mode.into()]));
            child.finish();
        }
        for text in ["rw", "0680", "0060", "4755"] {
            start(text).expect_failure(InvalidArgument, &["MAPMOOR_ARENA_MODE"]);
        }
    });
}

#[test]
fn no_user_gets_into_another_s_arena_unasked() {
    let role = creator();
    if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        let as_other = |key: i32, mode: &str| {
            let mut command = role.command(&[], &[&key]);
            command.env(common::USER, "12345").env("MAPMOOR_ARENA_MODE", mode);
            Child::start(command)
        };
        let ours = create(100);
        as_other(ours.key(), "666").expect_failure(Denied, &[]);
        let mut bait = as_other(7, "666");
        bait.hear();
        assert_fails(Arena::create(7, 100, &Options::default()), Denied, &["user 12345"]);
    });
}

#[test]
fn an_exclusive_restart_never_gets_the_old_data() {
    let creator = creator();
    isolated(|| {
        let mut options = Options::default();
        options.exclusive = true;
        let mut server = creator.spawn(&[&7]);
        server.hear();
        let client = attach(7).unwrap();
        server.kill();
        assert_fails(Arena::create(7, 100, &options), InUse, &["still attached"]);
        assert_eq!(read(&client, 0, 3), b"old");
        drop(client);
        assert_eq!(Arena::create(7, 100, &options).unwrap().used().unwrap(), 0);
    });
}

#[test]
fn a_persistent_arena_stays_until_a_writer_deletes_it() {
    let (mut persistent, mut reading) = (Options::default(), Options::default());
    (persistent.persistent, reading.read_only) = (true, true);
    let creator = common::role("creator", |_| {
        Arena::create(7, 100, &persistent).unwrap().insert(b"old").unwrap();
    });
    isolated(|| {
        creator.spawn(&[]).finish();
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert!(
            inventory::list().unwrap().iter().any(|it| it.name == b"0x00000007" && !it.is_stale)
        );
        assert_eq!(Arena::create(7, 100, &persistent).unwrap().insert(b"new").unwrap(), 3);
        let reader = Arena::attach(7, 0, &reading).unwrap();
        assert_fails(reader.delete(), Denied, &["writer"]);
        attach(7).unwrap().delete().unwrap();
        assert_eq!(read(&reader, 0, 6), b"oldnew");
        drop(reader);
        assert_eq!(leftovers(), [""; 0]);

        let ordinary = create(100);
        assert_fails(
            Arena::create(ordinary.key(), 100, &persistent),
            Mismatch,
            &["not persistent"],
        );
    });
}
