//! Which pages are locked.

use std::collections::BTreeSet;

use mapmoor::ErrorKind::LockRefused;
use mapmoor::loader::Mode;
use nix::sys::resource::{Resource, setrlimit};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{alone, mappings, page_size, status};
use crate::common::{assert_fails, for_all, is_sanitized, skip};
use crate::{MIB, Sample};

fn with_mlock(body: impl FnOnce()) {
    if is_sanitized() {
        return skip("a sanitizer makes mlock do nothing");
    }
    alone(body);
}

fn locked_pages(sample: &Sample) -> BTreeSet<u64> {
    let locked = mappings(sample).into_iter().filter(|mapping| mapping.locked);
    locked.flat_map(|it| it.range.start / page_size()..it.range.end / page_size()).collect()
}

#[derive(Clone, Debug)]
enum Step {
    Load { offset: u64, size: u64 },
    Free(Index),
}

#[test]
fn exactly_the_pages_of_live_buffers_are_locked() {
    with_mlock(|| {
        let page = page_size();
        let sample = Sample::new(60 * page + 9);
        let end = sample.bytes.len() as u64;
        let anywhere = (0..end, select(vec![1, 200, page, 20 * page]));
        // Across a page's edge, and in the file's last, partial page.
        let edges = select(vec![(page - 96, 200), (60 * page, 9)]);
        let load = |(offset, size): (u64, u64)| Step::Load { offset, size: size.min(end - offset) };
        let step = prop_oneof![
            4 => anywhere.prop_map(load),
            1 => edges.prop_map(load),
            4 => any::<Index>().prop_map(Step::Free),
        ];
        for_all(12, vec(step, 0..60), |steps| {
            let (loader, mut live) = (sample.open(Mode::Lock), Vec::new());
            for step in steps {
                match step {
                    Step::Load { offset, size } => {
                        let pages = offset / page..(offset + size).div_ceil(page);
                        live.push((pages, loader.load(offset, size).unwrap()));
                    }
                    Step::Free(_) if live.is_empty() => {}
                    Step::Free(buffer) => drop(live.swap_remove(buffer.index(live.len()))),
                }
                let expected = live.iter().flat_map(|(pages, _)| pages.clone()).collect();
                assert_eq!(locked_pages(&sample), expected);
            }
            live.clear();
            assert_eq!(status("VmLck:"), 0);
        });
    });
}

#[test]
fn a_refused_lock_gives_the_numbers_and_leaks_nothing() {
    with_mlock(|| {
        let sample = Sample::new(2 * MIB);
        let open = |start, mode| sample.part(start, None, mode);
        let pairs =
            [0, 4].map(|start| [Mode::Lock, Mode::TryLock].map(|m| open(start, m).unwrap()));
        setrlimit(Resource::RLIMIT_MEMLOCK, 256 << 10, 256 << 10).unwrap();
        // Root ignores the limit. For anyone else this fails, harmlessly.
        let root = nix::unistd::geteuid();
        let _ = nix::unistd::seteuid(65534.into());
        for [strict, lenient] in pairs {
            let neighbour = strict.load(0, 100).unwrap();
            let (locked, mapped) = (status("VmLck:"), status("VmSize:"));
            for _ in 0..50 {
                assert_fails(
                    strict.load(0, MIB),
                    LockRefused,
                    &["1 MiB", "RLIMIT_MEMLOCK", "256 KiB"],
                );
                assert!(!lenient.load(0, MIB).unwrap().is_locked());
            }
            assert!(neighbour.is_locked() && locked > 0);
            assert_eq!(status("VmLck:"), locked);
            assert!(status("VmSize:") < mapped + 1024);
        }
        nix::unistd::seteuid(root).unwrap();
    });
}
