//! What Windows does in its own way.
#![cfg(windows)]

mod common;

use common::{Child, assert_fails, say};
use mapmoor::ErrorKind::*;
use mapmoor::arena::{self, Arena};
use mapmoor::hugepage::{self, Backing, system};
use mapmoor::shm::{self, Backend, Shm};
use mapmoor::{HugePages, Result, inventory};

fn get(name: &str, change: impl FnOnce(&mut shm::Options)) -> Result<Shm> {
    let mut options = shm::Options::default();
    change(&mut options);
    Shm::get(name, 0, 1, 4 << 20, &options)
}

fn is_listed(name: &str) -> bool {
    inventory::list().unwrap().iter().any(|entry| entry.name == name.as_bytes())
}

#[test]
fn what_windows_lacks_is_refused_by_name() {
    let name = &shm::unique_name().unwrap();
    assert_fails(
        get(name, |it| it.backend = Backend::SystemV),
        Unsupported,
        &["System V", "windows"],
    );
    let open_to_others = get(name, |it| (it.backend, it.mode) = (Backend::Posix, Some(0o660)));
    assert_fails(open_to_others, Unsupported, &["0600"]);
    let mut options = arena::Options::default();
    options.mode = Some(0o660);
    assert_fails(Arena::create(0, 1, &options), Unsupported, &["0600"]);
    assert_fails(
        get(name, |it| it.huge_pages = Some(HugePages::Require)),
        Unsupported,
        &["huge pages are required"],
    );
}

#[test]
fn without_the_privilege_large_pages_fall_back_and_say_so() {
    let role = common::role("allocator", |_| {
        let block = hugepage::alloc(1 << 20, 0, &hugepage::Options::default()).unwrap();
        assert_eq!(hugepage::backing(block).unwrap(), (Backing::Small, 4096));
    });
    if !system::pools().is_empty() {
        return common::skip("this user may lock pages in memory");
    }
    let output = role.command(&[], &[]).env("MAPMOOR_LOG", "1").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    assert!(log.contains("fell back on small pages") && log.contains("SeLockMemory"), "{log}");
    let mut strict = hugepage::Options::default();
    strict.strict = true;
    assert_fails(hugepage::alloc(1, 0, &strict), NoSpace, &["SeLockMemoryPrivilege"]);
}

#[test]
fn a_killed_rank_s_segment_goes_with_it() {
    const BACKENDS: [Backend; 2] = [Backend::Anonymous, Backend::Posix];
    let role = common::role("holder", |it| {
        let segment =
            get(&it.get::<String>(0), |options| options.backend = BACKENDS[it.get::<usize>(1)])
                .unwrap();
        // SAFETY: the segment is not empty.
        unsafe { segment.address().write(7) };
        say("holding");
        common::listen();
    });
    for (index, backend) in BACKENDS.into_iter().enumerate() {
        let name = &shm::unique_name().unwrap()[1..];
        let mut holder = role.spawn(&[&name, &index]);
        holder.hear();
        assert!(is_listed(name));
        holder.kill();
        assert!(!is_listed(name));
        let fresh = get(name, |it| it.backend = backend).unwrap();
        // SAFETY: the segment is not empty.
        assert_eq!(unsafe { fresh.address().read() }, 0);
    }
}

#[test]
fn an_arena_s_key_goes_with_its_creator_but_its_memory_stays() {
    let options = &arena::Options::default();
    let role = common::role("creator", |_| {
        let arena = Arena::create(0, 100, options).unwrap();
        arena.insert(b"old").unwrap();
        say(arena.key());
        common::listen();
    });
    let first_bytes = |arena: &Arena| {
        let mut bytes = [0; 3];
        arena.get(0, &mut bytes).map(|()| bytes).unwrap()
    };
    for end in [Child::kill, Child::finish] {
        let mut creator = role.spawn(&[]);
        let key: i32 = creator.hear().parse().unwrap();
        let reader = Arena::attach(key, 0, options).unwrap();
        assert!(is_listed(&format!("{key:#010x}")));
        end(creator);
        let second = Arena::create(key, 100, options).unwrap();
        assert_eq!([first_bytes(&reader), first_bytes(&second)], [*b"old", [0; 3]]);

        second.delete().unwrap();
        let _third = Arena::create(key, 100, options).unwrap();
        drop(second);
        Arena::attach(key, 0, options).unwrap();
    }
}

#[test]
fn groups_and_arenas_leak_no_handle() {
    unsafe extern "system" {
        fn GetHandleInformation(handle: usize, flags: &mut u32) -> i32;
    }
    let handles = || {
        // SAFETY: any number may be tried. Wine does not count a process's handles.
        (4..4096).step_by(4).filter(|&it| unsafe { GetHandleInformation(it, &mut 0) } != 0).count()
    };
    let cycle = || {
        for backend in [Backend::Anonymous, Backend::Posix] {
            let (name, mut options) = (shm::unique_name().unwrap(), shm::Options::default());
            options.backend = backend;
            // The second pair disagrees, so that one rank fails with handles still on their way to it.
            for (sizes, is_ok) in [([1, 1], true), ([1, 2], false)] {
                let meet =
                    |rank: usize| Shm::get(&name, rank as u32, 2, sizes[rank], &options).is_ok();
                std::thread::scope(|scope| {
                    let other = scope.spawn(|| meet(1));
                    assert_eq!([meet(0), other.join().unwrap()], [is_ok; 2]);
                });
            }
        }
        let arena = Arena::create(0, 1, &arena::Options::default()).unwrap();
        Arena::attach(arena.key(), 0, &arena::Options::default()).unwrap();
    };
    let role = common::role("alone", |_| {
        cycle();
        let before = handles();
        (0..5).for_each(|_| cycle());
        assert_eq!(handles(), before);
    });
    role.spawn(&[]).finish();
}
