//! What is left after a crash, and what may be removed.

use std::fs::{self, File};
use std::io::ErrorKind::PermissionDenied;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use mapmoor::ErrorKind::*;
use mapmoor::inventory::{self, Kind};

use crate::common::{self, Child, assert_fails, isolated, leftovers};
use crate::rank::{self, Plan, SHARED, bytes};

const NAMED: [&str; 6] =
    ["posix", "posix+table", "posix+plain", "system-v", "system-v+table", "system-v+plain"];

fn crash(plan: &Plan, role: &common::Role) {
    let mut ranks = plan.meet(role);
    ranks[0].ask("store 0 42");
    ranks.into_iter().for_each(Child::kill);
}

fn control_file() -> File {
    let name = leftovers().into_iter().find(|name| name.contains("mapmoor-group")).unwrap();
    File::options().write(true).open(name).unwrap()
}

#[test]
fn releasing_frees_every_descriptor_mapping_and_name() {
    isolated(|| {
        for backend in SHARED.iter().chain(&["private"]) {
            let plan = Plan::new(backend, 1);
            drop(plan.get(0).unwrap());
            let before = common::held();
            (0..200).for_each(|_| drop(plan.get(0).unwrap()));
            assert_eq!((common::held(), leftovers()), (before, vec![]));
        }
    });
}

#[test]
fn the_default_back_end_has_no_name_to_leave() {
    let role = rank::role();
    isolated(|| {
        let plan = Plan::new("anonymous", 3);
        let listed = || {
            inventory::list().unwrap().into_iter().find(|entry| entry.name == plan.name.as_bytes())
        };
        let ranks = plan.meet(&role);
        assert_eq!(leftovers(), [""; 0]);
        assert!(
            listed().is_some_and(|entry| entry.kind == Kind::Anonymous && entry.size == plan.size)
        );
        drop(ranks);
        assert!(listed().is_none());
    });
}

#[test]
fn a_rerun_gets_zeros_in_place_of_a_crashed_run_s_bytes() {
    let role = rank::role();
    isolated(|| {
        for backend in NAMED {
            let plan = Plan::new(backend, 2);
            crash(&plan, &role);
            let segment = Plan { ranks: 1, size: 50_000, ..plan }.get(0).unwrap();
            assert_eq!(bytes(&segment)[0].load(Relaxed), 0, "{backend}");
        }
    });
}

#[test]
fn any_later_group_reclaims_stale_segments() {
    let role = rank::role();
    isolated(|| {
        for backend in NAMED {
            crash(&Plan::new(backend, 2), &role);
            assert_eq!(inventory::list().unwrap().iter().filter(|entry| entry.is_stale).count(), 1);
            Plan::new("posix", 1).start(&role, 0).finish();
            assert_eq!(leftovers(), [""; 0], "{backend}");
        }
    });
}

#[test]
fn a_crashed_group_s_segment_is_kept_while_any_process_holds_it() {
    let role = rank::role();
    isolated(|| {
        let plan = Plan::new("posix", 1);
        crash(&plan, &role);
        let holder = File::open(format!("/dev/shm{}", plan.name)).unwrap();
        // SAFETY: nothing reads the mapping.
        let mapping = unsafe { memmap2::Mmap::map(&holder) }.unwrap();
        drop(holder);
        assert_fails(plan.get(0), InUse, &["still holds"]);
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(leftovers().len(), 2);
        drop(mapping);
        assert_eq!(inventory::remove_stale().unwrap().len(), 1);
        assert_eq!(leftovers(), [""; 0]);
    });
}

#[test]
fn a_foreign_segment_is_never_removed_or_resized() {
    let role = rank::role();
    isolated(|| {
        let plan = Plan::new("posix", 1);
        let path = format!("/dev/shm{}", plan.name);
        fs::write(&path, [9; 10_000]).unwrap();
        assert_fails(plan.get(0), InUse, &["another program"]);

        let mixed = Plan { backend: "posix+plain".into(), ..plan };
        assert_fails(
            Plan { size: 100, ..mixed.clone() }.get(0),
            Mismatch,
            &["10000 bytes", "100 bytes"],
        );
        crash(&mixed, &role);
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(leftovers(), [path.as_str()]);
        assert_eq!(fs::read(&path).unwrap()[1..], [9; 9999]);
    });
}

#[test]
fn a_segment_that_took_over_a_crashed_group_s_name_is_foreign() {
    let role = rank::role();
    isolated(|| {
        let plan = Plan::new("posix", 1);
        let path = format!("/dev/shm{}", plan.name);
        crash(&plan, &role);
        fs::remove_file(&path).unwrap();
        fs::write(&path, [9; 10_000]).unwrap();
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(leftovers(), [path]);
    });
}

#[test]
fn without_a_table_a_rank_finds_what_an_earlier_one_left() {
    isolated(|| {
        for backend in ["posix+plain", "system-v+plain"] {
            let plan = Plan::new(backend, 2);
            bytes(&plan.get(0).unwrap())[5].store(42, Relaxed);
            assert!(inventory::remove_stale().unwrap().is_empty());
            assert_fails(Plan { size: 5, ..plan.clone() }.get(1), Mismatch, &["5 bytes"]);
            assert_eq!(bytes(&plan.get(1).unwrap())[5].load(Relaxed), 42);
        }
        // The names are the callers' to remove; nothing else is left.
        assert_eq!(leftovers().len(), 2);
    });
}

#[test]
fn want_of_space_is_an_error_with_the_numbers() {
    isolated(|| {
        common::shell("mount -o remount,size=1m /dev/shm && echo 1000000 >/proc/sys/kernel/shmmax");
        let get = |backend, size| Plan { size, ..Plan::new(backend, 1) }.get(0);
        assert_fails(
            get("posix", 2 << 20),
            NoSpace,
            &["2 MiB", "1020 KiB free of 1 MiB", "--shm-size"],
        );
        assert_fails(get("system-v", 2 << 20), NoSpace, &["2 MiB", "shmmax=1000000"]);
        if cfg!(target_pointer_width = "64") {
            assert_fails(get("anonymous", 1 << 50), NoSpace, &["1 PiB", "free"]);
            assert_fails(get("private", 1 << 50), NoSpace, &["1 PiB", "free"]);
        }
        assert_eq!(leftovers(), [""; 0]);

        // What has been granted is there, even once /dev/shm is full.
        let granted = get("posix", 512 << 10).unwrap();
        fs::write("/dev/shm/filler", vec![0; 1 << 20]).unwrap_err();
        for segment in [granted, get("anonymous", 8 << 20).unwrap()] {
            bytes(&segment).iter().step_by(4096).for_each(|byte| byte.store(1, Relaxed));
        }
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
#[ignore = "opt-in: cargo test --release --test shm -- --ignored"]
fn sizes_have_64_bits() {
    for backend in SHARED {
        let segment = Plan { size: 5 << 30, ..Plan::new(backend, 1) }.get(0).unwrap();
        assert_eq!(bytes(&segment).last().unwrap().swap(1, Relaxed), 0);
    }
}

#[test]
fn junk_in_control_data_is_an_error_for_newcomers_and_waiters() {
    let role = rank::role();
    isolated(|| {
        // The magic, the count of ranks, the name's length, the barrier's words, and a rank's state.
        for offset in [0, 12, 64, 384, 388, 448] {
            let plan = Plan::new("posix", 2);
            let mut ranks = plan.meet(&role);
            control_file().write_all_at(&[0x5a; 4], offset).unwrap();
            ranks[0].tell("barrier");
            ranks[0].expect_failure(Corrupt, &["junk"]);
            if !(384..448).contains(&offset) {
                assert_fails(plan.get(0), Corrupt, &["junk", "remove"]);
            }
            drop(ranks);
            common::shell("rm /dev/shm/*");
        }
    });
}

#[test]
fn a_later_format_is_refused_and_kept() {
    let role = rank::role();
    isolated(|| {
        let plan = Plan::new("posix", 1);
        crash(&plan, &role);
        control_file().write_all_at(&2u32.to_ne_bytes(), 8).unwrap();
        assert_fails(plan.get(0), Unsupported, &["format 2"]);
        assert!(inventory::remove_stale().unwrap().is_empty());
        assert_eq!(leftovers().len(), 2);
    });
}

#[test]
fn a_blank_file_with_our_kind_of_name_is_kept_while_another_program_has_it() {
    isolated(|| {
        for len in [0, 4096] {
            let theirs = File::create(format!("/dev/shm/mapmoor-group-{:032x}", 1)).unwrap();
            theirs.set_len(len).unwrap();
            drop(Plan::new("posix", 1).get(0).unwrap());
            mapmoor::inventory::remove_stale().unwrap();
            assert_eq!(leftovers().len(), 1);
            // Now it is just what a rank leaves that is killed as it begins.
            drop(theirs);
            mapmoor::inventory::remove_stale().unwrap();
            assert_eq!(leftovers(), [""; 0]);
        }
    });
}

#[test]
fn a_control_file_goes_once_its_ipc_namespace_has_and_not_before() {
    let (role, idler) =
        (rank::role(), common::role("idler", |_| drop((common::say(""), common::listen()))));
    let gc = common::role("gc", |_| common::say(mapmoor::inventory::remove_stale().unwrap().len()));
    isolated(|| {
        let mut keeper = Child::start(idler.command(&["unshare", "--ipc"], &[]));
        keeper.hear();
        let enter = ["nsenter", "--ipc", "--target", &keeper.id().to_string()];
        let mut rank = rank::started(Plan::new("system-v", 1).command(&role, &enter, 0));
        assert_eq!(rank.hear(), "ok");
        rank.kill();
        assert_eq!((mapmoor::inventory::remove_stale().unwrap().len(), leftovers().len()), (0, 1));
        let mut contained = Child::start(gc.command(&["unshare", "-pf", "--mount-proc"], &[]));
        assert_eq!((contained.hear(), leftovers().len()), ("0".into(), 1));
        keeper.finish();
        let is_open = |process: &fs::DirEntry| {
            let space = fs::metadata(process.path().join("ns/ipc"));
            process.file_name() == "1" || !space.is_err_and(|it| it.kind() == PermissionDenied)
        };
        if !fs::read_dir("/proc").unwrap().flatten().all(|process| is_open(&process)) {
            return common::skip("some of the machine's processes are hidden");
        }
        // Another test's new namespace may have the same number for a while.
        common::eventually(|| mapmoor::inventory::remove_stale().unwrap().len() == 1);
        assert_eq!(leftovers(), [""; 0]);
    });
}

#[test]
fn mpich2_s_ranks_meet_as_originals_do_where_there_is_no_room_for_a_control_file() {
    let role = rank::role();
    isolated(|| {
        for mount in ["size=4k", "ro"] {
            common::shell(&format!("mount -o remount,{mount} /dev/shm"));
            let _ = fs::write("/dev/shm/filler", [0; 4096]);
            let mut ranks = Plan::new("system-v+table", 2).meet(&role);
            ranks[0].ask("store 0 42");
            assert_eq!(ranks[1].ask("load 0"), "42");
            assert!(Plan::new("system-v", 1).get(0).is_err());
        }
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_check_of_free_memory_survives_a_missing_table_and_can_be_turned_off() {
    let role = rank::role();
    isolated(|| {
        // More than is unused, so that the table is read, but not more than the machine has. A
        // System V segment takes none of it until it is touched.
        let size = nix::sys::sysinfo::sysinfo().unwrap().ram_total() - 4096;
        let get = |table: &str, setting: &str| {
            fs::write("/dev/shm/meminfo", table).unwrap();
            let mut command = Plan { size, ..Plan::new("system-v", 1) }.command(&role, &[], 0);
            command.env("MAPMOOR_MEMORY_CHECK", setting);
            rank::started(command)
        };
        common::shell("touch /dev/shm/meminfo && mount --bind /dev/shm/meminfo /proc/meminfo");
        get("MemAvailable: 8 kB\n", "")
            .expect_failure(NoSpace, &["8 KiB", "MAPMOOR_MEMORY_CHECK=0"]);
        get("", "maybe").expect_failure(InvalidArgument, &["MAPMOOR_MEMORY_CHECK"]);
        assert_eq!(get("MemAvailable: 8 kB\n", " Off ").hear(), "ok");
        assert_eq!(get("", "").hear(), "ok");
    });
}
