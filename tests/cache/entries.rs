//! What an entry depends on, and that it is whole or absent.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use mapmoor::ErrorKind;
use mapmoor::cache::{self, Entry};
use mapmoor::loader::{Loader, Options};

use crate::common::{
    Child, assert_fails, eventually, fewer_if_emulated, in_fork, is_sanitized, role, shell, skip,
};
use crate::{Home, MIB, assert_says, let_the_clock_tick, open, outcome, use_cache};

/// Changes the last byte in place, and puts the time back.
fn rewrite(path: &Path) {
    let (file, facts) = (File::options().write(true).open(path).unwrap(), path.metadata().unwrap());
    file.write_all_at(b"!", facts.len() - 1).unwrap();
    file.set_modified(facts.modified().unwrap()).unwrap();
}

#[test]
fn an_entry_is_for_one_recipe_and_one_state_of_its_source() {
    let home = Home::new();
    let model = home.model("model", MIB);
    assert_eq!([home.run(&model), home.run(&model)], ["made", "found"]);
    assert_eq!(outcome(home.command(&[], &model, "another")), "made");
    rewrite(&model);
    let_the_clock_tick();
    assert_eq!([home.run(&model), home.run(&model)], ["made", "found"]);
}

#[test]
fn each_source_counts_and_so_do_their_order_and_their_part_of_the_file() {
    let home = Home::new();
    let (a, b) = (open(home.model("a", 99)), open(home.model("b", 99)));
    let file = File::open(home.at("a")).unwrap();
    // SAFETY: nothing changes the file.
    let part = unsafe { Loader::map_file(file, 16, None, &Options::default()) }.unwrap();
    let all: [&[&Loader]; 4] = [&[&a], &[&a, &b], &[&b, &a], &[&part]];
    for (index, sources) in all.into_iter().enumerate() {
        Entry::open(sources, "", Some(&home.folder())).unwrap().publish().unwrap();
        eventually(|| home.kept().len() == index + 1);
    }
}

#[test]
fn another_processor_has_its_own_entry() {
    let home = Home::new();
    let has_qemu = std::process::Command::new("qemu-x86_64").arg("--version").output().is_ok();
    if !cfg!(target_arch = "x86_64") || !has_qemu || is_sanitized() {
        return skip("it needs the qemu-x86_64 emulator");
    }
    let model = home.model("model", 99);
    let on = |cpu| outcome(home.command(&["qemu-x86_64", "-cpu", cpu], &model, "copy"));
    assert_eq!([on("max"), on("max,-avx2"), on("max")], ["made", "made", "found"]);
}

#[test]
fn nothing_is_kept_of_a_source_that_could_change_within_the_same_tick() {
    let home = Home::new();
    // On a busy machine the tick may pass by itself.
    eventually(|| {
        let before = Instant::now();
        fs::write(home.at("model"), "fresh").unwrap();
        let model = open(home.at("model"));
        let is_within_a_tick = before.elapsed() < Duration::from_millis(10);
        let_the_clock_tick();
        let entry = Entry::open(&[&model], "", Some(&home.folder()));
        is_within_a_tick.then(|| assert_fails(entry, ErrorKind::InUse, &["a moment"])).is_some()
    });
}

#[test]
fn nothing_is_kept_of_a_source_that_is_open_for_writing() {
    let home = Home::new();
    let model = home.model("model", 99);
    let writer = File::options().write(true).open(&model).unwrap();
    assert_says(home.run(&model), "is open for writing");
    drop(writer);
    // Another test's child has a copy of the descriptor until it execs.
    eventually(|| home.run(&model) == "made");
}

#[test]
fn a_draft_is_refused_if_its_source_has_changed_meanwhile() {
    let home = Home::new();
    let path = home.model("model", 99);
    let (model, folder) = (open(&path), home.folder());
    let mut entry = Entry::open(&[&model], "", Some(&folder)).unwrap();
    rewrite(&path);
    assert_fails(entry.publish(), ErrorKind::Mismatch, &["has changed"]);
    assert_fails(Entry::open(&[&model], "", Some(&folder)), ErrorKind::Mismatch, &["has changed"]);
    assert!(home.files().is_empty());
}

#[test]
fn a_draft_that_is_not_published_leaves_nothing() {
    let home = Home::new();
    let entry = Entry::open(&[&open(home.model("model", 99))], "", Some(&home.folder())).unwrap();
    entry.file().write_all(b"half").unwrap();
    drop(entry);
    assert!(home.files().is_empty());
}

#[test]
fn a_damaged_entry_is_dropped_and_made_again() {
    let home = Home::new();
    let model = home.model("model", MIB);
    // Only root can write to an entry as it is, and a change of mode would be noticed by itself.
    let is_root = nix::unistd::geteuid().is_root();
    let unlock = |path: &Path| {
        if !is_root {
            shell(&format!("chmod u+w {path:?}"));
        }
    };
    let cut = |path: &Path| File::options().write(true).open(path).unwrap().set_len(30).unwrap();
    let remove = |path: &Path| fs::remove_file(path).unwrap();
    let junk = |path: &Path| fs::write(path, [0xff; 200]).unwrap();
    let fifo = |path: &Path| shell(&format!("rm {path:?} && mkfifo {path:?}"));
    type Damage = fn(&Path);
    let cases: [(usize, Damage); 8] = [
        (0, rewrite),
        (0, cut),
        (0, remove),
        (0, fifo),
        (1, cut),
        (1, remove),
        (1, junk),
        (1, fifo),
    ];
    assert_eq!(home.run(&model), "made");
    for (which, damage) in cases {
        let file = &home.files()[which];
        unlock(file);
        damage(file);
        assert!(home.kept().is_empty());
        assert_eq!([home.run(&model), home.run(&model)], ["made", "found"]);
        assert_eq!(home.files().len(), 2);
    }
}

#[test]
fn racing_first_starts_leave_one_entry() {
    let home = Home::new();
    let model = home.model("model", 4 * MIB);
    let racers: Vec<_> = (0..8).map(|_| home.spawn(&model)).collect();
    for mut racer in racers {
        assert!(["made", "found"].contains(&&*racer.hear()));
        racer.finish();
    }
    assert_eq!((home.files().len(), &*home.run(&model)), (2, "found"));
}

#[test]
fn what_a_killed_writer_leaves_goes_at_the_next_start_of_any_model() {
    let home = Home::new();
    let (small, large) = (home.model("small", 99), home.model("large", 8 * MIB));
    let (mut delay, mut half_made) = (0, 0);
    eventually(|| {
        cache::clear(Some(&home.folder())).unwrap();
        home.run(&small);
        let victim = home.spawn(&large);
        eventually(|| home.files().len() > 2);
        std::thread::sleep(Duration::from_millis(delay));
        victim.kill();
        half_made += usize::from(home.files().len() > 2 * home.kept().len());
        assert_eq!(home.run(&small), "found");
        assert_eq!(home.files().len(), 2 * home.kept().len());
        assert!(["made", "found"].contains(&&*home.run(&large)));
        delay = (2 * delay + 1) % 63;
        half_made >= fewer_if_emulated(6, 2)
    });
}

#[test]
fn a_forked_child_neither_waits_for_its_parents_writing_nor_disturbs_it() {
    if is_sanitized() {
        return skip("a sanitizer takes the memory of a thread that the child lacks for a leak");
    }
    let forker = role("forker", |arguments| {
        let model = arguments.get::<std::path::PathBuf>(0);
        let _entry = use_cache(&model, "parent").unwrap();
        in_fork(|| std::process::exit(0));
    });
    let home = Home::new();
    let mut command = forker.command(&[], &[&home.model("model", 8 * MIB).display()]);
    command.env("MAPMOOR_CACHE_DIR", home.folder());
    Child::start(command).finish();
    assert_eq!(home.kept(), ["model"]);
}

#[test]
fn drafts_do_not_pile_up_behind_a_slow_disk() {
    let program = role("program", |arguments| {
        let path = arguments.get::<std::path::PathBuf>(0);
        let (model, folder) = (open(&path), path.with_file_name("cache"));
        let mut first = Entry::open(&[&model], "first", Some(&folder)).unwrap();
        // Stands for the slow disk.
        let lock = File::open(&folder).unwrap();
        let lock = nix::fcntl::Flock::lock(lock, nix::fcntl::FlockArg::LockExclusive).unwrap();
        first.file().set_len(600 << 20).unwrap();
        first.publish().unwrap();
        let second = || Entry::open(&[&model], "second", Some(&folder));
        assert_says(second().err().unwrap().to_string(), "600 MiB of drafts");
        // The write then fails at once.
        fs::remove_dir(&folder).unwrap();
        drop(lock);
        let elsewhere = path.with_file_name("elsewhere");
        eventually(|| Entry::open(&[&model], "second", Some(&elsewhere)).is_ok());
    });
    let home = Home::new();
    program.spawn(&[&home.model("model", 99).display()]).finish();
}
