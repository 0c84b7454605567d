//! What can be opened, and how.

use std::io::{Seek, SeekFrom};

use mapmoor::ErrorKind::*;
use mapmoor::loader::{Loader, Mode, Options};

use crate::common::{assert_fails, role};
use crate::{MODES, Sample, options};

#[test]
fn a_missing_file_or_a_directory_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let open = |path| crate::map(path, &Options::default());
    assert_fails(open(folder.path().join("gone.pte")), NotFound, &["gone.pte"]);
    assert_fails(open(folder.path().into()), InvalidArgument, &["directory"]);
}

#[test]
fn an_empty_file_has_only_an_empty_range() {
    for mode in MODES {
        let loader = Sample::new(0).open(mode);
        assert_eq!(loader.size(), 0);
        assert!(loader.load(0, 0).unwrap().is_empty());
        assert_fails(loader.load(0, 1), OutOfRange, &["pass the end"]);
    }
}

#[cfg(unix)]
#[test]
fn a_fifo_socket_or_device_is_refused_without_blocking() {
    let folder = tempfile::tempdir().unwrap();
    let (fifo, socket) = (folder.path().join("fifo"), folder.path().join("socket"));
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    for path in [fifo, socket, "/dev/zero".into()] {
        assert_fails(crate::map(path, &Options::default()), InvalidArgument, &["regular file"]);
    }
}

#[cfg(unix)]
#[test]
fn an_unreadable_file_is_denied() {
    use std::os::unix::fs::PermissionsExt;
    let reader = role("reader", |arguments| {
        // Root reads anything. For anyone else this fails, harmlessly.
        let _ = nix::unistd::setuid(65534.into());
        let opened = crate::map(arguments.get::<String>(0), &Options::default());
        assert_fails(opened, Denied, &["Permission denied"]);
    });
    let sample = Sample::new(10);
    sample.file.as_file().set_permissions(PermissionsExt::from_mode(0o000)).unwrap();
    reader.spawn(&[&sample.file.path().display()]).finish();
}

#[test]
fn a_part_of_a_file_is_aligned_wherever_it_starts() {
    let sample = Sample::new(3_000_000);
    for (mode, start) in MODES.into_iter().flat_map(|m| [0, 1, 4, 16, 2_100_004].map(|s| (m, s))) {
        let loader = sample.part(start, Some(200_000), mode).unwrap();
        assert_eq!(loader.size(), 200_000);
        for (offset, size) in [(0, 100), (128, 70_000), (7, 9), (199_999, 1)] {
            let buffer = loader.load(offset, size).unwrap();
            assert!(*buffer == *sample.at(start + offset, size));
            assert_eq!(buffer.as_ptr().addr() as u64 % 16, offset % 16);
        }
        let mut copy = [0; 50];
        loader.load_into(3, &mut copy).unwrap();
        assert_eq!(copy, sample.at(start + 3, 50));
        assert_fails(loader.load(199_999, 2), OutOfRange, &["200000"]);
    }
}

#[test]
fn alignment_decides_between_sharing_and_copying() {
    let sample = Sample::new(1000);
    let open = |alignment| {
        let mut options = Options::default();
        options.alignment = Some(alignment);
        crate::map_file(sample.reopen(), 4, None, &options)
    };
    for (alignment, shared) in [(1, true), (4, true), (8, false), (4096, false)] {
        let loader = open(alignment).unwrap();
        let [a, b] = [(); 2].map(|()| loader.load(0, 996).unwrap());
        assert_eq!(a.as_ptr() == b.as_ptr(), shared);
        assert_eq!(a.as_ptr().addr() % alignment as usize, 0);
    }
    for alignment in [0, 24, 8192] {
        assert_fails(open(alignment), InvalidArgument, &["power of two"]);
    }
}

#[test]
fn a_part_must_lie_inside_its_file() {
    let sample = Sample::new(100);
    assert_eq!(sample.part(100, None, Mode::Lazy).unwrap().size(), 0);
    for (offset, length) in [(101, None), (1, Some(100)), (u64::MAX, Some(2))] {
        assert_fails(sample.part(offset, length, Mode::Lazy), OutOfRange, &["the end, at 100"]);
    }
}

#[test]
fn a_callers_file_keeps_its_position() {
    let sample = Sample::new(10_000);
    let mut file = sample.reopen();
    file.seek(SeekFrom::Start(77)).unwrap();
    for start in [0, 4] {
        let twin = file.try_clone().unwrap();
        let loader = crate::map_file(twin, start, None, &options(Mode::Prefetch)).unwrap();
        loader.load(10, 10).unwrap();
        loader.load_into(10, &mut [0; 10]).unwrap();
    }
    assert_eq!(file.stream_position().unwrap(), 77);
}

#[test]
fn the_environment_sets_prefetch_unless_an_option_does() {
    let opener = role("opener", |arguments| {
        let mut options = Options::default();
        options.prefetch = arguments.get::<String>(1).parse().ok();
        if let Err(error) = crate::map(arguments.get::<String>(0), &options) {
            eprintln!("{error}");
        }
    });
    let sample = Sample::new(10);
    for (variable, option, expected) in [
        ("", "-", "prefetch off"),
        (" Yes ", "-", "prefetch on"),
        ("1", "false", "prefetch off"),
        ("junk", "true", "prefetch on"),
        ("junk", "-", "bad MAPMOOR_PREFETCH"),
    ] {
        let mut command = opener.command(&[], &[&sample.file.path().display(), &option]);
        command.env("MAPMOOR_LOG", "1").env("MAPMOOR_PREFETCH", variable);
        let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(log.contains(expected), "{log}");
    }
}

#[test]
#[allow(deprecated)]
fn the_constructors_of_release_1_0_still_work() {
    let (sample, options) = (Sample::new(100), Options::default());
    let whole = Loader::open(sample.file.path(), &options).unwrap();
    let part = Loader::from_file(sample.reopen(), 16, None, &options).unwrap();
    assert_eq!(*whole.load(20, 8).unwrap(), *sample.at(20, 8));
    assert_eq!(*part.load(4, 8).unwrap(), *sample.at(20, 8));
}
