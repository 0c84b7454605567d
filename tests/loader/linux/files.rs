//! Files that others have a lease on, or that are open for direct I/O.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::thread;

use mapmoor::loader::{Mode, Options};
use mapmoor::sharedfp::{self, SharedFile};
use nix::sys::signal::{SigHandler, Signal, signal};

use super::alone;
use crate::common::{eventually, skip};
use crate::{MIB, Sample, map_file};

#[test]
fn an_open_waits_for_a_lease_to_be_given_up() {
    alone(|| {
        // SAFETY: no handler is installed.
        unsafe { signal(Signal::SIGIO, SigHandler::SigIgn) }.unwrap();
        let sample = Sample::new(100);
        let (path, name) = (sample.file.path(), mapmoor::shm::unique_name().unwrap());
        let holder = sample.file.as_file().as_raw_fd();
        // SAFETY: these commands take an integer.
        let lease = |command, kind: i32| unsafe { libc::fcntl(holder, command, kind) };
        let opens: [&dyn Fn(); 2] = [&|| drop(sample.open(Mode::Lazy)), &|| {
            SharedFile::open(path, &name, 0, 1, &sharedfp::Options::default()).unwrap();
        }];
        for open in opens {
            if lease(libc::F_SETLEASE, libc::F_WRLCK) != 0 {
                return skip("this file system has no leases");
            }
            thread::scope(|scope| {
                scope.spawn(|| {
                    eventually(|| lease(libc::F_GETLEASE, 0) != libc::F_WRLCK);
                    lease(libc::F_SETLEASE, libc::F_UNLCK);
                });
                open();
            });
        }
    });
}

#[test]
fn a_descriptor_for_direct_io_serves_any_range() {
    alone(|| {
        let sample = Sample::new(3 * MIB + 77);
        let open =
            || File::options().read(true).custom_flags(libc::O_DIRECT).open(sample.file.path());
        // From an odd start, loads are copies too.
        for start in [0, 3] {
            let Ok(file) = open() else { return skip("this file system has no direct I/O") };
            let loader = map_file(file, start, None, &Options::default()).unwrap();
            for (offset, size) in [(0, 5), (4090, 10), (1, 3 * MIB), (loader.size() - 1, 1)] {
                let mut copy = vec![0; size as usize];
                loader.load_into(offset, &mut copy).unwrap();
                assert!(copy == sample.at(start + offset, size));
                assert!(*loader.load(offset, size).unwrap() == *copy);
            }
        }
    });
}
