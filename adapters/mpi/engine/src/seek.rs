//! The shared pointer's place in the view, and changing the view.

use std::sync::atomic::Ordering::Relaxed;

use mapmoor::internal::Mode;
use mapmoor::sharedfp::Whence;

use crate::error::{Class, Outcome, require};
use crate::file::{File, WITH_HOST};
use crate::mpi::Host;
use crate::team::{Holder, MAX_POSITION};
use crate::view::{Shape, View};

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

    /// Changes the view. `host` is the host's own call, and describes what it has set.
    ///
    /// `is_unchanged` says that the view would stay as it is in this rank. If it does so in all, `host`
    /// is not needed, which saves libraries that set a view for each write most of their time.
    /// Collective.
    pub fn set_view(
        &self,
        file: &impl Host,
        is_unchanged: bool,
        host: impl FnOnce() -> Outcome<View>,
    ) -> Outcome {
        let behind = self.behind.as_ref();
        let flushed = behind.map_or(Ok(()), |behind| behind.flush_unplaced());
        let is_near = self.team.holder() == Holder::SharedMemory;
        let may_skip = is_near && behind.is_some_and(|behind| behind.mode > Mode::On);
        let view = if may_skip && self.team.max([(!is_unchanged).into(), 0])?[0] == 0 {
            file.seek(0)?;
            self.view()
        } else {
            host()?
        };
        self.view.set(view);
        self.individual.store(WITH_HOST, Relaxed);
        let is_plain = matches!(view.shape, Shape::Solid(_)) && !view.is_external32;
        let all = self.team.rewind([(!is_plain).into(), 0])?;
        self.are_views_plain.store(all == Some([0, 0]), Relaxed);
        flushed
    }
}
