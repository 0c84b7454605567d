//! Opening a file. All ranks take it, or all leave it to the host, or all fail.
//!
//! The pointer is made before the host opens the file, while the host can still have it whole. Only
//! collective calls are made on the program's communicator, and none of the host's is kept for a
//! file on one node.

use std::ops::{ControlFlow, RangeInclusive};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mapmoor::internal::{self, Disk, Journal, LockFile, MAX_SPOOLING_RANKS, Mode, Node, print};
use mapmoor::sharedfp::{Access, Progress};
use mapmoor::{Error, Result, settings, shm};

use crate::behind::{Behind, Reach};
use crate::channel::{Channel, Tree};
use crate::error::{Class, Failure, Outcome, decode, encode};
use crate::file::File;
use crate::mpi::Comm;
use crate::process::{Identity, Opened, Process};
use crate::team::{Counter, Holder, Team};

/// Changes whenever ranks of two releases could not share a file.
const PROTOCOL: i64 = 0x6d6d_0001;
/// On several nodes, a rank may wait this long for the timers of others.
const SPOOL_INTERVAL: Duration = Duration::from_millis(200);
/// The tag by which a rank says that it cannot come to the meeting.
const GIVE_UP: u16 = 0;

/// What one rank asks for.
pub struct Wish<'a> {
    /// The file, as the system names it.
    pub path: &'a Path,
    /// What it is opened for.
    pub access: Access,
    /// An error if a setting makes no sense.
    pub mode: Result<Mode>,
    /// Whether the ranks may be on several nodes.
    pub may_span_nodes: bool,
    /// Whether several threads may use the file at once.
    pub has_threads: bool,
}

/// Why a file is left to the host.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Declined {
    /// Its ranks cannot share memory, and the wish was that they should.
    Apart,
    /// A rank cannot make a pointer in shared memory.
    NoSharedMemory,
    /// The same, for want of descriptors.
    NoDescriptors,
    /// Its ranks can have neither a lock file nor a window.
    NoPointer,
}

/// Why an open goes no further. It is the same in all ranks.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Refusal {
    /// The host is to open the file.
    Declined(Declined),
    /// The open is to fail.
    Failed(Failure),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A file that the ranks have agreed to take, and that the host has yet to open.
pub struct Prepared {
    process: &'static Process,
    team: Team,
    label: String,
    access: Access,
    /// What was asked for, and what may be in force.
    modes: (Mode, Mode),
    interval: Option<Duration>,
    has_threads: bool,
    twin: Weak<Journal>,
    progress: Progress,
}

/// The least and the greatest that any rank gives for each word. Collective.
fn survey<const N: usize>(comm: &dyn Comm, own: [i64; N]) -> Outcome<[RangeInclusive<i64>; N]> {
    // The greatest complement is that of the least number.
    let mut words = own.map(|word| [!word, word]);
    comm.max(words.as_flattened_mut())?;
    Ok(words.map(|[complement, greatest]| !complement..=greatest))
}

fn unanimous(range: &RangeInclusive<i64>) -> bool {
    range.start() == range.end()
}

fn identity(path: &Path) -> Option<Identity> {
    path.metadata().ok().map(|facts| (facts.dev(), facts.ino()))
}

impl Process {
    /// The first step of an open. Collective.
    pub fn prepare(&'static self, comm: &dyn Comm, wish: Wish<'_>) -> Result<Prepared, Refusal> {
        let (place, label) = (comm.place(), format!("{:?}", wish.path));
        let complain =
            |what: &dyn std::fmt::Display| print(format_args!("mpi: {label}: error: {what}"));
        let settings = (wish.mode.clone().map_err(|error| (error, 1))).and_then(|mode| {
            let interval = settings::logging().and_then(|_| mode.flush_interval());
            Ok((mode, interval.map_err(|error| (error, 2))?))
        });
        let bad = settings.as_ref().map_or_else(|(error, kind)| (complain(error), *kind).1, |_| 0);
        let (mode, interval) = settings.unwrap_or((Mode::Off, None));

        let (room, has_journals) = self.journals();
        let twin =
            (mode > Mode::On || has_journals).then(|| self.twin(identity(wish.path))).flatten();
        let has_lanes = mode != Mode::Off && wish.access != Access::ReadOnly && room > 0;
        let spare = self.draw_spare(place, has_lanes);
        let channel = self.channel(place).filter(|_| wish.may_span_nodes);
        let tag =
            channel.as_ref().and_then(|it| if place.0 == 0 { it.next_tag() } else { Some(0) });
        // Every release sends as many words here, so that it can tell the others' protocol.
        let [protocol, bad, modes, lanes, twins, clock, node, spares, channels, tag, ..] = survey(
            comm,
            [
                PROTOCOL,
                bad,
                mode as i64,
                has_lanes.into(),
                twin.as_ref().is_some_and(|twin| twin.mode.max(mode) > Mode::On).into(),
                if has_lanes {
                    internal::clock_identity().map_or(-1, |id| (id >> 1) as i64)
                } else {
                    0
                },
                comm.node() as i64,
                spare.as_ref().map_or(0, |&(_, id)| id),
                channel.as_ref().filter(|_| tag.is_some()).map_or(0, |channel| channel.id),
                tag.unwrap_or(0).into(),
                0,
                0,
            ],
        )?;
        let differ =
            |what| (complain(&format_args!("the ranks differ in {what}")), Class::NotSame).1;
        let refusal = match *bad.end() {
            _ if !unanimous(&protocol) => Some(differ("their release of mapmoor")),
            0 => (!unanimous(&modes)).then(|| differ("their choice of write-behind")),
            1 => Some(Class::InfoValue),
            _ => Some(Class::Arg),
        };
        refusal.map_or(Ok(()), |class| Err(Failure::Own(class)))?;

        // The host may ask for the file's size as it opens it.
        let twin = twin.map_or_else(Weak::new, |twin| twin.journal.clone());
        let _ = twin.upgrade().map(|journal| journal.flush());

        let can_hold = *lanes.start() == 1 && *twins.end() == 0;
        let near = match spare.filter(|_| unanimous(&spares)) {
            Some((node, id)) => Some(Team::Near(node, id)),
            None if unanimous(&node) && place.1 <= shm::MAX_RANKS => {
                meet(comm, *lanes.start() == 1)?
            }
            None => None,
        };
        let (team, can_hold) = match near {
            Some(team) => (team, can_hold && unanimous(&clock) && *clock.start() >= 0),
            None if wish.may_span_nodes => {
                let tree = channel.filter(|_| unanimous(&channels) && *channels.start() != 0);
                let tree = tree.map(|channel| Tree { channel, tag: *tag.end() as u16 });
                let can_hold = can_hold && mode == Mode::Relaxed;
                (self.span_nodes(comm, wish.path, tree, can_hold)?, can_hold)
            }
            None => return Err(Refusal::Declined(Declined::Apart)),
        };
        let Wish { access, has_threads, .. } = wish;
        let (modes, progress) = ((mode, if can_hold { mode } else { Mode::Off }), comm.progress());
        Ok(Prepared {
            process: self,
            team,
            label,
            access,
            modes,
            interval,
            has_threads,
            twin,
            progress,
        })
    }

    fn span_nodes(
        &self,
        comm: &dyn Comm,
        path: &Path,
        tree: Option<Tree>,
        has_journal: bool,
    ) -> Result<Team, Refusal> {
        let is_first = comm.place().0 == 0;
        let id = if is_first { internal::random().ok() } else { Some(0) };
        let beside = |id| LockFile::beside(path, id, has_journal).ok();
        let file = id.and_then(beside).filter(|file| !is_first || file.is_possible());
        // Ranks may reach one file through different folders.
        let folder = file.and_then(|file| file.folder()).map_or(-1, |it| it as i64 & i64::MAX);
        let ([high, low], has_room) = (halves(id), self.has_room_for_window());
        let [high, low, folder, user, has_room] =
            survey(comm, [high, low, folder, internal::user().into(), has_room.into()])?;
        let counter = if *folder.start() >= 0 && unanimous(&folder) && unanimous(&user) {
            let file = beside(join(&high, &low)).ok_or(Failure::Own(Class::Io))?;
            Some(Counter::LockFile(Arc::new(file)))
        } else if *has_room.start() == 1 {
            comm.duplicate()?
                .window()
                .map(|window| Counter::Window(window, self.add_window(join(&high, &low))))
        } else {
            None
        };
        let counter = counter.ok_or(Refusal::Declined(Declined::NoPointer))?;
        let tree = match tree {
            Some(tree) => tree,
            None => {
                let channel = Arc::new(Channel::new(comm.duplicate()?, low.end() | 1));
                self.add_channel(&channel);
                Tree { channel, tag: 0 }
            }
        };
        Ok(Team::Far(tree, counter))
    }
}

/// Rank 0's random number, as words of which the others give 0.
fn halves(id: Option<u128>) -> [i64; 2] {
    [64, 0].map(|shift| (id.unwrap_or(0) >> shift) as i64 & i64::MAX)
}

fn join(high: &RangeInclusive<i64>, low: &RangeInclusive<i64>) -> u128 {
    (*high.end() as u128) << 64 | *low.end() as u128
}

/// 0 for a success, and otherwise a rank's vote on what went wrong.
fn judge<T>(result: &Result<T>) -> i64 {
    let Err(error) = result else { return 0 };
    let _ = settings::log(format_args!("mpi: {error}"));
    1 + i64::from(matches!(error.os_error(), Some(libc::EMFILE | libc::ENFILE)))
}

fn verdict(votes: &RangeInclusive<i64>) -> Result<(), Refusal> {
    match votes.end() {
        0 => Ok(()),
        1 => Err(Refusal::Declined(Declined::NoSharedMemory)),
        _ => Err(Refusal::Declined(Declined::NoDescriptors)),
    }
}

/// Makes a node, unless the ranks are of several users or network namespaces.
fn meet(comm: &dyn Comm, has_lanes: bool) -> Result<Option<Team>, Refusal> {
    let (rank, ranks) = comm.place();
    let facts =
        shm::scope().and_then(|scope| Ok((scope, if rank == 0 { internal::random()? } else { 0 })));
    let (vote, (scope, id)) = (judge(&facts), facts.unwrap_or_default());
    let [high, low] = halves(Some(id));
    let [votes, scope, high, low] = survey(comm, [vote, scope as i64, high, low])?;
    verdict(&votes)?;
    if !unanimous(&scope) {
        return Ok(None);
    }

    // The wait has no limit, so a rank that cannot come must say so.
    let own: Arc<dyn Comm> = comm.duplicate()?.into();
    let (during_meeting, later) = (Arc::downgrade(&own), comm.progress());
    let progress = Progress::new(move || match during_meeting.upgrade() {
        Some(comm) if comm.has_message(GIVE_UP) => ControlFlow::Break(()),
        Some(_) => ControlFlow::Continue(()),
        None => internal::run(&later),
    });
    let node =
        Node::meet(&format!("mpi-{:032x}", join(&high, &low)), (rank, ranks), has_lanes, progress);
    if node.is_err() {
        (0..ranks).try_for_each(|to| own.signal(to, GIVE_UP))?;
    }
    let [votes] = survey(comm, [judge(&node)])?;
    if *votes.end() != 0 {
        // No message is left behind.
        let mut failed = vec![0; ranks as usize];
        failed[rank as usize] = node.is_err().into();
        comm.max(&mut failed)?;
        (0..failed.iter().sum()).try_for_each(|_| own.receive(None, GIVE_UP).map(drop))?;
    }
    verdict(&votes)?;
    Ok(node.ok().map(|node| Team::Near(Arc::new(node), low.end() | 1)))
}

impl Prepared {
    /// Whether the engine would read or write the file itself, if it had a descriptor.
    pub fn wants_disk(&self) -> bool {
        self.team.holder() == Holder::SharedMemory || self.modes.1 != Mode::Off
    }

    /// For a file that the host gives to another after all.
    pub fn abandon(self) {
        if let Team::Near(node, id) = self.team {
            self.process.keep_spare(node, id);
        }
    }

    /// The last step, after the host's open. `path` is given if a later open in this process can
    /// have write-behind. Collective.
    pub fn finish(self, opened: Outcome, disk: Option<Disk>, path: Option<&Path>) -> Outcome<File> {
        let disk = disk.map(Arc::new);
        let behind = disk.as_ref().filter(|_| self.modes.1 != Mode::Off).and_then(|disk| {
            let log = |error: Error| settings::log(format_args!("mpi: {}: {error}", self.label));
            self.write_behind(Arc::clone(disk)).map_err(log).ok()
        });
        let lack = if disk.is_none() { 2 } else { behind.is_none().into() };
        let own = [encode(&opened), lack];
        // Across nodes, with nothing of ours at stake, each rank keeps the host's own answer.
        let needs_vote = self.wants_disk() || self.team.holder() == Holder::Window;
        let [failure, lack] = if needs_vote { self.team.begin_file(own)? } else { own };
        if let Err(failure) = opened.and(decode(failure)) {
            self.abandon();
            return Err(failure);
        }
        let (disk, behind) = (disk.filter(|_| lack < 2), behind.filter(|_| lack == 0));
        let journal = behind.as_ref().map_or_else(Weak::new, |it| Arc::downgrade(&it.journal));
        let mode = behind.as_ref().map_or(Mode::Off, |behind| behind.mode);
        let listed =
            self.process.add_file(Opened { identity: path.and_then(identity), journal, mode });
        let Self { process, team, access, twin, modes: (asked, _), .. } = self;
        Ok(File::new(process, team, access, (asked, behind), disk, (listed, twin)))
    }

    fn write_behind(&self, disk: Arc<Disk>) -> Result<Behind> {
        let (label, progress, mode) = (self.label.clone(), self.progress.clone(), self.modes.1);
        let (mut timers, mut reach) = (Vec::new(), Reach { shared: true, ordered: true });
        let journal = match &self.team {
            Team::Near(node, _) => Journal::on_node(Arc::clone(node), disk, label, progress)?,
            team => {
                let (lock_file, place) = (team.lock_file().cloned(), team.place());
                reach.shared = lock_file.is_some();
                reach.ordered = reach.shared && place.1 <= MAX_SPOOLING_RANKS;
                let place = if reach.ordered { place } else { (0, 1) };
                let journal = Journal::apart(lock_file, place, disk, label, progress)?;
                if reach.ordered {
                    // Others may be waiting for this rank's part in a round, whatever the interval.
                    timers.push(journal.start_timer(SPOOL_INTERVAL, true)?);
                }
                journal
            }
        };
        timers.extend(self.interval.map(|it| journal.start_timer(it, false)).transpose()?);
        Ok(Behind::new(journal, timers, mode, reach, self.has_threads))
    }
}
