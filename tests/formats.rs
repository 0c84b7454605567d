//! Format 1 of every segment, spelled out byte by byte. Segments outlive processes and are shared
//! between releases, so these must keep working: add to this file, and change nothing in it.
#![cfg(all(target_os = "linux", target_endian = "little"))]

mod common;

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;
use std::{ptr, slice};

use common::{isolated, leftovers};
use mapmoor::arena::{self, Arena};
use mapmoor::inventory::{self, Kind};
use mapmoor::queue::{self, Queue};
use mapmoor::segment::{self, Segment};
use mapmoor::sharedfp::{self, SharedFile};
use mapmoor::shm::{self, Backend, Meeting, Shm};

/// The control file of the POSIX segment "frozen".
const CONTROL_FILE: &str = "/dev/shm/mapmoor-group-3663e20d368b0d468d79c8b103cc90fc";

/// `len` zeros, with these bytes at these offsets.
fn image(len: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fields.iter().for_each(|&(at, field)| bytes[at..at + field.len()].copy_from_slice(field));
    bytes
}

/// Leaves a segment of two ranks, as rank 0 would that has left (2) or died (1).
fn leave_group(state: u8) {
    fs::write("/dev/shm/frozen", b"kept").unwrap();
    let segment = fs::metadata("/dev/shm/frozen").unwrap();
    let (device, inode) = (segment.dev().to_le_bytes(), segment.ino().to_le_bytes());
    let fields: &[(_, &[u8])] = &[
        (0, b"mapmoorG"),
        (8, &[1]),  // The format.
        (12, &[2]), // The ranks.
        (16, &[4]), // The size.
        (24, &[3]), // They do not wait.
        (36, &[2]), // The segment is ours.
        (40, &device),
        (48, &inode),
        (64, &[7]),
        (68, b"pfrozen"),
        (448, &[state]),
    ];
    fs::write(CONTROL_FILE, image(576, fields)).unwrap();
}

fn get_as_rank_1() -> [u8; 4] {
    let mut options = shm::Options::default();
    (options.backend, options.meeting) = (Backend::Posix, Meeting::Mpich2Plain);
    let segment = Shm::get("frozen", 1, 2, 4, &options).unwrap();
    // SAFETY: the segment has four bytes.
    unsafe { segment.address().cast().read() }
}

#[test]
fn a_group_is_joined() {
    isolated(|| {
        leave_group(2);
        let entry =
            inventory::list().unwrap().into_iter().find(|entry| entry.name == b"frozen").unwrap();
        assert_eq!((entry.kind, entry.size, entry.is_stale), (Kind::Posix, 4, false));
        assert_eq!(&get_as_rank_1(), b"kept");
        assert_eq!(leftovers(), ["/dev/shm/frozen"]);
    });
}

#[test]
fn a_crashed_group_is_reclaimed() {
    isolated(|| {
        leave_group(1);
        assert_eq!(get_as_rank_1(), [0; 4]);
    });
}

#[test]
fn an_arena_is_read_extended_and_reclaimed() {
    isolated(|| {
        // SAFETY: the new segment is this long, and is not used after it is detached.
        unsafe {
            let id = libc::shmget(7, 3776, libc::IPC_CREAT | 0o600);
            let start = libc::shmat(id, ptr::null(), 0);
            let fields: &[(_, &[u8])] = &[
                (0, b"old"),
                (3712, b"mapmoorA"),
                (3720, &[1]), // The format.
                (3724, &id.to_le_bytes()),
                (3728, &[100]), // The capacity.
                (3736, &[3]),   // The cursor.
            ];
            slice::from_raw_parts_mut(start.cast(), 3776).copy_from_slice(&image(3776, fields));
            libc::shmdt(start);
        }
        let (arena, mut records) =
            (Arena::attach(7, 0, &arena::Options::default()).unwrap(), [0; 6]);
        assert_eq!((arena.size(), arena.insert(b"new").unwrap()), (100, 3));
        arena.get(0, &mut records).unwrap();
        assert_eq!(&records, b"oldnew");
        drop(arena);
        assert_eq!((inventory::remove_stale().unwrap().len(), leftovers()), (1, vec![]));
    });
}

/// The bytes of this process's only mapping of the nameless file `label` that can be written.
fn nameless(label: &str) -> Vec<u8> {
    let (maps, name) = (fs::read_to_string("/proc/self/maps").unwrap(), format!("/memfd:{label} "));
    let line = maps.lines().find(|line| line.contains(&name) && line.contains(" rw-s ")).unwrap();
    let bounds: Vec<_> =
        line.split(['-', ' ']).take(2).map(|hex| u64::from_str_radix(hex, 16).unwrap()).collect();
    let mut bytes = vec![0; (bounds[1] - bounds[0]) as usize];
    File::open("/proc/self/mem").unwrap().read_exact_at(&mut bytes, bounds[0]).unwrap();
    bytes
}

#[test]
fn a_file_pointer_is_what_an_older_rank_expects() {
    if common::is_emulated() {
        return common::skip("the emulator's addresses are not those of /proc/self/mem");
    }
    isolated(|| {
        let mut options = sharedfp::Options::default();
        options.write_behind = Some(true);
        let file = SharedFile::open("/dev/shm/log", "pinned", 0, 1, &options).unwrap();
        file.advance(5).unwrap();
        file.write_ordered(b"abc").unwrap();

        let ring: &[(_, &[u8])] = &[
            (0, &[8]),    // The pointer.
            (192, &[32]), // The lane's head.
            (4096, &[5]), // The record's offset.
            (4104, &[3]), // Its length.
            (4112, b"abc"),
        ];
        let size = 4096 + (512 << 10);
        assert!(nameless("mapmoor")[..size] == image(size, ring));

        let (control, size, pid) =
            (nameless("mapmoor-group"), size.to_le_bytes(), std::process::id().to_le_bytes());
        let fields: &[(_, &[u8])] = &[
            (0, b"mapmoorG"),
            (8, &[1]),  // The format.
            (12, &[1]), // The ranks.
            (16, &size),
            (24, &[4]), // A file pointer.
            (28, &[1]), // They have met.
            (64, &[7]),
            (68, b"apinned"),
            (384, &[2]), // Arrivals at the barrier.
            (388, &[2]), // Its round.
            (448, &[1]), // The rank has arrived.
            (452, &pid),
            (456, &control[456..464]), // The PID namespace.
            (464, &[2]),               // Barriers entered.
            (468, &[2]),               // The call is an ordered one.
            (480, &[5]),               // Its result.
        ];
        assert_eq!(control[..512], image(512, fields));
    });
}

/// Checks the size and mode of the only System V segment, and gives its bytes, which start here.
fn transient(start: *const u8, size: usize) -> Vec<u8> {
    let row = leftovers().remove(0);
    assert_eq!(
        row.split_whitespace().skip(2).take(2).collect::<Vec<_>>(),
        ["1610", &size.to_string()]
    );
    // SAFETY: the segment is this long.
    unsafe { slice::from_raw_parts(start, size) }.to_vec()
}

fn nonce(token: &str) -> [u8; 8] {
    u64::from_str_radix(token.strip_prefix("mapmoor:0-").unwrap(), 16).unwrap().to_le_bytes()
}

#[test]
fn a_segment_is_what_another_release_expects() {
    isolated(|| {
        let segment = Segment::create(Some(b"pinned"), 100, &segment::Options::default()).unwrap();
        segment.lock(Duration::ZERO).unwrap();
        segment.notify();
        let fields: &[(_, &[u8])] = &[
            (4096, b"mapmoorT"),
            (4104, &[1]), // The format.
            (4108, &[1]), // A segment.
            (4112, &nonce(segment.token())),
            (4120, &[100]), // The size.
            (4128, &[1]),   // No huge pages.
            (4132, &[1]),   // Holders so far.
            (4136, &[6]),
            (4140, b"pinned"),
            (5120, &[1]), // The lock's owner.
            (5248, &[1]), // Notifications.
        ];
        assert!(transient(segment.data().as_ptr(), 7395) == image(7395, fields));
    });
}

#[test]
fn a_queue_is_what_another_release_expects() {
    isolated(|| {
        let queue = Queue::create(None, 448, &queue::Options::default()).unwrap();
        (5..7).for_each(|size| queue.reserve(size, Duration::ZERO).unwrap().commit(size).unwrap());
        let (first, _third) =
            (queue.receive(Duration::ZERO).unwrap(), queue.reserve(7, Duration::ZERO));
        let header = |state: u64, number: u64| (state << 62 | number << 31 | 2).to_le_bytes();
        let fields: &[(_, &[u8])] = &[
            (0, &header(3, 1)), // Received by holder 1.
            (8, &[5]),
            (128, &header(2, 1)), // Committed at index 1.
            (136, &[6]),
            (256, &header(1, 1)), // Reserved by holder 1.
            (264, &[7]),
            (384, &header(0, 0)), // Free.
            (516, &[2]),          // The list's entry 1.
            (4096, b"mapmoorT"),
            (4104, &[1]), // The format.
            (4108, &[2]), // A queue.
            (4112, &nonce(queue.token())),
            (4120, &448u64.to_le_bytes()),
            (4128, &[1]), // No huge pages.
            (4132, &[1]), // Holders so far.
            (5184, &[6]), // The rover.
            (5312, &[1]), // The head.
            (5316, &[2]), // The consumers' copy of the tail.
            (5320, &[0]), // No stream, in so small a heap.
            (5504, &[2]), // The tail.
            (5568, &[1]), // It has had a producer.
        ];
        assert!(transient(first.data().as_ptr().wrapping_sub(64), 7181) == image(7181, fields));
    });
}
