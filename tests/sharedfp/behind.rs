//! Writers that race, die or exit, and writes that fail late.

use std::thread;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::sharedfp::Access;
use tempfile::tempdir;

use crate::Job;
use crate::common::{self, Child, assert_fails, say};

const LEN: usize = 40;

fn record(writer: u32, number: u32) -> Vec<u8> {
    [(writer + 1).to_le_bytes(), number.to_le_bytes()].concat().repeat(LEN / 8)
}

/// Checks that each writer's records are whole and in order, and counts them and then the holes.
fn count_records<const WRITERS: usize>(contents: &[u8]) -> ([u32; WRITERS], u32) {
    let (mut counts, mut holes) = ([0; WRITERS], 0);
    for found in contents.chunks(LEN) {
        match found[0].checked_sub(1) {
            None => holes += 1,
            Some(writer) => {
                assert_eq!(found, record(writer.into(), counts[writer as usize]));
                counts[writer as usize] += 1;
            }
        }
    }
    (counts, holes)
}

#[test]
fn racing_threads_of_racing_processes_lose_no_record() {
    let role = Job::role("writer", |file, rank, count| {
        let write = |writer| {
            (0..count as u32).for_each(|number| file.write(&record(writer, number)).unwrap())
        };
        thread::scope(|scope| {
            (0..2).for_each(|index| drop(scope.spawn(move || write(rank * 2 + index))))
        });
        file.close().unwrap();
    });
    let folder = tempdir().unwrap();
    for (write_behind, count) in [(false, 3000), (true, 30_000)] {
        let job = Job::new(&folder, 3, write_behind);
        let ranks: Vec<_> = (0..3).map(|rank| job.spawn(&role, rank, count.into())).collect();
        ranks.into_iter().for_each(Child::finish);
        assert_eq!(count_records(&job.contents()), ([count; 6], 0));
    }
}

#[test]
fn records_wait_until_a_flush_by_any_rank() {
    let role = Job::role("writer", |file, _, _| {
        say(format!("{:?}", file.write(b"theirs")));
        common::listen();
    });
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 2, true);
    let (mut other, file) = (job.spawn(&role, 1, 0), job.open(0).unwrap());
    assert_eq!(other.hear(), "Ok(())");
    assert_eq!(job.contents(), b"");
    other.kill();
    file.flush().unwrap();
    assert_eq!(job.contents(), b"theirs");
}

#[test]
fn a_killed_writer_hangs_nobody_and_costs_no_finished_record() {
    let victim = Job::role("victim", |file, _, _| {
        say("writing");
        for number in 0.. {
            file.write(&record(1, number)).unwrap();
            // Often, so that many kills land inside a flush.
            if number % 50 == 0 {
                file.flush().unwrap();
            }
        }
    });
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..common::fewer_if_emulated(25, 3) {
        let job = Job::new(&folder, 2, true);
        let (mut victim, file) = (job.spawn(&victim, 1, 0), job.open(0).unwrap());
        let delay = Duration::from_micros(random.u64(0..8000));
        victim.hear();
        thread::scope(|scope| {
            scope.spawn(|| (thread::sleep(delay), victim.kill()));
            (0..20_000).for_each(|number| file.write(&record(0, number)).unwrap());
        });
        assert_fails(file.close(), PeerGone, &["rank 1 died"]);
        // The victim may have taken a range for a record that it never finished.
        let ([survivor, _], holes) = count_records(&job.contents());
        assert!(survivor == 20_000 && holes <= 1, "{survivor} records, {holes} holes");
    }
}

#[test]
fn a_normal_exit_flushes() {
    let role = Job::role("leaver", |file, _, drops| {
        file.write(b"last words").unwrap();
        if drops == 0 {
            common::exit(0);
        }
    });
    let folder = tempdir().unwrap();
    for drops in [0, 1] {
        let job = Job::new(&folder, 1, true);
        job.spawn(&role, 0, drops).finish();
        assert_eq!(job.contents(), b"last words");
    }
}

#[test]
fn a_timer_flushes_while_the_program_does_nothing() {
    let role = common::role("writer", |arguments| {
        let mut job = Job::of(arguments.get(0), arguments.get(1), 1, false);
        job.options.write_behind = None;
        let file = job.open(0).unwrap();
        for count in 1..=2 {
            file.write(b"x").unwrap();
            while job.contents().len() < count {
                thread::sleep(Duration::from_millis(5));
            }
        }
        say("flushed");
    });
    let settings: [&[_]; 2] = [
        &[("MAPMOOR_FAST", "1")],
        &[("MAPMOOR_WRITE_BEHIND", "1"), ("MAPMOOR_FLUSH_INTERVAL", " 20 MS")],
    ];
    for settings in settings {
        let folder = tempdir().unwrap();
        let job = Job::new(&folder, 1, false);
        let mut command = role.command(&[], &[&job.path.display(), &job.name]);
        command.envs(settings.iter().copied());
        let mut child = Child::start(command);
        assert_eq!(child.hear(), "flushed");
        child.finish();
    }
}

#[test]
fn the_setting_turns_it_on_and_the_option_wins() {
    let role = common::role("writer", |arguments| {
        let mut job = Job::of(arguments.get(0), arguments.get(1), 1, false);
        job.options.write_behind = arguments.get::<String>(2).parse().ok();
        common::report(
            job.open(0).and_then(|file| file.write(b"x").map(|()| job.contents().is_empty())),
        );
    });
    let folder = tempdir().unwrap();
    let start = |setting: &str, option: &str| {
        let job = Job::new(&folder, 1, false);
        let mut command = role.command(&[], &[&job.path.display(), &job.name, &option]);
        command.env("MAPMOOR_WRITE_BEHIND", setting);
        Child::start(command)
    };
    for (setting, option, is_on) in [
        ("", "-", false),
        (" Yes ", "-", true),
        ("1", "false", false),
        ("OFF", "true", true),
        ("All", "-", true),
        ("relaxed", "-", true),
    ] {
        assert_eq!(start(setting, option).hear(), is_on.to_string());
    }
    start("maybe", "-").expect_failure(InvalidArgument, &["MAPMOOR_WRITE_BEHIND", "maybe"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_late_failure_reaches_every_rank_by_close_at_the_latest() {
    common::isolated(|| {
        common::shell("mount -o remount,size=64k /dev/shm");
        let job = Job { path: "/dev/shm/file".into(), ..Job::new(&tempdir().unwrap(), 2, true) };
        let words = ["4464 bytes", "offset 65536", "No space"];
        job.run(|rank| {
            let file = job.open(rank).unwrap();
            if rank == 0 {
                (0..70).for_each(|_| file.write(&[1; 1000]).unwrap());
            }
            assert_fails(file.close(), NoSpace, &words);
        });

        let file = Job { ranks: 1, ..job }.open(0).unwrap();
        (0..70).for_each(|_| file.write(&[1; 1000]).unwrap());
        assert_fails(file.flush(), NoSpace, &words);
        // It is told once; what can be written afterwards is.
        file.seek(0, mapmoor::sharedfp::Whence::Start).unwrap();
        file.write(b"fits").unwrap();
        file.advance(70_000).unwrap();
        file.write(b"lost").unwrap();
        assert_fails(file.read_ordered(&mut [0; 8]), NoSpace, &["offset 70004"]);
        assert_eq!(file.position(), 70_008);
        file.close().unwrap();
    });
}

#[test]
#[cfg(unix)]
fn a_forked_child_neither_queues_nor_closes_for_its_parent() {
    let role = Job::role("parent", |file, _, _| {
        let mut file = Some(file);
        common::in_fork(|| {
            let file = file.take().unwrap();
            assert_fails(file.write(b"child"), Denied, &["forked"]);
            assert_fails(file.read(&mut [0; 100]), Denied, &["forked"]);
            file.close().unwrap();
        });
        let file = file.unwrap();
        file.write_ordered(b"parent").unwrap();
        file.close().unwrap();
    });
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 1, true);
    job.spawn(&role, 0, 0).finish();
    assert_eq!(job.contents(), b"parent");
}

#[test]
fn a_rank_that_could_not_flush_for_the_others_is_refused() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 2, true);
    std::fs::write(&job.path, "").unwrap();
    job.run(|rank| {
        let mut job = job.clone();
        job.options.access = if rank == 0 { Access::ReadWrite } else { Access::ReadOnly };
        assert_fails(job.open(rank), Mismatch, &["options"]);
    });
}

#[test]
fn writes_that_race_with_a_seek_do_not_overwrite_newer_data() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use mapmoor::sharedfp::Whence;
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 1, true);
    let (file, newer) = (job.open(0).unwrap(), vec![7; 1 << 20]);
    for _ in 0..common::fewer_if_emulated(100, 5) {
        let is_racing = AtomicBool::new(true);
        thread::scope(|scope| {
            scope.spawn(|| {
                let records = (0..10_000).take_while(|_| is_racing.load(Relaxed));
                records.for_each(|_| file.write(&[1; 8]).unwrap());
            });
            while file.position() < 800 {
                thread::yield_now();
            }
            file.seek(0, Whence::Start).unwrap();
            is_racing.store(false, Relaxed);
        });
        // So large a record goes directly, over the range of any from before the seek.
        let start = file.position() as usize;
        file.write(&newer).unwrap();
        file.seek(0, Whence::Start).unwrap();
        assert!(job.contents()[start..][..newer.len()] == newer);
    }
}
