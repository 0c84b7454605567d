//! Writes junk into the control data of live segments, between calls on them.
//!
//! The first byte chooses the kind of segment. Any call may fail, but none may panic, hang or stray.
#![no_main]

use std::sync::Barrier;
use std::time::Duration;
use std::{env, fs, ptr, thread};

use mapmoor::arena::Arena;
use mapmoor::inventory;
use mapmoor::sharedfp::{self, SharedFile, Whence};
use mapmoor::shm::{self, Backend, Meeting, Shm};

/// One write of junk, and then one call.
#[derive(Clone, Copy)]
struct Step {
    mapping: usize,
    offset: usize,
    junk: [u8; 8],
    width: usize,
    call: u8,
}

impl Step {
    fn parse(bytes: &[u8]) -> Self {
        Self {
            mapping: usize::from(bytes[0] >> 2),
            width: [0, 1, 4, 8][usize::from(bytes[0] & 3)],
            // All control data lies in the first 8 KiB, and most in the first 1 KiB.
            offset: 4 * (usize::from(bytes[1]) + 256 * usize::from(bytes[2]).saturating_sub(248)),
            call: bytes[3],
            junk: bytes[4..].try_into().unwrap(),
        }
    }

    fn spoil(self, mappings: &[(usize, usize)]) -> u8 {
        let (start, len) = mappings[self.mapping % mappings.len()];
        let at = ptr::with_exposed_provenance_mut(start + (self.offset % len).min(len - 8));
        // SAFETY: the range lies in a shared mapping, which the caller keeps.
        unsafe { ptr::copy(self.junk.as_ptr(), at, self.width) };
        self.call
    }
}

/// The start and length of all that another process could write.
fn shared_mappings() -> Vec<(usize, usize)> {
    let hex = |digits| usize::from_str_radix(digits, 16).unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let ranges = maps.lines().filter_map(|line| line.split_once(" rw-s ")?.0.split_once('-'));
    ranges.map(|(start, end)| (hex(start), hex(end) - hex(start))).collect()
}

fn get(meeting: Meeting, rank: u32, ranks: u32, patience: u64) -> mapmoor::Result<Shm> {
    let mut options = shm::Options::default();
    (options.backend, options.meeting) = (Backend::Posix, meeting);
    options.timeout = Some(Duration::from_secs(patience));
    Shm::get("fuzz", rank, ranks, 64, &options)
}

/// A record that later ranks, and `mapmoor ls` and `gc`, read.
fn record(steps: &[Step]) {
    let first = get(Meeting::Mpich2Plain, 0, 3, 0).unwrap();
    let mappings = shared_mappings();
    for step in steps {
        match step.spoil(&mappings) % 8 {
            0 => drop(get(Meeting::Mpich2Plain, 1, 3, 0)),
            1 => drop(first.peer_pid(u32::from(step.call) / 64)),
            2 => drop(inventory::remove_stale()),
            _ => {}
        }
    }
    drop(first);
    drop(get(Meeting::Mpich2Plain, 2, 3, 0));
}

/// Two ranks at their barrier. Each leaves at its first error, as a program would.
fn barrier(steps: &[Step]) {
    let spoilt = Barrier::new(2);
    let rank = |rank| {
        let shm = get(Meeting::All, rank, 2, 60).unwrap();
        if spoilt.wait().is_leader() {
            let mappings = shared_mappings();
            steps.iter().for_each(|step| _ = step.spoil(&mappings));
        }
        spoilt.wait();
        let _ = (0..3).try_for_each(|_| shm.barrier());
    };
    thread::scope(|scope| {
        scope.spawn(|| rank(1));
        rank(0);
    });
}

/// A table in which an original MPICH2 rank has written anything.
fn table(bytes: &[u8]) {
    let Some((rank, table)) = bytes.split_first() else { return };
    let mut segment = [&[0; 64], table].concat();
    segment.resize(64 + 2 * 12, 0);
    fs::write("/dev/shm/fuzz", segment).unwrap();
    if let Ok(shm) = get(Meeting::Mpich2Table, u32::from(rank % 2), 2, 0) {
        (0..2).for_each(|rank| drop(shm.peer_pid(rank)));
    }
}

fn trailer(steps: &[Step]) {
    const TRAILER: usize = 0xe80;
    let use_all = |arena: &Arena, len: usize| {
        if let Ok(offset) = arena.insert(&vec![7; len]) {
            arena.get(offset, &mut vec![0; len]).unwrap();
        }
        let _ = arena.get(arena.size().saturating_sub(1), &mut [0]);
    };
    let arena = Arena::create(1, 1000, &Default::default()).unwrap();
    let mappings = shared_mappings();
    for &step in steps {
        let call = Step { offset: TRAILER + step.offset % 32, ..step }.spoil(&mappings);
        match call % 4 {
            0 => use_all(&arena, usize::from(call)),
            1 => drop(Arena::attach(1, 0, &Default::default()).map(|it| use_all(&it, 100))),
            2 => drop(Arena::create(1, 500, &Default::default()).map(|it| use_all(&it, 100))),
            _ => drop(inventory::remove_stale()),
        }
    }
}

fn ring(steps: &[Step]) {
    let mut options = sharedfp::Options::default();
    options.write_behind = Some(true);
    let file = SharedFile::open("/dev/null", "fuzz", 0, 1, &options).unwrap();
    file.write(b"a first record").unwrap();
    let mappings = shared_mappings();
    for step in steps {
        match step.spoil(&mappings) % 8 {
            0 => drop(file.write(&vec![7; usize::from(step.call).pow(2)])),
            1 => drop(file.flush()),
            2 => drop(file.read(&mut [0; 16])),
            3 => drop(file.write_ordered(b"in order")),
            4 => drop(file.seek(i64::from_le_bytes(step.junk), Whence::Current)),
            _ => {}
        }
    }
    let _ = file.close();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert!(
        env::var_os("MAPMOOR_TEST_ISOLATED").is_some(),
        "this empties /dev/shm: use scripts/deep"
    );
    let Some((kind, bytes)) = input.split_first() else { return };
    let steps: Vec<_> = bytes.chunks_exact(12).map(Step::parse).collect();
    // Those that may wait out a tick get fewer turns.
    match kind % 32 {
        0 => table(bytes),
        1..4 => barrier(&steps),
        4..12 => record(&steps),
        12..18 => trailer(&steps),
        _ => ring(&steps),
    }
    assert_eq!(shared_mappings(), []);
    fs::read_dir("/dev/shm").unwrap().for_each(|it| fs::remove_file(it.unwrap().path()).unwrap());
});
