//! Holding back writes at explicit offsets and individual pointers.
//!
//! Whatever is not held goes to the host, after a flush. The ranks of a collective call must all go
//! there, or none. While every view is solid none does: a rank whose own data cannot wait writes it
//! by itself. Otherwise they ask each other at each call.

use std::sync::atomic::Ordering::Relaxed;

use mapmoor::internal::{Kind, Mode};

use crate::behind::Behind;
use crate::error::{Class, Outcome, require};
use crate::file::{File, WITH_HOST};
use crate::mpi::{Data, Direction, Host, Payload};
use crate::team::Holder;
use crate::view::View;

/// Where in the view a write goes.
#[derive(Clone, Copy)]
pub enum Place {
    /// At this etype.
    At(i64),
    /// At the individual pointer.
    Individual,
}

/// Who makes a call.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Call {
    /// This rank alone.
    Independent,
    /// All ranks, and it may wait for them.
    Collective,
    /// All ranks, and it must not wait.
    NonblockingCollective,
}

/// A write whose arguments are right.
#[derive(Clone, Copy)]
struct Write {
    index: u64,
    len: u64,
}

impl File {
    /// Carries out a write and gives its bytes, unless the host is to.
    #[inline(always)]
    pub fn write<H: Host>(
        &self,
        host: &H,
        call: Call,
        place: Place,
        data: &H::Data,
    ) -> Option<Outcome<u64>> {
        let behind = self.holding().filter(|behind| behind.mode > Mode::On)?;
        match (call, self.are_views_plain.load(Relaxed)) {
            // Another thread may be moving the host's pointer.
            (Call::Independent, _)
                if behind.has_threads() && matches!(place, Place::Individual) =>
            {
                None
            }
            (Call::Independent, _) if !behind.holds_independent() => {
                self.write_direct(behind, host, place, data)
            }
            (Call::Independent, _) => self.hold(behind, host, Kind::At, place, data),
            (Call::Collective, true) => match behind.holds_collective(&self.team) {
                Ok(true) => Some(self.write_in_round(behind, host, place, data)),
                outcome => outcome.err().map(Err),
            },
            (Call::Collective, false) => self.hold_if_all_can(behind, host, place, data),
            (Call::NonblockingCollective, true) => self
                .hold(behind, host, Kind::At, place, data)
                .or_else(|| Some(self.write_alone(host, place, data))),
            (Call::NonblockingCollective, false) => None,
        }
    }

    /// Gives the individual pointer back to the host, before it uses it.
    pub fn yield_pointer(&self, host: &impl Host) -> Outcome {
        if self.individual.load(Relaxed) == WITH_HOST {
            return Ok(());
        }
        let _alone = self.behind.as_ref().map(Behind::writer);
        match self.individual.swap(WITH_HOST, Relaxed) {
            WITH_HOST => Ok(()),
            index => host.seek(index),
        }
    }

    #[inline(always)]
    fn check<H: Host>(&self, host: &H, place: Place, data: &H::Data) -> Outcome<Write> {
        let len = data.size()?;
        let index = match (place, self.individual.load(Relaxed)) {
            (Place::At(index), _) => index.try_into().map_err(|_| Class::Arg)?,
            (Place::Individual, WITH_HOST) => host.position()?,
            (Place::Individual, index) => index,
        };
        Ok(Write { index, len })
    }

    #[inline(always)]
    fn move_pointer(&self, view: &View, place: Place, write: Write) {
        if let Place::Individual = place {
            let etypes = if view.etype_size == 1 { write.len } else { write.len / view.etype_size };
            self.individual.store(write.index + etypes, Relaxed);
        }
    }

    /// A write and its offset in the file, if it can be an entry.
    #[inline(always)]
    fn locate<H: Host>(
        &self,
        behind: &Behind,
        host: &H,
        place: Place,
        data: &H::Data,
    ) -> Option<(Write, u64)> {
        let (view, write) = (self.view(), self.check(host, place, data).ok()?);
        (!view.is_external32 && behind.takes(0, write.len) && view.fits(write.len)).then_some(())?;
        let offset = view.run(host, write.index, write.len)?;
        behind.takes(offset, write.len).then_some((write, offset))
    }

    #[inline(always)]
    fn hold<H: Host>(
        &self,
        behind: &Behind,
        host: &H,
        kind: Kind,
        place: Place,
        data: &H::Data,
    ) -> Option<Outcome<u64>> {
        let writer = behind.writer();
        let (write, offset) = self.locate(behind, host, place, data)?;
        let pushed = data.with_bytes(
            #[inline(always)]
            |bytes| writer.push(kind, offset, bytes),
        )?;
        self.move_pointer(&self.view(), place, write);
        Some(pushed.map(|()| write.len))
    }

    /// While holding does not pay, this still saves the host's own costs.
    #[inline(never)]
    fn write_direct<H: Host>(
        &self,
        behind: &Behind,
        host: &H,
        place: Place,
        data: &H::Data,
    ) -> Option<Outcome<u64>> {
        let ((write, offset), disk) =
            (self.locate(behind, host, place, data)?, self.disk.as_ref()?);
        let written =
            data.with_bytes(|bytes| self.flush().and_then(|()| Ok(disk.write(offset, bytes)?)))?;
        self.move_pointer(&self.view(), place, write);
        Some(written.map(|()| write.len))
    }

    #[inline(always)]
    fn write_in_round<H: Host>(
        &self,
        behind: &Behind,
        host: &H,
        place: Place,
        data: &H::Data,
    ) -> Outcome<u64> {
        self.hold(behind, host, Kind::Collective, place, data).unwrap_or_else(|| {
            let joined = behind.writer().push(Kind::Collective, 0, &[]);
            self.write_alone(host, place, data).and_then(|len| joined.map(|()| len))
        })
    }

    #[inline(never)]
    fn hold_if_all_can<H: Host>(
        &self,
        behind: &Behind,
        host: &H,
        place: Place,
        data: &H::Data,
    ) -> Option<Outcome<u64>> {
        (self.team.holder() == Holder::SharedMemory).then_some(())?;
        let can = self.locate(behind, host, place, data).and_then(|_| data.with_bytes(|_| ()));
        match self.team.max([can.is_none().into(), 0]) {
            Ok([0, _]) => Some(self.write_in_round(behind, host, place, data)),
            outcome => outcome.err().map(Err),
        }
    }

    /// This rank's part of a collective call, as an independent call of the host's.
    #[cold]
    fn write_alone<H: Host>(&self, host: &H, place: Place, data: &H::Data) -> Outcome<u64> {
        let view = self.view();
        let write = self.check(host, place, data)?;
        self.flush()?;
        self.move_pointer(&view, place, write);
        let moved = host.transfer(Direction::Write, write.index, Payload::Data(data))?;
        require(moved >= write.len, Class::Io).map(|()| write.len)
    }
}
