//! Allocating, resizing and freeing, whatever the pages are.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::mpsc;
use std::thread;

use mapmoor::ErrorKind::*;
use mapmoor::hugepage::{self, CACHE_LIMIT, Options, bytes_allocated};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::common::{any_size, assert_fails, for_all};
use crate::{MIB, alloc, alone, bytes, free, options};

/// A block that is freed even if its case fails, so that the next case starts with an empty heap.
struct Block {
    start: NonNull<u8>,
    size: u64,
    alignment: u64,
}

unsafe impl Send for Block {}

impl Block {
    fn new(size: u64, alignment: u64, options: &Options) -> Self {
        Self { start: hugepage::alloc(size, alignment, options).unwrap(), size, alignment }
    }

    fn address(&self) -> u64 {
        self.start.addr().get() as u64
    }

    fn bytes<'a>(&self) -> &'a mut [u8] {
        bytes(self.start, self.size)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let freed = unsafe { hugepage::free(self.start) };
        assert!(freed.is_ok() || thread::panicking(), "{freed:?}");
    }
}

/// What to do with a numbered slot, which holds a block or is empty. Naming the slot keeps a step's
/// meaning when shrinking removes others.
#[derive(Clone, Debug)]
enum Step {
    Alloc { size: u64, alignment: u64 },
    Resize { size: u64 },
    Free,
}

fn any_step() -> impl Strategy<Value = (u8, Step)> {
    let alignment = prop_oneof![19 => 0..13, 1 => 0..24].prop_map(|bits| 1u64 << bits >> 1);
    let step = prop_oneof![
        1 => Just(Step::Free),
        3 => (any_size(21), alignment).prop_map(|(size, alignment)| Step::Alloc { size, alignment }),
        1 => any_size(21).prop_map(|size| Step::Resize { size }),
    ];
    (any::<u8>(), step)
}

fn follow(steps: Vec<(u8, Step)>) {
    let (mut slots, mut ends) = (BTreeMap::<u8, Block>::new(), BTreeMap::new());
    for (slot, step) in steps {
        let (old, mark) = (slots.remove(&slot), !slot);
        if let Some(old) = &old {
            ends.remove(&old.address());
            assert_eq!(old.bytes().last(), Some(&mark));
        }
        let block = match (step, old) {
            (Step::Alloc { size, alignment }, old) => {
                drop(old);
                Block::new(size, alignment, &Options::default())
            }
            (Step::Resize { size }, Some(mut block)) => {
                let kept = bytes(block.start, block.size.min(size)).to_vec();
                block.start = unsafe { hugepage::realloc(block.start, size) }.unwrap();
                block.size = size;
                assert!(block.bytes().starts_with(&kept));
                block
            }
            (Step::Free, _) | (_, None) => continue,
        };
        let usable = hugepage::usable_size(block.start).unwrap();
        assert!(usable >= block.size);
        let (start, end) = (block.address(), block.address() + usable);
        let least = if block.size <= 48 { 16 } else { 64 };
        assert_eq!(start % if block.alignment == 0 { 64 } else { block.alignment.max(least) }, 0);
        assert!(ends.range(..end).next_back().is_none_or(|(_, &other)| other <= start));
        ends.insert(start, end);
        block.bytes().fill(mark);
        slots.insert(slot, block);
    }
}

#[test]
fn random_blocks_are_aligned_disjoint_and_keep_their_bytes() {
    alone(|| {
        for_all(30, vec(any_step(), 0..1500), |steps| {
            hugepage::trim();
            follow(steps);
            assert!(bytes_allocated() <= CACHE_LIMIT as u64);
            hugepage::trim();
            assert_eq!(bytes_allocated(), 0);
        });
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
        let lazy = options(|it| it.lazy = true);
        // A pattern that repeats, since a list of every step would be too long to shrink.
        for_all(2, vec((any_size(22), any::<Index>()), 1..5000), |pattern| {
            let (mut blocks, mut live) = (Vec::new(), 0);
            for (size, victim) in pattern.iter().cycle().take(50_000) {
                blocks.push(Block::new(*size, 0, &lazy));
                live += size;
                while live > 256 * MIB {
                    live -= blocks.swap_remove(victim.index(blocks.len())).size;
                }
            }
            hugepage::trim();
            let held = bytes_allocated();
            assert!(held <= 320 * MIB + CACHE_LIMIT as u64, "{} MiB", held / MIB);
        });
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
        for_all(8, vec(vec(any_size(16), 0..1000), 1..=10), |sizes_by_thread| {
            let (sender, receiver) = mpsc::sync_channel(100);
            thread::scope(|scope| {
                let start = |sizes: Vec<u64>| {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        for size in sizes {
                            let block = Block::new(size, 0, &Options::default());
                            block.bytes().fill(size as u8);
                            sender.send(block).unwrap();
                        }
                    })
                };
                // Joined, since ThreadSanitizer does not see the C library hand a detached thread's
                // storage, and so its cache, to the next.
                let threads: Vec<_> = sizes_by_thread.into_iter().map(start).collect();
                drop(sender);
                for block in receiver {
                    assert!(*block.bytes() == vec![block.size as u8; block.size as usize]);
                }
                threads.into_iter().for_each(|thread| thread.join().unwrap());
            });
            hugepage::trim();
            assert_eq!(bytes_allocated(), 0);
        });
    });
}

#[test]
fn freeing_what_is_not_a_live_block_is_an_error() {
    alone(|| {
        for size in [128, 5000, 50_000, 100_000, 2 * MIB] {
            let (neighbour, block) = (alloc(size), alloc(size));
            let refused =
                |at| assert_fails(unsafe { hugepage::free(at) }, InvalidArgument, &["live"]);
            refused(unsafe { block.add(64) });
            refused(unsafe { block.add(16) });
            refused(unsafe { block.add(1) });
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
    // Windows is left to refuse it, and Wine then gives no cause.
    #[cfg(all(unix, target_pointer_width = "64"))]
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

#[test]
fn shrunk_blocks_give_their_memory_back() {
    alone(|| {
        let lazy = options(|it| it.lazy = true);
        let take = |_| hugepage::alloc(3_000_000, 0, &lazy).unwrap();
        let mut blocks: Vec<_> = (0..100).map(take).collect();
        for size in [500_000, 20_000, 100] {
            for block in &mut blocks {
                *block = unsafe { hugepage::realloc(*block, size) }.unwrap();
            }
            hugepage::trim();
            let held = bytes_allocated();
            assert!(held <= 130 * size + 4 * MIB, "{held} bytes for blocks of {size}");
        }
        blocks.into_iter().for_each(free);
    });
}

#[test]
fn a_shrunk_block_gives_up_the_alignment_that_it_did_not_ask_for() {
    alone(|| {
        let shrunk = |size, alignment| {
            let block = hugepage::alloc(size, alignment, &Options::default()).unwrap();
            unsafe { hugepage::realloc(block, 100) }.unwrap()
        };
        let blocks: Vec<_> = (0..40).map(|index| shrunk([2, 8][index % 2] * MIB, 0)).collect();
        hugepage::trim();
        assert!(hugepage::bytes_allocated() <= 4 * MIB);
        assert_eq!(shrunk(2 * MIB, MIB).addr().get() % MIB as usize, 0);
        blocks.into_iter().for_each(free);
    });
}

#[test]
fn blocks_that_ask_for_little_alignment_are_packed() {
    alone(|| {
        let blocks: Vec<_> = (0..60_000).map(|_| Block::new(24, 8, &Options::default())).collect();
        assert_eq!(bytes_allocated(), 2 * MIB);
        assert_eq!(hugepage::usable_size(blocks[0].start).unwrap(), 32);
        assert_eq!(hugepage::usable_size(alloc(24)).unwrap(), 64);
    });
}

#[test]
fn a_zeroed_block_is_zeros_whatever_was_there_before() {
    alone(|| {
        for_all(10, vec((any_size(24), any::<bool>()), 1..40), |steps| {
            let mut kept = Vec::new();
            for (size, is_kept) in steps {
                let start = hugepage::alloc_zeroed(size, 0, &Options::default()).unwrap();
                let block = Block { start, size, alignment: 0 };
                assert!(*block.bytes() == vec![0; size as usize]);
                bytes(start, hugepage::usable_size(start).unwrap()).fill(0xff);
                kept.extend(is_kept.then_some(block));
            }
        });
    });
}

#[test]
fn resizing_keeps_every_usable_byte() {
    alone(|| {
        for size in [1, 5000, 100_000, 8 * MIB + 1] {
            let block = alloc(size);
            let usable = hugepage::usable_size(block).unwrap();
            bytes(block, usable).fill(7);
            let block = unsafe { hugepage::realloc(block, 3 * usable) }.unwrap();
            assert!(*bytes(block, usable) == vec![7; usable as usize]);
            free(block);
            assert_fails(hugepage::usable_size(block), InvalidArgument, &["live"]);
        }
    });
}
