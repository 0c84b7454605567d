//! The pointers of the last few files that were closed. Making a pointer costs about as much as all
//! the rest of an open, and programs open file after file with the same ranks.
//!
//! Each process keeps its own list, so the ranks of an open must check that they drew the same one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mapmoor::sharedfp::{SharedFile, Whence};

use super::code::Outcome;
use super::ranks::Ranks;

/// Each holds one descriptor.
const KEPT: usize = 4;

/// A pointer, and what tells it from any other.
pub struct Pointer {
    pub shared: SharedFile,
    /// Equal in its ranks, and not negative.
    pub id: i64,
    /// This process's rank in it, and the number of ranks.
    pub rank_and_count: (u32, u32),
}

fn spares() -> MutexGuard<'static, Vec<Pointer>> {
    static SPARES: Mutex<Vec<Pointer>> = Mutex::new(Vec::new());
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No rank may still be using the pointer.
pub fn keep(pointer: Pointer) {
    let mut spares = spares();
    spares.insert(0, pointer);
    spares.truncate(KEPT);
}

/// Gives all ranks one pointer, at 0, or gives none of them any.
pub fn draw(ranks: Ranks) -> Outcome<Option<Pointer>> {
    let spare = {
        let mut spares = spares();
        let index =
            spares.iter().position(|spare| spare.rank_and_count == (ranks.own, ranks.count));
        index.map(|index| spares.remove(index))
    };
    let id = spare.as_ref().map_or(-1, |spare| spare.id);
    let [highest, not_lowest] = ranks.max([id, !id])?;
    // The seek fails, in all ranks, if an erroneous program has broken the group.
    Ok(spare.filter(|spare| highest == !not_lowest && spare.shared.seek(0, Whence::Start).is_ok()))
}

pub fn release() {
    spares().clear();
}
