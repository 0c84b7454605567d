//! The write-behind ring, with ranks that push, flush, seek and die.

use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use loom::thread;

use crate::sharedfp::layout::{Header, Lanes, header};
use crate::sharedfp::ring::{Rank, Ring, ShortWrite, Wait};
use crate::sys::futex;
use crate::sys::region::Region;
use crate::{Result, explore, ranks};

/// A lane has room for one record, so the second wraps around and reuses the first one's bytes.
const LANE: usize = 64;
const RECORD: usize = 20;
/// The rank that dies, in the model that has one. It has no lane.
const DEAD: u32 = 2;

struct Group {
    memory: Region,
    file: Region,
    rings: [Ring; 2],
}

/// A thread of one rank.
#[derive(Clone, Copy)]
struct Thread<'a>(&'a Group, u32);

impl Group {
    fn new() -> Rc<Self> {
        futex::boot();
        let lanes = Lanes::of_size(2, LANE);
        let memory = Region::new(lanes.end() as usize - 2 * LANE..lanes.end() as usize);
        // Makes the shared words before any thread starts.
        memory.get::<Header>(0);
        lanes.iter(&memory).for_each(drop);
        let rings = [0; 2].map(|_| Ring::new(lanes).unwrap());
        Rc::new(Self { memory, file: Region::new(0..2 * RECORD), rings })
    }

    /// What the file holds in the place of a record, which must be whole.
    fn read(&self, place: usize) -> u8 {
        let mut data = [0; RECORD];
        self.file.read(place * RECORD, &mut data);
        assert_eq!(data, [data[0]; RECORD]);
        data[0]
    }
}

impl Thread<'_> {
    fn ring(&self) -> &Ring {
        &self.0.rings[self.1 as usize]
    }

    /// Queues a record of `value`s at the pointer, unless the lane is paused.
    fn push(&self, value: u8) -> bool {
        let offset = || Ok(header(self.memory()).position.take(RECORD as u64).unwrap());
        self.ring().push(self, &[value; RECORD], offset, &mut Sleep).unwrap()
    }

    fn flush(&self) {
        self.ring().flush(self, &mut Sleep).unwrap();
    }
}

impl Rank for Thread<'_> {
    fn number(&self) -> u32 {
        self.1
    }

    fn memory(&self) -> &Region {
        &self.0.memory
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), ShortWrite> {
        self.0.file.write(offset as usize, bytes);
        Ok(())
    }

    fn write_pieces(&self, _: u64, _: &[Range<usize>]) -> bool {
        false
    }
}

struct Sleep;

impl Wait for Sleep {
    fn pause(&mut self, holder: u32, sleep: impl FnOnce(Duration)) -> Result<bool> {
        if holder != DEAD {
            sleep(Duration::MAX);
        }
        thread::yield_now();
        Ok(holder == DEAD)
    }
}

#[test]
fn records_reach_the_file_whole_while_another_rank_flushes() {
    explore(3, || {
        let group = Group::new();
        ranks(2, &group, |group, rank| {
            if rank == 0 {
                assert!(Thread(group, 0).push(1) && Thread(group, 0).push(2));
            }
            Thread(group, rank).flush();
        });
        assert_eq!([group.read(0), group.read(1)], [1, 2]);
    });
}

#[test]
fn two_writers_lose_nothing_whether_they_are_ranks_or_threads_of_one() {
    let bodies: [fn(&Group, u32); 2] = [
        |group, rank| assert!(Thread(group, rank).push(1 + rank as u8)),
        |group, thread| assert!(Thread(group, 0).push(1 + thread as u8)),
    ];
    for body in bodies {
        explore(2, move || {
            let group = Group::new();
            ranks(2, &group, body);
            Thread(&group, 0).flush();
            assert!(matches!([group.read(0), group.read(1)], [1, 2] | [2, 1]));
        });
    }
}

#[test]
fn no_record_is_left_waiting_in_a_paused_lane() {
    explore(3, || {
        let group = Group::new();
        // While this is held, a push leaves its record waiting.
        mem::forget(header(&group.memory).flush_lock.take(DEAD, None));
        let outcomes = ranks(2, &group, |group, thread| {
            let this = Thread(group, 0);
            if thread == 1 {
                return this.push(1);
            }
            this.ring().pause();
            this.ring().wait_for_writer();
            this.flush();
            group.read(0) == 1
        });
        assert_eq!(outcomes[0], outcomes[1]);
    });
}

#[test]
fn survivors_finish_the_work_of_a_flusher_that_dies_before_or_after_writing() {
    for has_written in [false, true] {
        explore(2, move || {
            let group = Group::new();
            // The kernel reports a death only once it is complete, so all of this comes first.
            mem::forget(header(&group.memory).flush_lock.take(DEAD, None));
            assert!(Thread(&group, 0).push(1));
            if has_written {
                group.rings[0].write_own_lane(&Thread(&group, 0));
            }
            ranks(2, &group, |group, rank| {
                Thread(group, rank).flush();
                assert_eq!(group.read(0), 1);
                if rank == 0 {
                    assert!(Thread(group, 0).push(2));
                    Thread(group, 0).flush();
                }
            });
            assert_eq!(group.read(1), 2);
        });
    }
}
