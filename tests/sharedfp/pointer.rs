//! The pointer's own rules.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use mapmoor::ErrorKind::*;
use mapmoor::sharedfp::{Access, Options, Progress, SharedFile, Whence};
use tempfile::tempdir;

use crate::Job;
use crate::common::{self, assert_fails};

#[test]
fn the_pointer_starts_at_0_or_in_append_mode_at_the_end() {
    let folder = tempdir().unwrap();
    for (append, truncate, expected) in
        [(false, false, "ab34"), (true, false, "1234ab"), (true, true, "ab")]
    {
        let mut job = Job::new(&folder, 2, false);
        (job.options.append, job.options.truncate) = (append, truncate);
        fs::write(&job.path, "1234").unwrap();
        job.run(|rank| {
            let file = job.open(rank).unwrap();
            file.write_ordered(&[b'a' + rank as u8]).unwrap();
            file.close().unwrap();
        });
        assert_eq!(job.contents(), expected.as_bytes());
    }
}

#[test]
fn a_short_read_moves_the_pointer_by_the_whole_amount() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 1, false);
    fs::write(&job.path, "1234").unwrap();
    let (file, mut buffer) = (job.open(0).unwrap(), [0; 10]);
    assert_eq!((file.read(&mut buffer).unwrap(), file.position()), (4, 10));
    assert_eq!((file.read(&mut buffer).unwrap(), file.position()), (0, 20));
    assert_eq!(&buffer[..5], b"1234\0");
}

#[test]
fn each_open_has_its_own_pointer_whatever_the_file_is_called() {
    let folders = [tempdir().unwrap(), tempdir().unwrap()];
    let name = "n".repeat(if cfg!(windows) { 100 } else { 255 });
    let jobs = folders
        .each_ref()
        .map(|folder| Job { path: folder.path().join(&name), ..Job::new(folder, 1, false) });
    let files = jobs.each_ref().map(|job| job.open(0).unwrap());
    files.iter().for_each(|file| file.write(b"record").unwrap());
    assert_eq!(jobs.map(|job| job.contents()), [b"record"; 2]);
}

#[test]
fn the_pointer_has_63_bits_and_stays_when_refused() {
    let file =
        SharedFile::open_pointer(mapmoor::shm::unique_name().unwrap(), 0, 1, &Options::default())
            .unwrap();
    assert_eq!(
        (file.advance(1 << 31).unwrap(), file.advance_ordered(1 << 32).unwrap()),
        (0, 1 << 31)
    );
    assert_fails(file.advance(u64::MAX), OutOfRange, &["1 PiB"]);
    file.seek(i64::MAX - 1, Whence::Start).unwrap();
    assert_fails(file.advance(2), OutOfRange, &["2^63"]);
    assert_fails(file.advance_ordered(2), OutOfRange, &["2^63"]);
    assert_fails(file.seek(2, Whence::Current), OutOfRange, &["2^63"]);
    assert_eq!(file.advance(1).unwrap(), i64::MAX as u64 - 1);
    assert_fails(file.write(b"x"), Unsupported, &["without a file"]);
    assert_fails(file.seek(0, Whence::End), Unsupported, &["without a file"]);
}

#[test]
fn records_go_past_4_gib() {
    let folder = tempdir().unwrap();
    for write_behind in [false, true] {
        let file = Job::new(&folder, 1, write_behind).open(0).unwrap();
        file.seek(5 << 30, Whence::Start).unwrap();
        file.write(b"far").unwrap();
        file.seek(-3, Whence::End).unwrap();
        let mut buffer = [0; 3];
        assert_eq!(
            (file.read(&mut buffer).unwrap(), &buffer, file.position()),
            (3, b"far", (5 << 30) + 3)
        );
    }
}

#[test]
fn a_bad_collective_call_fails_in_every_rank_and_moves_nothing() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 3, false);
    job.run(|rank| {
        let mut job = job.clone();
        job.options.access = if rank == 2 { Access::WriteOnly } else { Access::ReadWrite };
        let file = job.open(rank).unwrap();
        file.seek(8, Whence::Start).unwrap();
        assert_fails(file.seek(-100, Whence::Current), OutOfRange, &["before the start"]);
        assert_fails(file.seek((rank / 2).into(), Whence::Start), Mismatch, &["ranks 0 and 2"]);
        let (kind, word) =
            if rank == 2 { (Denied, "only for writing") } else { (PeerGone, "rank 2") };
        assert_fails(file.read_ordered(&mut [0]), kind, &[word]);
        assert_eq!(file.position(), 8);
        let odd = if rank == 1 { file.seek(0, Whence::Start) } else { file.write_ordered(b"x") };
        assert_fails(odd, Mismatch, &["rank 1", "another collective call"]);
    });
}

#[test]
fn all_ranks_agree_that_an_open_failed() {
    let folder = tempdir().unwrap();
    let spoil = |change: fn(&mut Job), own, others, word| {
        let job = Job::new(&folder, 3, false);
        job.run(|rank| match (job.clone(), rank) {
            (mut job, 1) => {
                change(&mut job);
                assert_fails(job.open(1), own, &[]);
            }
            (job, _) => assert_fails(job.open(rank), others, &[word]),
        });
    };
    spoil(|job| job.path.set_file_name("missing/file"), NotFound, PeerGone, "rank 1");
    spoil(|job| job.path.set_file_name("another"), Mismatch, Mismatch, "file or options");
    spoil(|job| job.options.append = true, Mismatch, Mismatch, "file or options");

    let job = Job::new(&folder, 2, false);
    job.run(|rank| {
        assert_fails(
            Job::of(job.path.clone(), job.name.clone(), 2, rank == 0).open(rank),
            Mismatch,
            &[],
        )
    });
}

#[test]
fn only_files_with_offsets_open() {
    let folder = tempdir().unwrap();
    let mut job = Job::new(&folder, 1, false);
    job.options.access = Access::ReadOnly;
    assert_fails(job.open(0), NotFound, &[&job.name[1..]]);
    #[cfg(unix)]
    {
        nix::unistd::mkfifo(&job.path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_fails(job.open(0), InvalidArgument, &["no offsets"]);
        assert_fails(
            Job { path: folder.path().into(), ..job }.open(0),
            InvalidArgument,
            &["directory"],
        );
    }
}

#[test]
fn a_waiting_rank_drives_progress_which_can_end_the_wait() {
    let folder = tempdir().unwrap();
    let (job, calls) = (Job::new(&folder, 2, false), Arc::new(AtomicU32::new(0)));
    let (is_open, has_left) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
    job.run(|rank| {
        if rank == 0 {
            let (mut job, calls, stops) = (job.clone(), calls.clone(), is_open.clone());
            job.options.progress = Some(Progress::new(move || {
                calls.fetch_add(1, Relaxed);
                if stops.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            }));
            let file = job.open(0).unwrap();
            is_open.store(true, Relaxed);
            assert_fails(file.write_ordered(b"x"), Cancelled, &["progress"]);
            drop(file);
            has_left.store(true, Relaxed);
        } else {
            // Like a peer that needs a message from the waiting rank before it can go on.
            common::eventually(|| calls.load(Relaxed) >= 10);
            let file = job.open(1).unwrap();
            common::eventually(|| has_left.load(Relaxed));
            assert_fails(file.close(), PeerGone, &["rank 0"]);
        }
    });
}

#[test]
fn a_death_fails_collective_calls_but_not_the_others() {
    let role = Job::role("idler", |_file, _, _| drop(common::listen()));
    let folder = tempdir().unwrap();
    let job = Job::new(&folder, 2, false);
    let (victim, file) = (job.spawn(&role, 1, 0), job.open(0).unwrap());
    victim.kill();
    assert_fails(file.write_ordered(b"x"), PeerGone, &["rank 1 died"]);
    file.write(b"alone").unwrap();
    assert_fails(file.close(), PeerGone, &["rank 1 died"]);
    assert_eq!(job.contents(), b"alone");
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_write_says_how_much_was_written() {
    common::isolated(|| {
        common::shell("mount -o remount,size=64k /dev/shm");
        let job = Job::new(&tempdir().unwrap(), 1, false);
        let file = Job { path: "/dev/shm/file".into(), ..job }.open(0).unwrap();
        assert_fails(file.write(&[1; 100_000]), NoSpace, &["65536 of 100000 bytes", "offset 0"]);
        assert_fails(file.write(b"x"), NoSpace, &["0 of 1 bytes", "offset 100000"]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn thousands_of_opens_leak_nothing() {
    common::isolated(|| {
        let folder = tempdir().unwrap();
        let cycle =
            |count: u32| Job::new(&folder, 1, count % 20 == 0).open(0).unwrap().close().unwrap();
        cycle(0);
        let before = common::held();
        (0..2000).for_each(cycle);
        assert_eq!((common::held(), common::leftovers()), (before, vec![]));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn many_pointers_take_few_descriptors_and_still_tell_the_living_from_the_dead() {
    use std::os::unix::process::CommandExt;

    use nix::sys::resource::{Resource::RLIMIT_NOFILE, setrlimit};
    let open = |rank, has_progress: bool| {
        let mut options = Options::default();
        options.progress = has_progress.then(|| Progress::new(|| ControlFlow::Continue(())));
        let open = |_| SharedFile::open_pointer("many", rank, 2, &options).unwrap();
        (0..100).map(open).collect::<Vec<_>>()
    };
    let role = common::role("peer", |_| {
        let pointers = open(1, false);
        // Several ticks, at which the other rank looks for this one.
        std::thread::sleep(std::time::Duration::from_millis(200));
        pointers[99].advance_ordered(1).unwrap();
        common::listen();
        panic!("{}", std::process::Command::new("cat").exec());
    });
    if common::is_emulated() {
        return common::skip("an emulator stands between the library and the kernel");
    }
    common::isolated(|| {
        setrlimit(RLIMIT_NOFILE, 1024, 1024).unwrap();
        for (has_progress, is_killed) in
            [(true, true), (false, true), (true, false), (false, false)]
        {
            let (mut peer, pointers) = (role.spawn(&[]), open(0, has_progress));
            assert!(common::held()[0] < 70);
            pointers[99].advance_ordered(1).unwrap();
            match is_killed {
                true => peer.kill(),
                false => peer.tell("exec"),
            }
            for pointer in [&pointers[0], &pointers[99]] {
                assert_fails(pointer.advance_ordered(1), PeerGone, &["rank 1 died"]);
            }
        }
    });
}

#[test]
fn a_wait_that_has_succeeded_for_the_others_is_not_cancelled() {
    let folder = tempdir().unwrap();
    let (job, stage) = (Job::new(&folder, 2, false), Arc::new(AtomicU32::new(0)));
    let reach = |stage: &AtomicU32, wanted| common::eventually(|| stage.load(Relaxed) >= wanted);
    job.run(|rank| {
        let (mut job, seen) = (job.clone(), stage.clone());
        // Once armed, it lets the other rank through, and only then asks to stop.
        let progress = Progress::new(move || match seen.compare_exchange(1, 2, Relaxed, Relaxed) {
            Ok(_) => {
                reach(&seen, 3);
                ControlFlow::Break(())
            }
            Err(_) => ControlFlow::Continue(()),
        });
        job.options.progress = (rank == 0).then_some(progress);
        let file = job.open(rank).unwrap();
        if rank == 0 {
            stage.store(1, Relaxed)
        } else {
            reach(&stage, 2)
        }
        file.write_ordered(&[b'a' + rank as u8]).unwrap();
        stage.store(3, Relaxed);
        file.close().unwrap();
    });
    assert_eq!(job.contents(), b"ab");
}
