//! Collective steps for ranks on several nodes.
//!
//! An MPI has only so many communicators, so all files of the same ranks share one. Threads may use
//! those files at once, which MPI's own collective calls would not allow. So each file has a tag,
//! and its messages go up and down a binomial tree.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::error::Outcome;
use crate::mpi::{Comm, Words};

/// Every MPI has this many.
const TAGS: u32 = 32_767;

pub struct Channel {
    comm: Box<dyn Comm>,
    /// Equal in its ranks, and above 0.
    pub id: i64,
    /// Rank 0 hands them out. Tag 0 is the first file's.
    tags_used: AtomicU32,
}

impl Channel {
    pub fn new(comm: Box<dyn Comm>, id: i64) -> Self {
        Self { comm, id, tags_used: AtomicU32::new(1) }
    }

    pub fn place(&self) -> (u32, u32) {
        self.comm.place()
    }

    pub fn next_tag(&self) -> Option<u16> {
        let next = |tag| (tag < TAGS).then_some(tag + 1);
        self.tags_used.fetch_update(Relaxed, Relaxed, next).ok().map(|tag| tag as u16)
    }
}

/// One file's use of a channel.
pub struct Tree {
    pub channel: Arc<Channel>,
    pub tag: u16,
}

impl Tree {
    /// Combines the ranks' words in rank order, and has rank 0 `decide` on the result. Then `skip`
    /// turns what it decided, and the combined words of all lower ranks, into a rank's own share.
    pub fn run(
        &self,
        own: Words,
        combine: impl Fn(Words, Words) -> Words,
        decide: impl FnOnce(Words) -> Words,
        skip: impl Fn(Words, Words) -> Words,
    ) -> Outcome<Words> {
        let (comm, (rank, ranks)) = (&self.channel.comm, self.channel.place());
        let levels = (0..rank.trailing_zeros().min(31)).map(|level| rank + (1 << level));
        // Each child, with the words of the ranks from this one up to it.
        let (mut children, mut all) = (Vec::new(), own);
        for child in levels.take_while(|&child| child < ranks) {
            children.push((child, all));
            all = combine(all, comm.receive(Some(child), self.tag)?);
        }
        let share = if rank == 0 {
            decide(all)
        } else {
            let parent = rank & (rank - 1);
            comm.send(parent, self.tag, all)?;
            comm.receive(Some(parent), self.tag)?
        };
        for &(child, before) in children.iter().rev() {
            comm.send(child, self.tag, skip(share, before))?;
        }
        Ok(share)
    }
}
