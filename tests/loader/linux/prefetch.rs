//! The prefetch threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use mapmoor::loader::Mode;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use super::{alone, page_size, resident, status};
use crate::common::eventually;
use crate::{MIB, Sample};

/// How much of `range` is in the page cache.
fn cached(sample: &Sample, range: Range<u64>) -> u64 {
    let size = (range.end - range.start) as usize;
    let mut pages = vec![0u8; size / page_size() as usize];
    // SAFETY: nothing writes to the file, and `pages` has a byte for each page.
    unsafe {
        let map = memmap2::MmapOptions::new().offset(range.start).len(size).map(&sample.reopen());
        let map = map.unwrap();
        assert_eq!(libc::mincore(map.as_ptr().cast_mut().cast(), size, pages.as_mut_ptr()), 0);
    }
    pages.iter().filter(|&page| page & 1 == 1).count() as u64 * page_size()
}

#[test]
fn prefetch_follows_the_loads_and_adds_nothing_to_the_resident_set() {
    alone(|| {
        let sample = Sample::sparse(1 << 30, []);
        let loader = sample.open(Mode::Prefetch);
        let _untouched = loader.load(500 * MIB, 20 * MIB).unwrap();
        eventually(|| cached(&sample, 500 * MIB..540 * MIB) == 40 * MIB);
        eventually(|| resident(&sample) == 0);
        drop(loader);
        assert!(cached(&sample, 0..1 << 30) < 100 * MIB);
    });
}

#[test]
fn threads_start_only_when_asked_take_no_signals_and_stop_at_close() {
    alone(|| {
        let (sample, threads) = (Sample::sparse(1 << 30, []), status("Threads:"));
        for mode in [Mode::Lazy, Mode::Lock, Mode::TryLock] {
            let _loader = sample.open(mode);
            assert_eq!(status("Threads:"), threads);
        }
        let loader = sample.open(Mode::Prefetch);
        let workers_with_signals_blocked = || {
            let tasks = fs::read_dir("/proc/self/task").unwrap();
            let tasks =
                tasks.map(|it| fs::read_to_string(it.unwrap().path().join("status")).unwrap());
            tasks.filter(|it| it.contains("mapmoor-fetch") && it.contains("SigBlk:\tffff")).count()
        };
        eventually(|| workers_with_signals_blocked() == 4);
        let _buffer = loader.load(0, 1 << 30).unwrap();
        drop(loader);
        assert!(cached(&sample, 0..1 << 30) < 1 << 30);
        eventually(|| status("Threads:") == threads);
    });
}

#[test]
fn a_child_forked_in_the_middle_of_loads_can_load_and_close() {
    alone(|| {
        let sample = Sample::new(9 * MIB);
        let mut options = crate::options(Mode::TryLock);
        options.prefetch = Some(true);
        let loader = crate::map(sample.file.path(), &options).unwrap();
        let works = || *loader.load(MIB, 70_000).unwrap() == *sample.at(MIB, 70_000);
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    assert!(works());
                }
            });
            // SAFETY: the child has one thread, so it may end its copy of the loader; then it exits.
            let statuses = [(); 30].map(|()| unsafe {
                let ForkResult::Parent { child } = fork().unwrap() else {
                    libc::alarm(60);
                    let worked = works();
                    drop(std::ptr::read(&loader));
                    libc::_exit(i32::from(!worked));
                };
                waitpid(child, None).unwrap()
            });
            done.store(true, Relaxed);
            assert!(
                statuses.iter().all(|it| matches!(it, WaitStatus::Exited(_, 0))),
                "{statuses:?}"
            );
        });
    });
}
