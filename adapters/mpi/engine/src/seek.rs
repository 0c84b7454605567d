//! The shared pointer's place in the view, and changing the view.

use std::sync::atomic::Ordering::Relaxed;

use mapmoor::internal::Mode;
use mapmoor::sharedfp::Whence;

use crate::behind::Behind;
use crate::error::{Class, Outcome, require};
use crate::file::{File, WITH_HOST};
use crate::mpi::Host;
use crate::team::{MAX_POSITION, Team};
use crate::view::View;

impl File {
    /// The shared pointer, in etypes.
    pub fn position(&self) -> Outcome<u64> {
        self.flush()?;
        Ok(self.team.take(0)? / self.view().etype_size)
    }

    /// Moves the shared pointer. `whence` is `None` if it is none of MPI's. Collective.
    pub fn seek(&self, host: &impl Host, offset: i64, whence: Option<Whence>) -> Outcome {
        let flushed = self.flush();
        // This also waits for every rank's earlier calls.
        let own = [offset as u64, whence.map_or(0, |whence| 1 + whence as u64)];
        require(self.team.agree(own)?, Class::NotSame)?;
        self.seek_as_first_rank(host, offset, whence).and(flushed)
    }

    /// The same, for a seek of the host's own that follows no write. Rank 0's arguments count.
    pub fn seek_as_first_rank(
        &self,
        host: &impl Host,
        offset: i64,
        whence: Option<Whence>,
    ) -> Outcome {
        let view = self.view();
        let target = || {
            let base = match whence.ok_or(Class::Arg)? {
                Whence::Start => 0,
                Whence::Current => self.position()?,
                Whence::End => view.end(host)?,
            };
            let target =
                base.checked_add_signed(offset).and_then(|it| it.checked_mul(view.etype_size));
            Ok(target.filter(|&target| target <= MAX_POSITION).ok_or(Class::Arg)?)
        };
        self.team.seek(if self.team.place().0 == 0 { target() } else { Ok(0) })
    }

    /// The offset in the file that `MPI_DISPLACEMENT_CURRENT` stands for. Collective.
    pub fn current_displacement(&self, host: &impl Host) -> Outcome<u64> {
        self.team.all_succeed(self.flush())?;
        let index = self.position();
        self.view().byte_offset(host, self.team.all_succeed(index.map(drop)).and(index)?)
    }

    /// Changes the view. `host` is the host's own call, and describes what it has set. Collective.
    pub fn set_view(
        &self,
        file: &impl Host,
        intent: Intent,
        host: impl FnOnce() -> Outcome<View>,
    ) -> Outcome {
        let flushed = self.behind.as_ref().map_or(Ok(()), Behind::flush_unplaced);
        if !matches!(self.team, Team::Near(..)) {
            self.view.set(host()?);
            self.individual.store(WITH_HOST, Relaxed);
            return self.team.rewind_apart().and(flushed);
        }
        // Some libraries set the same view for each write, so for that one step does.
        let may_skip = self.service().asked > Mode::On;
        let intent = if may_skip { intent } else { intent.min(Intent::Plain) };
        let least = self.team.rewind_near(intent as u64, Intent::Unchanged as u64)?;
        let view = if least == Intent::Unchanged as u64 {
            file.seek(0).map(|()| self.view())
        } else {
            let view = host();
            self.team.rewind_near(view.is_ok().into(), 1).and(view)
        };
        self.are_views_plain.store(view.is_ok() && least != Intent::Other as u64, Relaxed);
        self.view.set(view?);
        self.individual.store(WITH_HOST, Relaxed);
        flushed
    }
}

/// What a rank's arguments to `MPI_File_set_view` ask for.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Intent {
    /// Any other view.
    Other,
    /// One that is solid and native.
    Plain,
    /// Such a one, which it has already. If all ranks have, the host need not be told.
    Unchanged,
}
