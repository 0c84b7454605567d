//! A lane and the flush lock, used as `ring.rs` uses them.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use loom::thread;

use crate::flush_lock::{FlushLock, Held};
use crate::lane::{self, Lane};
use crate::sys::futex;
use crate::sys::region::Region;
use crate::sys::sync::AtomicU64;
use crate::{explore, ranks};

/// Room for one record, so that the second wraps around and reuses the first one's bytes.
const SIZE: usize = 64;
const RECORD: usize = 20;

struct Ring {
    marks: [AtomicU64; 2],
    region: Region,
    lock: FlushLock,
    file: Region,
}

impl Ring {
    fn new() -> Rc<Self> {
        futex::boot();
        let (marks, lock) = Default::default();
        Rc::new(Self { marks, region: Region::new(SIZE), lock, file: Region::new(2 * RECORD) })
    }

    fn lane(&self) -> Lane<'_> {
        let [head, tail] = &self.marks;
        Lane { head, tail, region: &self.region, start: 0, size: SIZE }
    }

    fn push(&self, record: usize) {
        while self.lane().used() > SIZE as u64 - lane::footprint(RECORD) {
            self.flush(0, None);
        }
        self.lane().push((record * RECORD) as u64, &[1 + record as u8; RECORD]);
    }

    /// Takes the lock, from `dead` if need be, and empties the lane.
    fn flush(&self, rank: u32, dead: Option<u32>) {
        while !self.lane().is_empty() {
            match self.lock.holder() {
                Some(holder) if Some(holder) != dead => self.lock.sleep(holder, Duration::MAX),
                holder => {
                    if let Some(held) = self.lock.take(rank, holder) {
                        return self.lane().release(self.write_out(&held));
                    }
                }
            }
            thread::yield_now();
        }
    }

    fn write_out(&self, _: &Held<'_>) -> u64 {
        let (end, mut records) = (self.lane().end(), Vec::new());
        self.lane().list(end, &mut records).unwrap();
        for record in records {
            let mut data = vec![0; record.len as usize];
            self.region.read(record.data as usize, &mut data);
            self.file.write(record.offset as usize, &data);
        }
        end
    }

    fn assert_written(&self, record: usize) {
        let mut data = [0; RECORD];
        self.file.read(record * RECORD, &mut data);
        assert_eq!(data, [1 + record as u8; RECORD]);
    }
}

#[test]
fn records_reach_the_file_whole_while_another_rank_flushes() {
    explore(3, || {
        let ring = Ring::new();
        ranks(2, &ring, |ring, rank| {
            if rank == 0 {
                (0..2).for_each(|record| ring.push(record));
            }
            ring.flush(rank, None);
        });
        (0..2).for_each(|record| ring.assert_written(record));
    });
}

#[test]
fn survivors_finish_the_work_of_a_flusher_that_dies_at_any_step() {
    for steps in 0..3 {
        explore(2, move || {
            let ring = Ring::new();
            ring.push(0);
            // The kernel reports a death only once it is complete, so all of this comes first.
            let held = ring.lock.take(2, None).unwrap();
            let end = (steps > 0).then(|| ring.write_out(&held));
            end.filter(|_| steps > 1).inspect(|&end| ring.lane().release(end));
            mem::forget(held);

            ranks(2, &ring, |ring, rank| {
                ring.flush(rank, Some(2));
                ring.assert_written(0);
                if rank == 0 {
                    ring.push(1);
                    ring.flush(rank, Some(2));
                }
            });
            ring.assert_written(1);
        });
    }
}
