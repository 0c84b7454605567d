//! A 32-bit and a 64-bit process share a segment, a queue, an arena and a file pointer.
//!
//! `MAPMOOR_TEST_PARTNER` is this program, built for the other width. `make test-cross` sets it.
#![cfg(target_os = "linux")]

mod common;

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use common::{Child, Role, listen, say};
use mapmoor::arena::{self, Arena};
use mapmoor::queue::{self, Queue};
use mapmoor::sharedfp::{self, SharedFile, Whence};
use mapmoor::shm::{self, Backend, Shm};

/// What the other process has, of 32 and 64.
const OTHER_BITS: u32 = 96 - usize::BITS;

fn partner() -> Option<String> {
    let partner = std::env::var("MAPMOOR_TEST_PARTNER");
    partner.inspect_err(|_| common::skip("it needs a build of the other width")).ok()
}

/// Starts a role in the partner, with no emulator.
fn start(partner: &str, role: &Role, arguments: &[&dyn std::fmt::Display]) -> Child {
    let (own, mut command) = (role.command(&[], arguments), Command::new(partner));
    command.args(common::test_arguments());
    command.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Child::start(command)
}

#[test]
fn they_share_a_segment() {
    const BACKENDS: [Backend; 3] = [Backend::Anonymous, Backend::Posix, Backend::SystemV];
    fn swap_widths(name: &str, backend: usize, rank: u32) {
        let mut options = shm::Options::default();
        options.backend = BACKENDS[backend];
        let segment = Shm::get(name, rank, 2, 8, &options).unwrap();
        // SAFETY: the segment has room for both, and outlives them.
        let widths = unsafe { segment.address().cast::<[AtomicU32; 2]>().as_ref() };
        widths[rank as usize].store(usize::BITS, Relaxed);
        segment.barrier().unwrap();
        assert_eq!(widths[1 - rank as usize].load(Relaxed), OTHER_BITS);
    }
    let role = common::role("rank", |it| swap_widths(&it.get::<String>(0), it.get(1), it.get(2)));
    let Some(partner) = partner() else { return };
    for backend in 0..BACKENDS.len() {
        // Whichever comes first makes the control data, so each gets its turn.
        for partner_s_rank in [0, 1] {
            let name = shm::unique_name().unwrap();
            let spawn = |rank: u32| match rank == partner_s_rank {
                true => start(&partner, &role, &[&name, &backend, &rank]),
                false => role.spawn(&[&name, &backend, &rank]),
            };
            let first = spawn(0);
            first.await_arrival(&name, 0, 0);
            [spawn(1), first].into_iter().for_each(Child::finish);
        }
    }
}

#[test]
fn they_share_a_queue_and_see_each_other_live_and_die() {
    let options = queue::Options::default();
    let role = common::role("producer", |_| {
        let queue = Queue::attach(listen().unwrap().as_bytes(), &options).unwrap();
        let size = usize::BITS.into();
        queue.reserve(size, Duration::MAX).unwrap().commit(size).unwrap();
        listen();
    });
    let Some(partner) = partner() else { return };
    let name = shm::unique_name().unwrap();
    // A segment with a later id than 0 has its marks past 4 GiB.
    let _earlier = Queue::create(None, 1, &options).unwrap();
    let queue = Queue::create(Some(name.as_bytes()), 100, &options).unwrap();
    let mut other = start(&partner, &role, &[]);
    other.tell(name);
    assert_eq!(queue.receive(Duration::MAX).unwrap().size(), OTHER_BITS.into());
    common::assert_fails(queue.receive(Duration::ZERO), mapmoor::ErrorKind::Timeout, &[]);
    other.kill();
    common::assert_fails(queue.receive(Duration::MAX), mapmoor::ErrorKind::PeerGone, &[]);
}

#[test]
fn they_share_an_arena() {
    let record = usize::BITS.to_string();
    let contents = |arena: &Arena| {
        let mut bytes = [0; 4];
        arena.get(0, &mut bytes).map(|()| bytes.escape_ascii().to_string()).unwrap()
    };
    let options = arena::Options::default();
    let role = common::role("writer", |it| {
        let theirs = Arena::attach(it.get(0), 0, &options).unwrap();
        let own = Arena::create(0, 4, &options).unwrap();
        assert_eq!([&theirs, &own].map(|it| it.insert(record.as_bytes()).unwrap()), [2, 0]);
        say(own.key());
        listen();
        say(contents(&own));
    });
    let Some(partner) = partner() else { return };
    let own = Arena::create(0, 4, &options).unwrap();
    own.insert(record.as_bytes()).unwrap();
    let mut other = start(&partner, &role, &[&own.key()]);
    let theirs = Arena::attach(other.hear().parse().unwrap(), 0, &options).unwrap();
    assert_eq!((theirs.size(), theirs.insert(record.as_bytes()).unwrap()), (4, 2));
    assert_eq!(contents(&own), format!("{record}{OTHER_BITS}"));
    assert_eq!(other.ask("look"), format!("{OTHER_BITS}{record}"));
    other.finish();
}

#[test]
fn they_share_a_file_pointer_past_4_gib() {
    const START: i64 = 5 << 30;
    fn write_widths(path: &str, name: &str, write_behind: bool, rank: u32) {
        let mut options = sharedfp::Options::default();
        options.write_behind = Some(write_behind);
        let file = SharedFile::open(path, name, rank, 2, &options).unwrap();
        file.seek(START, Whence::Start).unwrap();
        file.write_ordered(&[usize::BITS as u8]).unwrap();
        (0..1000).for_each(|_| file.write(&[usize::BITS as u8]).unwrap());
        file.close().unwrap();
    }
    let role = common::role("rank", |it| {
        write_widths(&it.get::<String>(0), &it.get::<String>(1), it.get(2), 1)
    });
    let Some(partner) = partner() else { return };
    for write_behind in [false, true] {
        use std::io::{Read, Seek, SeekFrom};
        let (mut file, name) =
            (tempfile::NamedTempFile::new().unwrap(), shm::unique_name().unwrap());
        let path = file.path().to_str().unwrap();
        let other = start(&partner, &role, &[&path, &name, &write_behind]);
        write_widths(path, &name, write_behind, 0);
        other.finish();

        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(START as u64))
            .and_then(|_| file.read_to_end(&mut bytes))
            .unwrap();
        assert_eq!(bytes[..2], [usize::BITS as u8, OTHER_BITS as u8]);
        let count = |width| bytes.iter().filter(|&&byte| byte == width).count();
        assert_eq!([count(32), count(64), bytes.len()], [1001, 1001, 2002]);
    }
}
