//! Read-only data, fixed addresses and huge pages.

use std::fs;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mapmoor::ErrorKind::*;
use mapmoor::HugePages;
use mapmoor::segment::Segment;

use crate::common::{self, assert_fails, isolated, leftovers};
use crate::{attach, create, options, word};

const MIB: usize = 1 << 20;

/// The start of `len` bytes that are free, and that the system would give out next.
fn free_range(len: usize) -> usize {
    memmap2::MmapMut::map_anon(len).unwrap().as_ptr().addr()
}

fn attach_at(segment: &Segment, address: usize) -> mapmoor::Result<Segment> {
    let options = options(|it| it.address = NonZeroUsize::new(address));
    Segment::attach(segment.token().as_bytes(), &options)
}

/// The lines of `smaps` from those of a segment's data on.
fn mapping(segment: &Segment) -> String {
    let table = fs::read_to_string("/proc/self/smaps").unwrap();
    table[table.find(&format!("\n{:08x}-", segment.data().addr())).unwrap() + 1..].into()
}

fn natively(body: impl FnOnce()) {
    match common::is_emulated() {
        true => common::skip("an emulator keeps its own table of mappings"),
        false => isolated(body),
    }
}

#[test]
fn a_reader_cannot_write_the_data_but_can_lock() {
    natively(|| {
        let writer = create(None, 100).unwrap();
        let reading = options(|it| it.read_only = true);
        let reader = Segment::attach(writer.token().as_bytes(), &reading).unwrap();
        word(&writer).store(7, Relaxed);
        // SAFETY: the byte is in the segment.
        assert_eq!(unsafe { reader.data().read() }, 7);
        assert_eq!(mapping(&reader).split(' ').nth(1), Some("r--s"));
        reader.lock(Duration::ZERO).unwrap();
        assert_fails(writer.lock(Duration::ZERO), Timeout, &[]);
    });
}

#[test]
fn a_fixed_address_takes_just_the_data_s_pages_and_replaces_nothing() {
    natively(|| {
        drop(create(None, 1));
        let before = common::held();
        let segment = create(None, MIB as u64).unwrap();
        word(&segment).store(7, Relaxed);
        // The handle's own attachment would like this place too.
        drop(attach_at(&segment, free_range(MIB + 8192)).unwrap());
        let start = free_range(64 * MIB);
        let twins = [start + MIB, start].map(|address| attach_at(&segment, address).unwrap());
        assert_eq!(twins.each_ref().map(|it| it.data().addr().get()), [start + MIB, start]);
        assert_fails(attach_at(&segment, start + MIB / 2), InUse, &["cannot map 1 MiB"]);
        assert_fails(attach_at(&segment, start + 1), InvalidArgument, &["no multiple"]);
        assert_fails(attach_at(&segment, usize::MAX - 0xffff), InUse, &[]);
        assert_eq!(twins.each_ref().map(|it| word(it).load(Relaxed)), [7; 2]);
        drop((segment, twins));
        assert_eq!((common::held(), leftovers()), (before, vec![]));
    });
}

#[test]
fn required_huge_pages_reach_those_who_attach() {
    natively(|| {
        let huge = options(|it| it.huge_pages = Some(HugePages::Require));
        let segment = match Segment::create(None, 5 * MIB as u64, &huge) {
            Err(error) if error.kind() == NoSpace => return common::skip(error),
            segment => segment.unwrap(),
        };
        let fixed = attach_at(&segment, free_range(64 * MIB).next_multiple_of(2 * MIB)).unwrap();
        for other in [attach(segment.token()).unwrap(), fixed] {
            word(&other).store(1, Relaxed);
            let lines = mapping(&other);
            let is_huge = |field| {
                let value = lines.split(field).nth(1).unwrap().split_whitespace().next();
                value != Some("0")
            };
            assert!(
                ["ShmemPmdMapped:", "Shared_Hugetlb:", "Private_Hugetlb:"].into_iter().any(is_huge)
            );
        }
    });
}
