//! Where pages come from, checked against what the kernel says.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::ptr::NonNull;

use mapmoor::ErrorKind::*;
use mapmoor::Result;
use mapmoor::hugepage::Backing::*;
use mapmoor::hugepage::{self, Options, backing, system};
use nix::unistd::{Uid, setuid};

use crate::common::{assert_fails, isolated, role, shell};
use crate::machine::{self, Mapping, assume, assume_pages, free_pages, with_pool};
use crate::{MIB, alloc, alone, bytes, free, options};

fn strict(size: u64) -> Result<NonNull<u8>> {
    hugepage::alloc(size, 0, &options(|it| it.strict = true))
}

#[track_caller]
fn assert_reserved(block: NonNull<u8>, page_size: u64) {
    assert_eq!(backing(block).unwrap(), (Reserved, page_size));
    let mapping = Mapping::at(block);
    assert_eq!(mapping.bytes("KernelPageSize"), page_size);
    let present = mapping.bytes("Private_Hugetlb") + mapping.bytes("Shared_Hugetlb");
    assert_eq!(present, mapping.bytes("Size"));
}

#[track_caller]
fn assert_transparent(block: NonNull<u8>) {
    assert_eq!(backing(block).unwrap(), (Transparent, 2 * MIB));
    let mapping = Mapping::at(block);
    assert_eq!(mapping.bytes("AnonHugePages"), mapping.bytes("Size"));
}

#[track_caller]
fn assert_small(block: NonNull<u8>) {
    let mapping = Mapping::at(block);
    assert_eq!(backing(block).unwrap(), (Small, mapping.bytes("KernelPageSize")));
    assert_eq!(mapping.bytes("AnonHugePages") + mapping.bytes("Private_Hugetlb"), 0);
}

#[test]
fn with_no_set_up_blocks_get_transparent_pages() {
    alone(|| {
        assume_pages(0);
        assert!(hugepage::sizes().contains(&(2 * MIB)));
        [alloc(64), alloc(5 * MIB), strict(2 * MIB).unwrap()]
            .into_iter()
            .for_each(assert_transparent);
    });
}

#[test]
fn with_no_huge_pages_blocks_are_small_and_strict_mode_says_what_to_do() {
    alone(|| {
        assume_pages(0);
        machine::forbid_transparent_pages();
        assert_small(alloc(4 * MIB));
        assert_fails(strict(5 * MIB), NoSpace, &["3 needed, 0 free", "2048kB/nr_hugepages"]);
    });
}

#[test]
fn with_no_source_of_huge_pages_a_query_says_so() {
    // A mount counts as a source, and most distributions have one.
    isolated(|| {
        alone(|| {
            assume_pages(0);
            shell("umount --all --types hugetlbfs || true");
            assume(system::mounts().is_empty(), "only root can hide the hugetlbfs mounts");
            machine::forbid_transparent_pages();
            assert_fails(hugepage::query("", &Options::default()), Unsupported, &["no huge pages"]);
        });
    });
}

#[test]
fn a_fallback_is_logged() {
    let child = role("logging", |_| {
        machine::forbid_transparent_pages();
        hugepage::alloc(MIB, 0, &Options::default()).unwrap();
    });
    alone(|| {
        assume_pages(0);
        let log = child.command(&[], &[]).env("MAPMOOR_LOG", "1").output().unwrap().stderr;
        let log = String::from_utf8(log).unwrap();
        assert!(log.starts_with("mapmoor: hugepage: fell back on small pages for 2 MiB"), "{log}");
    });
}

#[test]
fn backing_follows_a_page_that_is_split_later() {
    alone(|| {
        assume_pages(0);
        let block = alloc(4 * MIB);
        machine::forbid_transparent_pages();
        assert_eq!(unsafe { libc::madvise(block.as_ptr().cast(), 4096, libc::MADV_DONTNEED) }, 0);
        assert_eq!(backing(block).unwrap().0, Mixed);
        assert_eq!(Mapping::at(block).bytes("AnonHugePages"), 2 * MIB);
    });
}

#[test]
fn the_pool_needs_no_mount_or_root_and_is_used_to_its_last_page() {
    with_pool(40, || {
        assume_pages(40);
        setuid(Uid::from_raw(65534)).unwrap();
        nix::sys::prctl::set_dumpable(true).unwrap();
        // After this one, the heap would like to grow by more than the one page that is left.
        let blocks = [alloc(78 * MIB), alloc(64)];
        blocks.into_iter().for_each(|block| assert_reserved(block, 2 * MIB));
        assert_transparent(alloc(2 * MIB));

        blocks.into_iter().for_each(free);
        assert_eq!(free_pages(), 39, "only what fits in the cache stays");
        assert_reserved(alloc(80 * MIB), 2 * MIB);
    });
}

#[test]
fn a_lazy_block_is_untouched_until_used_and_leaves_the_pool_alone() {
    with_pool(4, || {
        assume_pages(4);
        let block = hugepage::alloc(4 * MIB, 0, &options(|it| it.lazy = true)).unwrap();
        assert_eq!((backing(block).unwrap(), Mapping::at(block).bytes("Rss")), ((Untouched, 0), 0));
        bytes(block, 4 * MIB).fill(1);
        assert_transparent(block);
        assert_eq!(free_pages(), 4);
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_gigabyte_takes_one_page_of_a_gigabyte() {
    machine::run(&["1", "1048576", "--"], || {
        assume(!crate::common::is_emulated(), "the emulator cannot map pages of 1 GiB");
        let gigantic = options(|it| (it.page_size, it.strict) = (1 << 30, true));
        assert_reserved(hugepage::alloc(1 << 30, 0, &gigantic).unwrap(), 1 << 30);
        assert_eq!(hugepage::bytes_allocated(), 1 << 30);
    });
}

#[test]
fn the_first_usable_mount_is_used() {
    machine::run(&["4", "--", "unshare", "--mount"], || {
        assume_pages(4);
        shell("umount --all --types hugetlbfs; mount -t tmpfs tmpfs /mnt");
        // Escaped, this path makes a line of many kilobytes in the mount table.
        let usable = format!("/mnt/usable\\{}", format!("/{}", " ".repeat(200)).repeat(15));
        for (path, options) in [
            ("/mnt/hidden", "mode=777"),
            ("/mnt/private", "mode=755"),
            ("/mnt/full", "mode=777,size=0"),
            (&usable, "mode=777"),
        ] {
            fs::create_dir_all(path).unwrap();
            let options = format!("pagesize=2M,{options}");
            let arguments = ["-t", "hugetlbfs", "-o", &options, "none", path];
            assert!(Command::new("mount").args(arguments).status().unwrap().success());
        }
        shell("mount -t tmpfs tmpfs /mnt/hidden");
        setuid(Uid::from_raw(65534)).unwrap();
        nix::sys::prctl::set_dumpable(true).unwrap();

        let found: Vec<_> =
            system::mounts().into_iter().map(|it| (it.path, it.page_size, it.writable)).collect();
        let expected = [("/mnt/private", false), ("/mnt/full", true), (&usable, true)];
        assert_eq!(found, expected.map(|(path, writable)| (path.into(), 2 * MIB, writable)));
        let block = alloc(4 * MIB);
        assert_reserved(block, 2 * MIB);
        assert!(Mapping::at(block).heading().contains("/mnt/usable"));
        assert_eq!(fs::read_dir(&usable).unwrap().count(), 0);
    });
}

#[test]
fn a_cgroup_limit_is_a_fallback_or_an_error_on_new_and_old_kernels() {
    machine::with_cgroup_limit(|| {
        assume_pages(8);
        let check = || {
            let (fits, too_large) = (alloc(2 * MIB), alloc(8 * MIB));
            bytes(too_large, 8 * MIB).fill(1);
            assert_reserved(fits, 2 * MIB);
            assert_transparent(too_large);
        };
        check();
        machine::act_as_an_old_kernel();
        check();
        machine::forbid_transparent_pages();
        assert_fails(strict(2 * MIB), NoSpace, &["allows 4 MiB", "hugetlb.2MB.max"]);
    });
}

#[test]
fn an_old_kernel_gives_transparent_pages_and_the_truth() {
    alone(|| {
        assume_pages(0);
        machine::act_as_an_old_kernel();
        let block = strict(4 * MIB).unwrap();
        assert_transparent(block);
        free(block);
        hugepage::trim();
        machine::forbid_transparent_pages();
        assert_small(alloc(4 * MIB));
    });
}

#[test]
fn a_block_is_bound_to_its_numa_node() {
    alone(|| {
        assume_pages(0);
        assume(Path::new("/proc/self/numa_maps").exists(), "this kernel has no NUMA");
        let on_node = |node| hugepage::alloc(2 * MIB, 0, &options(|it| it.numa_node = Some(node)));
        let line = format!("{:x} bind:0 ", on_node(0).unwrap().addr());
        assert!(fs::read_to_string("/proc/self/numa_maps").unwrap().contains(&line));
        assert_fails(on_node(1000), NotFound, &["node 1000"]);
        assert_fails(on_node(u32::MAX), NotFound, &["node 4294967295"]);
    });
}

#[test]
fn a_large_block_grows_with_no_copy_and_stays_huge() {
    alone(|| {
        assume_pages(0);
        let mut block = hugepage::alloc(8 * MIB, 16 * MIB, &Options::default()).unwrap();
        for size in (8 * MIB..40 * MIB).step_by(5 << 20) {
            bytes(block, size)[size as usize - 1] = 1;
            block = unsafe { hugepage::realloc(block, size + 5 * MIB) }.unwrap();
            assert_eq!(bytes(block, size)[size as usize - 1], 1);
            assert_eq!(block.addr().get() as u64 % (16 * MIB), 0);
            assert_transparent(block);
            // A copy would have left the old block in the cache.
            assert_eq!(hugepage::bytes_allocated(), (size + 5 * MIB).next_multiple_of(2 * MIB));
        }
        free(block);
        hugepage::trim();
        assert_eq!(hugepage::bytes_allocated(), 0);
    });
}

#[test]
fn a_large_block_in_reserved_pages_grows_too() {
    with_pool(12, || {
        assume_pages(12);
        let block = alloc(8 * MIB);
        bytes(block, 8 * MIB).fill(3);
        let block = unsafe { hugepage::realloc(block, 16 * MIB) }.unwrap();
        assert_reserved(block, 2 * MIB);
        assert!(*bytes(block, 8 * MIB) == vec![3; 8 << 20]);
    });
}

#[test]
fn a_lazy_block_stays_untouched_when_it_is_zeroed_or_grown() {
    alone(|| {
        assume_pages(0);
        let lazy = options(|it| it.lazy = true);
        for size in [100_000, 100_000, 8 * MIB] {
            let block = hugepage::alloc_zeroed(size, 0, &lazy).unwrap();
            assert_eq!(backing(block).unwrap().0, Untouched);
        }
        let grown =
            unsafe { hugepage::realloc(hugepage::alloc(8 * MIB, 0, &lazy).unwrap(), 32 * MIB) };
        assert_eq!(backing(grown.unwrap()).unwrap().0, Untouched);
    });
}

#[test]
fn a_large_block_is_copied_where_it_cannot_be_remapped() {
    alone(|| {
        machine::refuse(libc::SYS_mremap);
        let block = alloc(8 * MIB);
        bytes(block, 8 * MIB).fill(3);
        let block = unsafe { hugepage::realloc(block, 16 * MIB) }.unwrap();
        assert!(*bytes(block, 8 * MIB) == vec![3; 8 << 20]);
        assert_eq!(hugepage::bytes_allocated(), 24 * MIB);
    });
}
