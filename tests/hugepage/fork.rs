//! What a forked child may do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{panic, thread};

use mapmoor::hugepage::{self, Backing, backing};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, alarm, fork};

use crate::common::fewer_if_emulated;
use crate::machine::{assume_pages, with_pool};
use crate::{MIB, alloc, alone, bytes, free};

/// Runs `child` in a fork, and `parent` meanwhile. Tells whether the child ended well.
fn forked(child: impl FnOnce(), parent: impl FnOnce()) -> bool {
    let ForkResult::Parent { child } = unsafe { fork() }.unwrap() else {
        alarm::set(20);
        let failed = panic::catch_unwind(panic::AssertUnwindSafe(child)).is_err();
        unsafe { libc::_exit(failed.into()) }
    };
    parent();
    waitpid(child, None).unwrap() == WaitStatus::Exited(child, 0)
}

#[test]
fn a_fork_amid_other_threads_calls_leaves_the_child_a_working_allocator() {
    alone(|| {
        let (done, inherited) = (AtomicBool::new(false), alloc(100));
        let child = || {
            free(inherited);
            free(alloc(100));
            hugepage::trim();
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    free(alloc(100));
                }
            });
            let forks = fewer_if_emulated(100, 5);
            let all_well = (0..forks).all(|_| forked(child, || {}));
            done.store(true, Relaxed);
            assert!(all_well);
        });
    });
}

#[test]
fn with_the_pool_empty_a_child_can_free_and_allocate_and_its_parent_can_write() {
    with_pool(1, || {
        assume_pages(1);
        let inherited = alloc(100);
        assert_eq!(backing(inherited).unwrap().0, Backing::Reserved);
        let child = || {
            free(inherited);
            bytes(alloc(MIB), MIB).fill(2);
        };
        assert!(forked(child, || bytes(inherited, 100).fill(1)));
        assert_eq!(bytes(inherited, 100), [1; 100]);
    });
}

#[test]
fn a_child_writes_to_its_own_copy_of_a_reserved_page() {
    with_pool(2, || {
        assume_pages(2);
        let inherited = bytes(alloc(100), 100);
        inherited.fill(1);
        assert!(forked(|| inherited.fill(2), || {}));
        assert_eq!(inherited, [1; 100]);
    });
}

#[test]
fn a_child_takes_no_slot_that_its_parent_had_cached_and_can_give_all_back() {
    alone(|| {
        let inherited: Vec<_> = (0..100).map(|_| alloc(100)).collect();
        inherited[50..].iter().copied().for_each(free);
        let page = |block: std::ptr::NonNull<u8>| block.addr().get() as u64 / (2 * MIB);
        let child = || {
            for &old in &inherited[..50] {
                free(old);
                let new = alloc(100);
                assert_ne!(page(new), page(old));
                free(new);
            }
            assert!(unsafe { hugepage::free(inherited[99]) }.is_err());
            hugepage::trim();
            assert_eq!(hugepage::bytes_allocated(), 0);
        };
        assert!(forked(child, || {}));
    });
}
