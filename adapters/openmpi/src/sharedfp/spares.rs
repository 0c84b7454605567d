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
pub struct Named {
    pub pointer: SharedFile,
    /// Equal in its ranks, and not negative.
    pub id: i64,
    /// This process's rank in it, and the number of ranks.
    pub seat: (u32, u32),
}

fn spares() -> MutexGuard<'static, Vec<Named>> {
    static SPARES: Mutex<Vec<Named>> = Mutex::new(Vec::new());
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No rank may still be using the pointer.
pub fn keep(named: Named) {
    let mut spares = spares();
    spares.insert(0, named);
    spares.truncate(KEPT);
}

/// Gives all ranks one pointer, at 0, or gives none of them any. A rank that is not willing makes
/// it none.
pub fn draw(ranks: Ranks, is_willing: bool) -> Outcome<Option<Named>> {
    let spare = {
        let mut spares = spares();
        let index = spares.iter().position(|spare| spare.seat == (ranks.own, ranks.count));
        index.filter(|_| is_willing).map(|index| spares.remove(index))
    };
    let id = spare.as_ref().map_or(-1, |spare| spare.id);
    let [highest, not_lowest] = ranks.max([id, !id])?;
    // The seek fails, in all ranks, if an erroneous program has broken the group.
    Ok(spare.filter(|spare| highest == !not_lowest && spare.pointer.seek(0, Whence::Start).is_ok()))
}

pub fn release() {
    spares().clear();
}
