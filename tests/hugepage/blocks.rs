//! Allocating, resizing and freeing, whatever the pages are.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::mpsc;
use std::thread;

use fastrand::Rng;
use mapmoor::ErrorKind::*;
use mapmoor::hugepage::{self, CACHE_LIMIT, Options, bytes_allocated};

use crate::common::assert_fails;
use crate::{MIB, alloc, alone, bytes, free, options};

/// A size below 2^`bits`, as likely to have any number of digits.
fn any_size(rng: &mut Rng, bits: u32) -> u64 {
    let least = 1 << rng.u32(..bits);
    rng.u64(least..2 * least)
}

#[test]
fn random_blocks_are_aligned_disjoint_and_keep_their_bytes() {
    alone(|| {
        let mut rng = Rng::with_seed(6);
        let mut ends = BTreeMap::new();
        let mut live: Vec<(NonNull<u8>, u64, u64, u8)> = Vec::new();
        for _ in 0..30_000 {
            let (size, mark) = (any_size(&mut rng, 21), rng.u8(..));
            let (block, alignment) = if live.len() < rng.usize(1..600) {
                let alignment = 1 << if rng.u8(..20) == 0 { rng.u32(..24) } else { rng.u32(..13) };
                (hugepage::alloc(size, alignment, &Options::default()).unwrap(), alignment)
            } else {
                let (old, old_size, alignment, mark) = live.swap_remove(rng.usize(..live.len()));
                ends.remove(&(old.addr().get() as u64));
                assert_eq!(bytes(old, old_size).last(), Some(&mark));
                if rng.u8(..4) > 0 {
                    free(old);
                    continue;
                }
                let kept = bytes(old, old_size.min(size)).to_vec();
                let block = unsafe { hugepage::realloc(old, size) }.unwrap();
                assert!(bytes(block, old_size.min(size)) == kept);
                (block, alignment)
            };
            let start = block.addr().get() as u64;
            assert_eq!(start % alignment.max(64), 0);
            assert!(ends.range(..start + size).next_back().is_none_or(|(_, &end)| end <= start));
            ends.insert(start, start + size);
            bytes(block, size).fill(mark);
            live.push((block, size, alignment, mark));
        }
        live.into_iter().for_each(|(block, ..)| free(block));
        assert!(bytes_allocated() <= CACHE_LIMIT as u64);
        hugepage::trim();
        assert_eq!(bytes_allocated(), 0);
    });
}

#[test]
fn a_small_block_that_is_taken_and_freed_again_and_again_uses_one_page() {
    alone(|| {
        (0..10_000).for_each(|_| free(alloc(64)));
        assert_eq!(bytes_allocated(), 2 * MIB);
    });
}

#[test]
fn a_whole_page_has_no_header_and_starts_on_a_page() {
    alone(|| {
        assert_eq!(alloc(2 * MIB).addr().get() as u64 % (2 * MIB), 0);
        assert_eq!(bytes_allocated(), 2 * MIB);
    });
}

#[test]
fn a_small_block_does_not_keep_a_vast_one_in_memory() {
    alone(|| {
        let vast = alloc(CACHE_LIMIT as u64 + 1);
        alloc(64);
        free(vast);
        assert_eq!(bytes_allocated(), 2 * MIB);
    });
}

#[test]
fn long_churn_holds_little_more_than_the_live_bytes() {
    alone(|| {
        let (mut rng, lazy) = (Rng::with_seed(6), options(|it| it.lazy = true));
        let (mut blocks, mut live) = (Vec::new(), 0);
        for _ in 0..100_000 {
            let size = any_size(&mut rng, 22);
            blocks.push((hugepage::alloc(size, 0, &lazy).unwrap(), size));
            live += size;
            while live > 256 * MIB {
                let (block, size) = blocks.swap_remove(rng.usize(..blocks.len()));
                free(block);
                live -= size;
            }
        }
        hugepage::trim();
        assert!(
            bytes_allocated() <= 320 * MIB + CACHE_LIMIT as u64,
            "{} MiB",
            bytes_allocated() / MIB
        );
    });
}

#[test]
fn a_block_that_grows_in_small_steps_seldom_moves() {
    alone(|| {
        let (mut block, mut moves) = (alloc(1), 0);
        for size in (1..8 * MIB).step_by(1000) {
            let resized = unsafe { hugepage::realloc(block, size) }.unwrap();
            moves += u32::from(resized != block);
            block = resized;
        }
        assert!(moves < 50, "{moves} moves");
    });
}

#[test]
fn any_thread_can_free_a_block() {
    alone(|| {
        let (sender, receiver) = mpsc::sync_channel(100);
        thread::scope(|scope| {
            for seed in 0..10 {
                let (sender, mut rng) = (sender.clone(), Rng::with_seed(seed));
                scope.spawn(move || {
                    for _ in 0..2000 {
                        let size = any_size(&mut rng, 16);
                        let block = bytes(alloc(size), size);
                        block.fill(size as u8);
                        sender.send(block).unwrap();
                    }
                });
            }
            drop(sender);
            for block in receiver {
                assert!(*block == vec![block.len() as u8; block.len()]);
                free(NonNull::from(block).cast());
            }
        });
        hugepage::trim();
        assert_eq!(bytes_allocated(), 0);
    });
}

#[test]
fn freeing_what_is_not_a_live_block_is_an_error() {
    alone(|| {
        for size in [128, 5000, 100_000, 2 * MIB] {
            let (neighbour, block) = (alloc(size), alloc(size));
            let refused =
                |at| assert_fails(unsafe { hugepage::free(at) }, InvalidArgument, &["live"]);
            refused(unsafe { block.add(64) });
            refused(NonNull::from(&size).cast());
            free(block);
            refused(block);
            free(neighbour);
        }
    });
}

#[test]
fn senseless_requests_are_refused() {
    let default = Options::default();
    assert_fails(hugepage::alloc(0, 0, &default), InvalidArgument, &["size"]);
    assert_fails(hugepage::alloc(1, 3, &default), InvalidArgument, &["alignment, 3"]);
    assert_fails(hugepage::alloc(u64::MAX, 0, &default), OutOfRange, &["limit"]);
    assert_fails(hugepage::alloc(1, 1 << 63, &default), OutOfRange, &["alignment"]);
    #[cfg(target_pointer_width = "64")]
    assert_fails(hugepage::alloc(1 << 46, 0, &default), NoMemory, &["64 TiB", "free"]);
    let with_pages_of = |size| hugepage::alloc(1, 0, &options(|it| it.page_size = size));
    assert_fails(with_pages_of(3 * MIB), InvalidArgument, &["power of two"]);
    assert_fails(with_pages_of(1), NotFound, &["sizes available"]);
    assert_fails(with_pages_of(128 * MIB), NotFound, &["128 MiB"]);
}

#[test]
fn a_block_that_is_resized_to_whole_pages_starts_on_a_page() {
    alone(|| {
        for size in [2 * MIB + 50_000, 2 * MIB - 50_000] {
            let (_first, block) = (alloc(50_000), alloc(size));
            let block = unsafe { hugepage::realloc(block, 2 * MIB) }.unwrap();
            assert_eq!(block.addr().get() as u64 % (2 * MIB), 0);
        }
    });
}
