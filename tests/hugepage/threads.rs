//! Threads keep free slots for themselves, and that breaks no promise.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Barrier, mpsc};
use std::thread;

use mapmoor::hugepage::{self, CACHE_LIMIT, bytes_allocated};

use crate::common::fewer_if_emulated;
use crate::{MIB, alloc, alone, bytes, free, options};

fn address(block: NonNull<u8>) -> usize {
    block.as_ptr().expose_provenance()
}

fn block(address: usize) -> NonNull<u8> {
    NonNull::new(ptr::with_exposed_provenance_mut(address)).unwrap()
}

/// Runs `work` in another thread, and then `check` while that thread lives on and does nothing.
fn after_another_thread<T: Send>(work: impl FnOnce() -> T + Send, check: impl FnOnce(T)) {
    let ((report, hear), (_release, wait)) = (mpsc::channel(), mpsc::channel::<()>());
    thread::scope(|scope| {
        let _release = _release;
        scope.spawn(move || (report.send(work()), wait.recv()).0.unwrap());
        check(hear.recv().unwrap());
    });
}

/// 200 MiB of small blocks, in an order that leaves some in every chunk until the end.
fn shuffled_blocks() -> Vec<usize> {
    let lazy = options(|it| it.lazy = true);
    let take = |index: u64| address(hugepage::alloc(2048 << (index % 3), 0, &lazy).unwrap());
    let mut blocks: Vec<_> = (0..44_000).map(take).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut blocks);
    assert!(bytes_allocated() >= 200 * MIB);
    blocks
}

fn free_all(blocks: Vec<usize>) {
    blocks.into_iter().map(block).for_each(free);
}

#[test]
fn the_cache_keeps_its_limit_whichever_thread_frees() {
    alone(|| {
        let check = || assert!(bytes_allocated() <= CACHE_LIMIT as u64, "{}", bytes_allocated());
        free_all(shuffled_blocks());
        check();
        after_another_thread(|| free_all(shuffled_blocks()), |()| check());
        after_another_thread(shuffled_blocks, |mut blocks| {
            let half = blocks.split_off(blocks.len() / 2);
            after_another_thread(|| free_all(half), |()| (free_all(blocks), check()).1);
        });
    });
}

#[test]
fn trim_takes_what_an_idle_thread_has_kept() {
    alone(|| {
        let work = || (1..1000).for_each(|size| free(alloc(size * 60)));
        after_another_thread(work, |()| {
            hugepage::trim();
            assert_eq!(bytes_allocated(), 0);
        });
    });
}

#[test]
fn a_block_that_one_thread_has_freed_is_refused_in_another() {
    alone(|| {
        let work = || {
            let blocks: Vec<_> = (0..100).map(|_| address(alloc(100))).collect();
            free_all(blocks[1..].to_vec());
            blocks
        };
        after_another_thread(work, |blocks| {
            free(block(blocks[0]));
            assert!(blocks.iter().all(|&it| unsafe { hugepage::free(block(it)) }.is_err()));
        });
    });
}

#[test]
fn of_two_frees_at_once_just_one_succeeds() {
    alone(|| {
        for _ in 0..fewer_if_emulated(300, 5) {
            let blocks: Vec<_> = (0..100).map(|_| address(alloc(64))).collect();
            let arrivals = AtomicUsize::new(0);
            let race = || {
                arrivals.fetch_add(1, Relaxed);
                while arrivals.load(Relaxed) < 2 {
                    thread::yield_now();
                }
                blocks.iter().filter(|&&it| unsafe { hugepage::free(block(it)) }.is_ok()).count()
            };
            let freed = thread::scope(|scope| {
                let other = scope.spawn(race);
                race() + other.join().unwrap()
            });
            assert_eq!(freed, blocks.len());
        }
    });
}

#[test]
fn blocks_stay_disjoint_while_another_thread_takes_the_caches_away() {
    alone(|| {
        let done = AtomicBool::new(false);
        let churn = |mark: u8| {
            let (mut random, mut live) = (fastrand::Rng::with_seed(mark.into()), Vec::new());
            while !done.load(Relaxed) || !live.is_empty() {
                if live.len() < random.usize(..50) && !done.load(Relaxed) {
                    let size = random.u64(1..300);
                    live.push(bytes(alloc(size), size));
                    live.last_mut().unwrap().fill(mark ^ size as u8);
                } else if !live.is_empty() {
                    let old = live.swap_remove(random.usize(..live.len()));
                    assert!(old.iter().all(|&byte| byte == mark ^ old.len() as u8));
                    free(NonNull::from(old).cast());
                }
            }
        };
        thread::scope(|scope| {
            (0..3).for_each(|mark| drop(scope.spawn(move || churn(mark))));
            for _ in 0..fewer_if_emulated(200, 10) {
                hugepage::trim();
                thread::yield_now();
            }
            done.store(true, Relaxed);
        });
        hugepage::trim();
        assert_eq!(bytes_allocated(), 0);
    });
}

#[test]
fn many_threads_share_a_few_pages() {
    alone(|| {
        let count = fewer_if_emulated(100, 20);
        let all_live = Barrier::new(count as usize);
        let work = || {
            let block = alloc(100);
            all_live.wait();
            free(block);
        };
        for _ in 0..3 {
            thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(work))));
        }
        assert!(bytes_allocated() <= 32 * MIB);
    });
}

#[test]
fn blocks_of_more_policies_than_threads_have_caches_for_stay_apart() {
    alone(|| {
        let mut pages = Vec::new();
        for (lazy, strict, node) in (0..8).map(|it| (it & 1 != 0, it & 2 != 0, it & 4 != 0)) {
            let options = options(|it| {
                (it.lazy, it.strict, it.numa_node) = (lazy, strict, node.then_some(0))
            });
            // Some are senseless, and others more than this system has.
            let Ok(first) = hugepage::alloc(64, 0, &options) else { continue };
            free(first);
            let again = hugepage::alloc(64, 0, &options).unwrap();
            assert!(!pages.contains(&(address(again) >> 21)));
            pages.push(address(again) >> 21);
        }
        assert!(pages.len() >= 2);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_way_to_fence_other_threads_they_keep_nothing() {
    alone(|| {
        crate::machine::refuse(libc::SYS_membarrier);
        after_another_thread(
            || (0..100).for_each(|_| free(alloc(100))),
            |()| {
                hugepage::trim();
                assert_eq!(bytes_allocated(), 0);
            },
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_that_loses_the_fence_leaves_the_caches_of_others_alone() {
    alone(|| {
        (0..100).for_each(|_| free(alloc(100)));
        let refused = || (crate::machine::refuse(libc::SYS_membarrier), hugepage::trim()).1;
        after_another_thread(refused, |()| assert_eq!(bytes_allocated(), 2 * MIB));
        (0..100).for_each(|_| free(alloc(100)));
        hugepage::trim();
        assert_eq!(bytes_allocated(), 0);
    });
}

#[test]
fn a_growing_heap_takes_back_what_a_quiet_thread_has_kept() {
    alone(|| {
        let kept = alloc(60_000);
        let kept_address = address(kept);
        after_another_thread(
            || free(block(kept_address)),
            |()| assert!((0..200).any(|_| alloc(60_000) == kept)),
        );
    });
}
