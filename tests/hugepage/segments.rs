//! Huge pages behind shm and arena, checked against what the kernel says.

use std::ptr::NonNull;

use mapmoor::ErrorKind::*;
use mapmoor::HugePages::{self, *};
use mapmoor::Result;
use mapmoor::arena::{self, Arena};
use mapmoor::hugepage::system;
use mapmoor::shm::{self, Backend, Shm};

use crate::common::{assert_fails, role};
use crate::machine::{self, Mapping, assume, assume_pages, free_pages, with_pool};
use crate::{MIB, alone, bytes};

const BACKENDS: [Backend; 4] =
    [Backend::Anonymous, Backend::SystemV, Backend::Private, Backend::Posix];
/// Not a whole number of huge pages.
const SIZE: u64 = 5 * MIB;

fn get(name: &str, rank: u32, ranks: u32, backend: Backend, huge: HugePages) -> Result<Shm> {
    let mut options = shm::Options::default();
    (options.backend, options.huge_pages) = (backend, Some(huge));
    Shm::get(name, rank, ranks, SIZE, &options)
}

fn get_alone(backend: Backend, huge: HugePages) -> Result<Shm> {
    get(&shm::unique_name()?, 0, 1, backend, huge)
}

fn create(huge: Option<HugePages>) -> Result<Arena> {
    let mut options = arena::Options::default();
    options.huge_pages = huge;
    Arena::create(0, SIZE, &options)
}

/// Uses every byte, and gives how many are in reserved and in transparent huge pages.
fn huge_bytes(start: NonNull<u8>) -> [u64; 2] {
    assert!(bytes(start, SIZE) == vec![0; SIZE as usize]);
    let mapping = Mapping::at(start);
    [["Private_Hugetlb", "Shared_Hugetlb"], ["AnonHugePages", "ShmemPmdMapped"]]
        .map(|fields| fields.iter().map(|field| mapping.bytes(field)).sum())
}

fn huge_bytes_of(arena: &Arena) -> [u64; 2] {
    huge_bytes(arena.view(0, SIZE).unwrap())
}

fn assume_pool_and_collapse(count: u64) {
    assume_pages(count);
    assume(system::transparent().unwrap().shared == "never", "shmem_enabled is not the default");
    let has_collapse = unsafe { libc::madvise(std::ptr::null_mut(), 0, 25) } == 0;
    assume(has_collapse, "this kernel has no MADV_COLLAPSE");
}

/// Runs two ranks, and gives what `huge_bytes` says in each.
fn two_ranks(backend: Backend, huge: HugePages) -> [[u64; 2]; 2] {
    let name = &shm::unique_name().unwrap();
    let rank = |rank| move || huge_bytes(get(name, rank, 2, backend, huge).unwrap().address());
    std::thread::scope(|scope| [0, 1].map(|it| scope.spawn(rank(it))).map(|it| it.join().unwrap()))
}

#[test]
fn with_no_set_up_every_rank_gets_transparent_pages_if_it_asks() {
    alone(|| {
        assume_pool_and_collapse(0);
        // A named segment has just the size asked for, so its last part stays small.
        for (backend, mib) in [(Backend::Anonymous, 6), (Backend::SystemV, 4), (Backend::Posix, 4)]
        {
            for _ in 0..10 {
                assert_eq!(two_ranks(backend, Require), [[0, mib * MIB]; 2], "{backend:?}");
            }
        }
        assert_eq!(
            huge_bytes(get_alone(Backend::Private, Require).unwrap().address()),
            [0, 6 * MIB]
        );
        assert_eq!(two_ranks(Backend::Anonymous, Off), [[0, 0]; 2]);
    });
}

#[test]
fn reserved_pages_come_first_and_go_back() {
    with_pool(6, || {
        assume_pool_and_collapse(6);
        for backend in &BACKENDS[..3] {
            assert_eq!(two_ranks(*backend, Prefer), [[6 * MIB, 0]; 2], "{backend:?}");
        }
        let arenas = [(); 3].map(|()| create(Some(Require)).unwrap());
        assert_eq!(
            arenas.each_ref().map(huge_bytes_of),
            [[6 * MIB, 0], [6 * MIB, 0], [0, 6 * MIB]]
        );
        drop(arenas);
        assert_eq!(free_pages(), 6);
    });
}

#[test]
fn a_reader_of_an_arena_gets_its_huge_pages_without_asking() {
    let reader = role("reader", |arguments| {
        let mut options = arena::Options::default();
        options.read_only = true;
        let arena = Arena::attach(arguments.get(0), 0, &options).unwrap();
        assert_eq!((arena.size(), huge_bytes_of(&arena)), (SIZE, [0, 6 * MIB]));
    });
    alone(|| {
        assume_pool_and_collapse(0);
        let arena = create(Some(Prefer)).unwrap();
        reader.spawn(&[&arena.key()]).finish();
    });
}

#[test]
fn on_an_old_kernel_prefer_falls_back_and_require_fails() {
    alone(|| {
        assume_pool_and_collapse(0);
        machine::act_as_an_old_kernel();
        let words = ["required", "Linux 6.1", "3 needed, 0 free", "nr_hugepages"];
        for backend in [Backend::Anonymous, Backend::SystemV, Backend::Posix] {
            assert_eq!(huge_bytes(get_alone(backend, Prefer).unwrap().address()), [0, 0]);
            assert_fails(get_alone(backend, Require), NoSpace, &words);
        }
        assert_fails(create(Some(Require)), NoSpace, &words);
    });
}

#[test]
fn a_cgroup_limit_is_a_fallback() {
    machine::with_cgroup_limit(|| {
        assume_pool_and_collapse(8);
        for backend in BACKENDS {
            assert_eq!(huge_bytes(get_alone(backend, Prefer).unwrap().address())[0], 0);
        }
        assert_eq!(huge_bytes_of(&create(Some(Require)).unwrap()), [0, 6 * MIB]);
    });
}

#[test]
fn the_environment_sets_the_default_and_a_fallback_is_logged() {
    let creator = role("creator", |arguments| {
        if arguments.get(0) {
            machine::forbid_transparent_pages();
        }
        create(Some(Off)).unwrap();
        eprintln!(
            "{:?}",
            create(None).map(|arena| huge_bytes_of(&arena)).map_err(|it| it.to_string())
        );
    });
    alone(|| {
        assume_pool_and_collapse(0);
        for (value, is_forbidden, expected) in [
            (" Prefer ", false, "has huge pages\nOk([0, 6291456])"),
            ("OFF", false, "Ok([0, 0])"),
            ("1", true, "fell back on small pages"),
            ("require", true, "huge pages are required"),
            ("2M", false, "bad MAPMOOR_HUGE_PAGES"),
        ] {
            let mut command = creator.command(&[], &[&is_forbidden]);
            let output = command.env("MAPMOOR_HUGE_PAGES", value).env("MAPMOOR_LOG", "1").output();
            let log = String::from_utf8(output.unwrap().stderr).unwrap();
            assert!(log.contains(expected), "{value}: {log}");
        }
    });
}
