//! A flush by a rank that shares no memory with the others.
//!
//! It writes its own entries, and takes the range for all its shared-pointer records at once. A round
//! needs every rank's entry. So a rank copies what it cannot flush to the lock file, and the one that
//! finds something of every rank's there flushes for all. Unlike a message, that needs no MPI, so the
//! timer's thread can do it, and it waits for no rank.
//!
//! After the pointer, the lock file has a row of three words for each rank: its head, its tail and
//! its last claim. From `LANES` on it mirrors the journal's memory. All of it is read and written
//! under the file's lock.

use super::MAX_SPOOLING_RANKS;
use super::batch::Batch;
use super::choice::Goal;
use super::lane::Mark;
use super::lock_file::{self, LockFile, Locked};
use crate::Result;

const ROW: usize = 24;
const LANES: u64 = lock_file::FREE + (MAX_SPOOLING_RANKS as usize * ROW) as u64;

#[derive(Clone, Copy)]
struct Row {
    head: Mark,
    tail: Mark,
    claimed: u64,
}

/// `is_awaited` asks the other ranks to hand each round over at once, from this rank's last on.
pub fn flush(
    batch: &mut Batch<'_>,
    own: u32,
    lock_file: Option<&LockFile>,
    is_awaited: bool,
) -> Result<()> {
    let has_rounds = batch.choose(own..own + 1, own, u64::MAX, Goal::All);
    let Some(lock_file) = lock_file.filter(|_| has_rounds) else {
        batch.write(|amount| lock_file?.take(amount).ok());
        batch.release();
        return Ok(());
    };
    lock_file.locked(|file| {
        let mut rows = read_rows(file, batch.lanes.count())?;
        let (lane, spooled) = (batch.lane(own), rows[own as usize]);
        // Another rank may have flushed all that this one left there.
        if lane.tail() != spooled.tail && lane.holds(spooled.tail) {
            lane.set_claimed(spooled.claimed);
            lane.release(spooled.tail);
        }
        let others = || (0..).zip(&rows).filter(|&(rank, _)| rank != own);
        let ranks = match others().all(|(_, row)| row.head != row.tail) {
            true => {
                others().try_for_each(|(rank, row)| copy_in(file, batch, rank, row))?;
                0..batch.lanes.count()
            }
            false => own..own + 1,
        };
        // Of the entries up to here, those that stay start with a round. Later ones may not.
        let head = lane.head();
        batch.choose(ranks.clone(), own, u64::MAX, Goal::All);
        batch.write(|amount| file.take(amount).ok());
        batch.release();

        let head = if lane.holds(head) { head } else { lane.tail() };
        let start = if lane.holds(spooled.head) { spooled.head } else { lane.tail() };
        for range in lane.ranges(start, head) {
            file.write_from(LANES + range.start as u64, batch.memory, range)?;
        }
        for rank in ranks {
            let lane = batch.lane(rank);
            let head = if rank == own { head } else { lane.head() };
            rows[rank as usize] = Row { head, tail: lane.tail(), claimed: lane.claimed() };
        }
        if is_awaited && lane.tail() != head {
            file.hurry(lane.rounds());
        }
        write_rows(file, &rows)
    })
}

fn read_rows(file: &Locked<'_>, count: u32) -> Result<Vec<Row>> {
    let mut bytes = vec![0; count as usize * ROW];
    file.read(lock_file::FREE, &mut bytes)?;
    let row = |bytes: &[u8]| {
        let [head, tail, claimed] = lock_file::words(bytes);
        Row { head: head.into(), tail: tail.into(), claimed }
    };
    Ok(bytes.chunks(ROW).map(row).collect())
}

fn write_rows(file: &Locked<'_>, rows: &[Row]) -> Result<()> {
    let words = rows.iter().flat_map(|row| [row.head.into(), row.tail.into(), row.claimed]);
    file.write(lock_file::FREE, &words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

fn copy_in(file: &Locked<'_>, batch: &Batch<'_>, rank: u32, row: &Row) -> Result<()> {
    let lane = batch.lane(rank);
    lane.release(row.tail);
    lane.set_head(row.head);
    lane.set_claimed(row.claimed);
    lane.ranges(row.tail, row.head).try_for_each(|range| {
        let mut bytes = vec![0; range.len()];
        file.read(LANES + range.start as u64, &mut bytes)?;
        batch.memory.write(range.start, &bytes);
        Ok(())
    })
}
