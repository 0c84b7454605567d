//! Mappings, descriptors and resident memory.

use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{ffi::OsStr, fs};

use mapmoor::ErrorKind::NoMemory;
use mapmoor::loader::{Mode, Options};
use nix::sys::resource::{Resource, setrlimit};

use super::{alone, mappings, resident, status};
use crate::common::assert_fails;
use crate::{MIB, Sample};

#[test]
fn loads_share_one_mapping_that_ends_with_its_last_user() {
    alone(|| {
        let sample = Sample::new(8 * MIB);
        let loader = sample.open(Mode::Lazy);
        let buffers: Vec<_> = (0..100).map(|i| loader.load(i * 50_000, 3 * MIB).unwrap()).collect();
        drop(loader);
        assert_eq!(mappings(&sample).len(), 1);
        drop(buffers);
        assert!(mappings(&sample).is_empty());
    });
}

#[test]
fn freed_buffers_leave_the_resident_set() {
    alone(|| {
        let sample = Sample::new(48 * MIB);
        for mode in [Mode::Lazy, Mode::TryLock] {
            let loader = sample.open(mode);
            let kept = loader.load(MIB, 100).unwrap();
            for size in [40 * MIB, MIB + 128, 70_000, 9000] {
                for offset in (0..loader.size() - size).step_by(size as usize + 128) {
                    let buffer = loader.load(offset, size).unwrap();
                    assert!(*buffer == *sample.at(offset, size));
                    assert!(size < 40 * MIB || resident(&sample) >= size);
                }
                assert!(resident(&sample) <= 8 * MIB, "after buffers of {size} bytes");
            }
            let live: Vec<_> = (0..5000).map(|i| loader.load(i * 9000, 9000).unwrap()).collect();
            assert!((0..).zip(&live).all(|(i, buffer)| **buffer == *sample.at(i * 9000, 9000)));
            live.into_iter().rev().for_each(drop);
            assert!(resident(&sample) <= 8 * MIB, "after freeing backwards");
            assert!(*kept == *sample.at(MIB, 100));
        }
    });
}

#[test]
fn a_file_larger_than_the_address_space_is_mapped_in_windows() {
    alone(|| {
        let marks = (1..1000).map(|i| i * 10 * MIB - 4);
        let sample = Sample::sparse(10 << 30, marks.clone());
        let limit = ((status("VmSize:") << 10) + 300 * MIB) as libc::rlim_t;
        setrlimit(Resource::RLIMIT_AS, limit, limit).unwrap();
        let loader = sample.open(Mode::TryLock);
        let first = loader.load(10 * MIB - 4, 8).unwrap();
        for mark in marks {
            assert_eq!(*loader.load(mark, 8).unwrap(), mark.to_le_bytes());
        }
        assert_eq!(loader.load(10 * MIB - 4, 8).unwrap().as_ptr(), first.as_ptr());
        let loader = sample.open(Mode::Lazy);
        for gib in 0..10 {
            assert_eq!(loader.load(gib << 30, 150 * MIB).unwrap()[100], 0);
        }
        assert_fails(loader.load(0, 1 << 30), NoMemory, &["cannot map 1 GiB"]);
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn scattered_buffers_do_not_use_up_the_process_s_mappings() {
    alone(|| {
        let sample = Sample::sparse(10 << 30, [79_999 << 17]);
        let limit = (status("VmSize:") << 10) + (256 << 30);
        setrlimit(Resource::RLIMIT_AS, limit, limit).unwrap();
        let loader = sample.open(Mode::Lazy);
        for size in [8, 70_000] {
            let buffers: Vec<_> =
                (0..80_000).map(|i| loader.load(i << 17, size).unwrap()).collect();
            assert_eq!(buffers[79_999][..8], (79_999u64 << 17).to_le_bytes());
            assert!(fs::read_to_string("/proc/self/maps").unwrap().lines().count() < 32_000);
        }
    });
}

#[test]
fn the_descriptor_is_closed_on_exec_and_at_close() {
    alone(|| {
        let sample = Sample::new(100);
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let before = descriptors();
        let loader = sample.open(Mode::Prefetch);
        let inherited = Command::new("ls").args(["-l", "/proc/self/fd/"]).output().unwrap().stdout;
        let inherited = String::from_utf8(inherited).unwrap();
        assert!(
            inherited.contains("pipe:")
                && !inherited.contains(sample.file.path().to_str().unwrap())
        );
        let _buffer = loader.load(0, 100).unwrap();
        drop(loader);
        assert_eq!(descriptors(), before);
    });
}

#[test]
fn a_path_need_not_be_utf8() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(OsStr::from_bytes(b"\xff\n.pte"));
    fs::write(&path, "bytes").unwrap();
    assert_eq!(*crate::map(path, &Options::default()).unwrap().load(0, 5).unwrap(), *b"bytes");
}
