//! What is kept for an open file, and the calls that concern it as a whole.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use mapmoor::internal::{Disk, Journal, Mode};
use mapmoor::sharedfp::Access;

use crate::behind::Behind;
use crate::error::{Class, Outcome, require};
use crate::mpi::Direction;
use crate::process::{Opened, Process};
use crate::team::{Counter, Holder, Team};
use crate::view::{CurrentView, View};

/// In place of the individual pointer, while the host's own is current.
pub(crate) const WITH_HOST: u64 = u64::MAX;

/// How a file is served.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Service {
    /// Where its shared pointer is.
    pub holder: Holder,
    /// The write-behind that was asked for.
    pub asked: Mode,
    /// The one that is in force.
    pub mode: Mode,
    /// Whether the engine has a descriptor for it.
    pub has_disk: bool,
}

/// An open file. Every rank makes the *collective* calls, in the same order.
pub struct File {
    // Before the disk and the team, which its journal uses.
    pub(crate) behind: Option<Behind>,
    pub(crate) disk: Option<Arc<Disk>>,
    pub(crate) team: Team,
    pub(crate) access: Access,
    pub(crate) view: CurrentView,
    /// Whether the view of every rank is solid and native, as far as is known.
    pub(crate) are_views_plain: AtomicBool,
    pub(crate) is_atomic: AtomicBool,
    /// The individual pointer, once writes that wait have moved it.
    pub(crate) individual: AtomicU64,
    /// The split call that has begun, and the bytes that it moved.
    pub(crate) split: Mutex<Option<(Direction, u64)>>,
    /// The journal of another open of this file in this process.
    twin: Weak<Journal>,
    asked: Mode,
    process: &'static Process,
    _listed: Arc<Opened>,
}

impl File {
    pub(crate) fn new(
        process: &'static Process,
        team: Team,
        access: Access,
        (asked, behind): (Mode, Option<Behind>),
        disk: Option<Arc<Disk>>,
        (listed, twin): (Arc<Opened>, Weak<Journal>),
    ) -> Self {
        let view = CurrentView::default();
        view.set(View::BYTES);
        Self {
            are_views_plain: (team.holder() == Holder::SharedMemory).into(),
            behind,
            disk,
            team,
            access,
            view,
            is_atomic: false.into(),
            individual: WITH_HOST.into(),
            split: Mutex::new(None),
            twin,
            asked,
            process,
            _listed: listed,
        }
    }

    /// How it is served.
    pub fn service(&self) -> Service {
        let mode = self.behind.as_ref().map_or(Mode::Off, |behind| behind.mode);
        Service {
            holder: self.team.holder(),
            asked: self.asked,
            mode,
            has_disk: self.disk.is_some(),
        }
    }

    /// If its pointer is in a window: a number that is equal in its ranks, and that no other file has.
    pub fn window_id(&self) -> Option<u128> {
        match &self.team {
            Team::Far(_, Counter::Window(_, id)) => Some(**id),
            _ => None,
        }
    }

    /// Gives up that window, and the shared pointer with it. Collective.
    pub fn free_window(&self) {
        if let Team::Far(_, Counter::Window(window, _)) = &self.team {
            window.free();
        }
    }

    /// The view.
    pub fn view(&self) -> View {
        self.view.get()
    }

    /// Tells the engine of the host's state, for a front end that is not told of changes.
    #[inline]
    pub fn follow(&self, view: View, is_atomic: bool) {
        self.view.set(view);
        self.is_atomic.store(is_atomic, Relaxed);
    }

    /// Write-behind, unless atomic mode has put it off.
    #[inline]
    pub(crate) fn holding(&self) -> Option<&Behind> {
        self.behind.as_ref().filter(|_| !self.is_atomic.load(Relaxed))
    }

    #[inline]
    pub(crate) fn check_access(&self, way: Direction) -> Outcome {
        match way {
            Direction::Read => require(self.access != Access::WriteOnly, Class::Access),
            Direction::Write => require(self.access != Access::ReadOnly, Class::ReadOnly),
        }
    }

    /// Makes the file current for this rank, before any call that the host carries out.
    #[inline]
    pub fn flush(&self) -> Outcome {
        if self.twin.strong_count() > 0 {
            self.twin.upgrade().map_or(Ok(()), |journal| journal.flush())?;
        }
        self.behind.as_ref().map_or(Ok(()), Behind::flush)
    }

    /// Fails if records were lost since a call last said so.
    pub fn report_loss(&self) -> Outcome {
        self.behind.as_ref().map_or(Ok(()), Behind::report_loss)
    }

    /// `host` is the host's own call. Collective.
    pub fn set_atomicity(&self, is_atomic: bool, host: impl FnOnce() -> Outcome) -> Outcome {
        let flushed = self.flush();
        host()?;
        self.is_atomic.store(is_atomic, Relaxed);
        flushed
    }

    /// What must come before the host's own sync. Collective.
    pub fn sync(&self) -> Outcome {
        // The host may skip its own fsync, having seen no write.
        let disk = self.disk.as_ref().filter(|_| self.access != Access::ReadOnly);
        let sync = || Ok(disk.map_or(Ok(()), |disk| disk.sync())?);
        if self.behind.is_none() {
            return self.flush().and_then(|()| sync());
        }
        // Any rank may have written another's records, so all flush before any syncs.
        let flushed = self.flush_together();
        flushed.and(self.team.all_succeed(sync()))
    }

    /// What must come before the host's own close. Collective.
    pub fn close(&self) -> Outcome {
        let closed = match (&self.behind, &self.disk) {
            (Some(_), Some(disk)) => {
                let flushed = self.flush_together();
                flushed.and(self.team.all_succeed(disk.check_close().map_err(Into::into)))
            }
            // No rank may need the lock file once it is gone.
            _ if self.team.lock_file().is_some() => self.team.all_succeed(Ok(())),
            _ => Ok(()),
        };
        self.remove_lock_file();
        closed
    }

    /// For a file that no rank will use again.
    pub fn remove_lock_file(&self) {
        self.team.lock_file().filter(|_| self.team.place().0 == 0).inspect(|file| file.remove());
    }

    /// Every rank hears of any rank's loss. Collective.
    fn flush_together(&self) -> Outcome {
        let own = self.flush().and(self.report_loss());
        let apart = self.behind.as_ref().filter(|_| self.team.holder() != Holder::SharedMemory);
        let flushed =
            self.team.all_succeed(own.and(apart.map_or(Ok(()), Behind::take_untold_loss)));
        // On one node, it may have been counted since this rank looked.
        flushed.and(self.report_loss())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if let Team::Near(node, id) = &self.team {
            let is_clean = self.behind.take().is_none_or(|behind| behind.journal.is_clean());
            if is_clean {
                self.process.keep_spare(Arc::clone(node), *id);
            }
        }
    }
}
