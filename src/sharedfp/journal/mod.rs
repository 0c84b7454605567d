//! The journal, in which any small write of an MPI file can wait.
//!
//! The ring holds records that have their place already and never overlap. These may overlap, and
//! may get their place at the shared pointer only when they are flushed. So a write touches no word
//! that another rank writes.
//!
//! # Order
//! Each rank appends entries to its own lane. A flush gives the same file as if the entries had
//! been written one by one, in this order:
//!
//! 1. By *round*. A collective write puts one entry in every lane, and those entries begin a round.
//!    They come first in it, in rank order. No round is flushed until all ranks have begun it.
//! 2. Within a round, by the time at which they were made. If a program makes sure that one write
//!    comes before another, the first has the earlier time. `lease.rs` says when an entry needs none.
//!
//! A flush reads the clock before it looks at the lanes, and leaves later entries alone. So it never
//! takes an entry without all those that the program put before it.
//!
//! Ranks that are on several nodes share neither memory nor a clock. Each has its own copy of the
//! lanes, and only its own entries keep their order within a round. `spool.rs` says how the entries
//! of one round come together.
//!
//! # Deaths
//! A writer that dies leaves a whole entry or none. If the holder of the flush lock dies, another
//! rank gives the range that it took back to the pointer, and flushes the same entries again. They
//! are in the file twice only if the pointer has moved on meanwhile.

mod batch;
mod choice;
mod disk;
mod lane;
mod lease;
mod lock_file;
mod node;
mod spool;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use batch::{Batch, Flusher};
use choice::Goal;
pub use disk::{Disk, Locking};
pub use lane::{Kind, MAX_OFFSET};
use lane::{Lane, Lanes};
pub use lock_file::LockFile;
pub use node::Node;

use super::exit::{self, Finish};
use super::layout::header;
use super::timer::Timer;
use crate::error::{Context, ensure};
use crate::sys::clock;
use crate::sys::fork::Generation;
use crate::sys::region::Region;
use crate::sys::thread::{NoCancel, SignalsBlocked};
use crate::wait::{Backoff, Progress, WaitPolicy};
use crate::{Result, settings};

/// The most ranks on several nodes whose ordered writes can wait. One of them reads all lanes.
pub const MAX_SPOOLING_RANKS: u32 = 1024;

/// How long a flush that no call of the program's waits for tries to get the flush lock.
const UNATTENDED: WaitPolicy = WaitPolicy { timeout: Duration::from_secs(5), progress: None };

/// How long a rank that is ending waits for the others to begin its last round.
const LAST_ROUND: Duration = Duration::from_secs(3);

enum Sharing {
    Node(Arc<Node>),
    /// With no lock file, only entries that have an offset can wait.
    Apart(Region, Option<Arc<LockFile>>),
}

/// One rank's side of a file's journal.
pub struct Journal {
    sharing: Sharing,
    lanes: Lanes,
    own: u32,
    disk: Arc<Disk>,
    /// For messages.
    label: String,
    policy: WaitPolicy,
    generation: Generation,
    losses_reported: AtomicU32,
    is_finished: AtomicBool,
}

impl Journal {
    /// For the ranks of a node that has lanes.
    pub fn on_node(
        node: Arc<Node>,
        disk: Arc<Disk>,
        label: String,
        progress: Progress,
    ) -> Result<Arc<Self>> {
        let (own, lanes) = (node.rank(), Lanes::new(node.ranks()));
        Self::new(Sharing::Node(node), lanes, own, disk, label, progress)
    }

    /// For a rank that shares no memory with the others. If they are to make no rounds, it may give
    /// itself as rank 0 of 1.
    pub fn apart(
        lock_file: Option<Arc<LockFile>>,
        (rank, ranks): (u32, u32),
        disk: Arc<Disk>,
        label: String,
        progress: Progress,
    ) -> Result<Arc<Self>> {
        let lanes = Lanes::new(ranks);
        let sharing = Sharing::Apart(Region::private(lanes.end())?, lock_file);
        Self::new(sharing, lanes, rank, disk, label, progress)
    }

    fn new(
        sharing: Sharing,
        lanes: Lanes,
        own: u32,
        disk: Arc<Disk>,
        label: String,
        progress: Progress,
    ) -> Result<Arc<Self>> {
        Batch::prepare(lanes)?;
        exit::prepare()?;
        let journal = Arc::new(Self {
            sharing,
            lanes,
            own,
            disk,
            label,
            policy: WaitPolicy { timeout: Duration::MAX, progress: Some(progress) },
            generation: Generation::current(),
            losses_reported: AtomicU32::new(0),
            is_finished: AtomicBool::new(false),
        });
        lane::leases(journal.memory()).reset();
        exit::register(&journal);
        Ok(journal)
    }

    /// Flushes in the background, until the result is dropped. With `only_rounds`, it does so only
    /// while this rank has a part in a round that others may be waiting for.
    pub fn start_timer(self: &Arc<Self>, interval: Duration, only_rounds: bool) -> Result<Timer> {
        let journal = Arc::clone(self);
        Timer::start(interval, move || {
            let mut entries = journal.lane(journal.own).entries();
            let mut all = std::iter::from_fn(|| entries.next(journal.memory()));
            if !only_rounds || all.any(|entry| entry.kind.begins_round()) {
                let _ = journal.flush_once(Flusher::Timer);
            }
        })
    }

    /// Whether its memory can serve another file: no record waits, and none was ever lost.
    pub fn is_clean(&self) -> bool {
        self.is_empty() && header(self.memory()).losses.report(&AtomicU32::new(0)).is_ok()
    }

    /// Whether a record is small enough to gain by waiting.
    #[inline]
    pub fn takes(&self, len: u64) -> bool {
        len < (self.lanes.size() as u64 / 4).min(64 << 10)
    }

    #[inline(always)]
    fn memory(&self) -> &Region {
        match &self.sharing {
            Sharing::Node(node) => node.memory(),
            Sharing::Apart(memory, _) => memory,
        }
    }

    #[inline(always)]
    fn lane(&self, rank: u32) -> Lane<'_> {
        self.lanes.get(self.memory(), rank)
    }

    fn all_lanes(&self) -> impl Iterator<Item = Lane<'_>> {
        (0..self.lanes.count()).map(|rank| self.lane(rank))
    }

    /// Adds an entry. One thread does so at a time; `offset` is at most [`MAX_OFFSET`], and the
    /// journal [takes](Self::takes) the data.
    #[inline(always)]
    pub fn push(&self, kind: Kind, offset: u64, data: &[u8]) -> Result<()> {
        self.check_process()?;
        let lane = self.lane(self.own);
        loop {
            let (leases, len) = (lane::leases(self.memory()), data.len() as u64);
            let time = match (kind, &self.sharing) {
                (Kind::At, Sharing::Node(_)) => {
                    leases.time_at(self.own, offset, len, || lane.follows_on(offset, len))
                }
                (Kind::Shared, Sharing::Node(_)) => Some(leases.time_anywhere()),
                _ => None,
            };
            match lane.push(kind, time, offset, data) {
                None => self.make_room(data.len())?,
                Some(has_passed_mark) if has_passed_mark || self.is_finished.load(Relaxed) => {
                    return self.flush_if_free();
                }
                Some(_) => return Ok(()),
            }
        }
    }

    /// Waits until every rank of the node has begun the round that this one has.
    pub fn await_round(&self) -> Result<()> {
        let rounds = self.lane(self.own).rounds();
        self.wait_until(|| self.all_lanes().all(|lane| lane.rounds() >= rounds))
    }

    /// Whether this rank's records have lately been written one by one all the same. Asking starts anew.
    #[inline(always)]
    pub fn is_scattered(&self) -> bool {
        let lane = self.lane(self.own);
        lane.scatter().load(Relaxed) >= batch::SCATTERED && lane.scatter().swap(0, Relaxed) > 0
    }

    #[inline(always)]
    fn check_process(&self) -> Result<()> {
        let is_the_rank = self.generation.is_current();
        ensure!(is_the_rank, Denied, "a forked child cannot act as its parent's rank");
        Ok(())
    }

    /// Begins a round with `amount` bytes that the caller will move itself, and gives their position.
    pub fn claim(&self, amount: u64) -> Result<u64> {
        self.push(Kind::Claim, amount, &[])?;
        self.flush()?;
        let position = self.lane(self.own).claimed();
        ensure!(position <= i64::MAX as u64, OutOfRange, "the pointer would be past 2^63 - 1");
        Ok(position)
    }

    /// Writes this rank's entries, and on one node every rank's. If this rank has begun a round, that
    /// waits for the others to begin it too.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { self.flush_and_wait() }
    }

    /// Writes what can be written now, with no wait for a round.
    pub fn flush_what_is_ready(&self) -> Result<()> {
        self.flush_once(Flusher::Program)
    }

    /// Hands this rank's entries to the other nodes, if one of their ranks is known to wait for them.
    #[inline(always)]
    pub fn keep_up(&self) -> Result<()> {
        match &self.sharing {
            Sharing::Apart(_, Some(lock_file))
                if self.lane(self.own).rounds() >= lock_file.hurried_from() =>
            {
                self.flush_what_is_ready()
            }
            _ => Ok(()),
        }
    }

    /// Ends that, until a rank waits again. Every rank does this after the same round.
    pub fn calm_down(&self) {
        if let Sharing::Apart(_, Some(lock_file)) = &self.sharing {
            lock_file.calm_down(self.lane(self.own).rounds());
        }
    }

    /// How many entries of this rank's are waiting.
    #[inline]
    pub fn waiting(&self) -> u32 {
        self.lane(self.own).entries().count()
    }

    /// Fails if a flush has lost data since this last failed. On one node that is any rank's flush.
    #[inline]
    pub fn report_loss(&self) -> Result<()> {
        let losses = &header(self.memory()).losses;
        losses.report(&self.losses_reported).context(|| format!("cannot write {}", self.label))
    }

    /// Whether that would fail.
    #[inline(always)]
    pub fn has_loss(&self) -> bool {
        header(self.memory()).losses.are_more_than(&self.losses_reported)
    }

    #[inline]
    fn is_empty(&self) -> bool {
        match self.sharing {
            Sharing::Node(_) => self.all_lanes().all(|lane| lane.is_empty()),
            Sharing::Apart(..) => self.lane(self.own).is_empty(),
        }
    }

    #[cold]
    fn flush_and_wait(&self) -> Result<()> {
        self.check_process()?;
        let (lane, end) = (self.lane(self.own), self.lane(self.own).entries());
        // While a round is not whole, a flush does nothing for this rank.
        self.wait_until(|| self.lanes_have_rounds_of(lane))?;
        self.flush_once(Flusher::Program)?;
        self.flush_until(Goal::Awaited, || lane.has_released(&end))
    }

    /// Whether the lanes of this node are all in use, if `lane` starts with a round.
    fn lanes_have_rounds_of(&self, lane: Lane<'_>) -> bool {
        matches!(self.sharing, Sharing::Apart(..))
            || self.all_lanes().all(|lane| !lane.is_empty())
            || !lane.entries().next(self.memory()).is_some_and(|entry| entry.kind.begins_round())
    }

    #[cold]
    fn make_room(&self, len: usize) -> Result<()> {
        let lane = self.lane(self.own);
        choice::let_others_catch_up(self.memory(), lane, || self.all_lanes());
        self.flush_until(Goal::Room { is_urgent: true }, || lane.has_room(len))
    }

    #[cold]
    fn flush_if_free(&self) -> Result<()> {
        if self.is_finished.load(Relaxed) {
            return self.flush_once(Flusher::Last);
        }
        if header(self.memory()).flush_lock.holder().is_none() {
            self.try_flush(Goal::Room { is_urgent: false }, Flusher::Program, None)?;
        }
        Ok(())
    }

    /// Flushes as often as it takes, unless other ranks do.
    fn flush_until(&self, goal: Goal, is_done: impl Fn() -> bool) -> Result<()> {
        let flush_lock = &header(self.memory()).flush_lock;
        let mut nap = Duration::ZERO;
        while !is_done() {
            self.wait_until(|| self.lanes_have_rounds_of(self.lane(self.own)))?;
            let holder = self.wait_for_lock(&self.policy, &is_done)?;
            if holder.is_none() && (is_done() || flush_lock.holder().is_some()) {
                continue;
            }
            self.try_flush(goal, Flusher::Program, holder)?;
            if !is_done() {
                self.policy.progress.as_ref().map_or(Ok(()), Progress::call)?;
                if let Sharing::Apart(..) = self.sharing {
                    // Each look takes the file's lock from the ranks that are being waited for.
                    nap = (nap + nap / 4 + Duration::from_micros(10)).min(Duration::from_millis(5));
                    let _no_cancel = NoCancel::new();
                    thread::sleep(nap);
                }
            }
        }
        Ok(())
    }

    /// A stock MPI would have waited for the other ranks to begin this one's last round. So this
    /// gives them a moment, and then goes on without them.
    fn flush_for_good(&self) -> Result<()> {
        let start = Instant::now();
        self.flush_once(Flusher::Last)?;
        while !self.lane(self.own).is_empty() && start.elapsed() < LAST_ROUND {
            thread::sleep(Duration::from_millis(5));
            self.flush_once(Flusher::Last)?;
        }
        if !self.lane(self.own).is_empty() && matches!(self.sharing, Sharing::Node(_)) {
            self.try_flush(Goal::Salvage, Flusher::Last, None)?;
        }
        Ok(())
    }

    /// One flush that starts after this call does, if there is anything to flush.
    fn flush_once(&self, flusher: Flusher) -> Result<()> {
        let policy = if flusher == Flusher::Program { &self.policy } else { &UNATTENDED };
        while !self.is_empty() {
            let holder = self.wait_for_lock(policy, &|| self.is_empty())?;
            if self.is_empty() || self.try_flush(Goal::All, flusher, holder)? {
                break;
            }
        }
        Ok(())
    }

    /// Waits, with the host's progress, for something that the other ranks of the node must do.
    fn wait_until(&self, is_done: impl Fn() -> bool) -> Result<()> {
        let (mut backoff, _no_cancel) = (Backoff::new(&self.policy), NoCancel::new());
        while !is_done() {
            if let (true, Sharing::Node(node)) = (backoff.pause(|_| ())?, &self.sharing) {
                let gone = (0..node.ranks()).find(|&rank| !node.is_present(rank));
                if let Some(rank) = gone {
                    ensure!(is_done(), PeerGone, "rank {rank} has died or left");
                }
            }
        }
        Ok(())
    }

    /// Waits until the flush lock is free or not needed. Gives its holder if that one has died.
    fn wait_for_lock(
        &self,
        policy: &WaitPolicy,
        is_done: &dyn Fn() -> bool,
    ) -> Result<Option<u32>> {
        let flush_lock = &header(self.memory()).flush_lock;
        let (mut backoff, _no_cancel) = (Backoff::new(policy), NoCancel::new());
        while let Some(holder) = flush_lock.holder().filter(|_| !is_done()) {
            if backoff.pause(|limit| flush_lock.sleep(holder, limit))? {
                if matches!(&self.sharing, Sharing::Node(node) if holder != self.own && !node.is_present(holder))
                {
                    return Ok(Some(holder));
                }
                ensure!(!backoff.is_overdue(), Timeout, "rank {holder} is stopped in a flush");
            }
        }
        Ok(None)
    }

    /// Flushes, if the flush lock can be taken from `holder`.
    fn try_flush(&self, goal: Goal, flusher: Flusher, holder: Option<u32>) -> Result<bool> {
        // A handler that calls `exit` would find the lock held by its own thread.
        let (_signals, _no_cancel) = (SignalsBlocked::new(), NoCancel::new());
        let (memory, own, header) = (self.memory(), self.own, header(self.memory()));
        let Some(_held) = header.flush_lock.take(own, holder) else { return Ok(false) };
        let mut batch = Batch::new(memory, self.lanes, &self.disk, flusher);
        match &self.sharing {
            Sharing::Node(_) => {
                let lane = self.lane(own);
                if let Some((start, amount)) = holder.and_then(|dead| self.lane(dead).taken()) {
                    header.position.give_back(start, amount);
                }
                batch.choose(0..self.lanes.count(), own, clock::now(), goal);
                batch.write(|amount| {
                    header.position.take(amount).inspect(|&start| lane.note_taken(start, amount))
                });
                lane.note_taken(0, 0);
                batch.release();
            }
            Sharing::Apart(_, lock_file) => {
                spool::flush(&mut batch, own, lock_file.as_deref(), goal == Goal::Awaited)?;
            }
        }
        Ok(true)
    }
}

impl Finish for Journal {
    fn finish(&self) {
        if self.generation.is_current() {
            self.is_finished.store(true, Relaxed);
            let flushed = self.flush_for_good();
            let flushed = flushed.context(|| format!("cannot flush {}", self.label));
            if let Err(error) = flushed.and_then(|()| self.report_loss()) {
                settings::print(format_args!("error: {error}"));
            }
        }
    }
}
