//! Reading and writing at the shared pointer, in the blocking, nonblocking and split forms.
//!
//! A small write whose bytes are one range of the file waits in the journal, or goes straight to
//! the disk. For anything else the engine takes the range, and the host does the I/O. Ordered calls
//! do without the host's collective I/O, which does not tell a rank how much it really moved.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use mapmoor::internal::{Kind, MAX_OFFSET};

use crate::behind::Behind;
use crate::error::{Class, Failure, Outcome, require};
use crate::file::File;
use crate::mpi::{Data, Direction, Host, Payload};
use crate::view::{Shape, View};

/// Beside a larger write, the host's own costs are small.
const SMALL: u64 = 64 << 10;

/// What has become of a nonblocking call.
pub enum Started<R> {
    /// It has moved this many bytes.
    Done(u64),
    /// The host is at it.
    UnderWay(R),
}

/// A record's size in memory and in the file.
#[derive(Clone, Copy)]
struct Size {
    bytes: u64,
    amount: u64,
}

/// One call, once its arguments have been checked.
struct Transfer<'a, H> {
    file: &'a File,
    host: &'a H,
    view: View,
    /// The journal, if this write goes through it.
    behind: Option<&'a Behind>,
    is_ordered: bool,
    amount: u64,
}

impl File {
    /// Holds back a write, if that is all that there is to do. As a rule, it calls neither the host
    /// nor the system.
    #[inline(always)]
    pub fn hold_shared(&self, is_ordered: bool, data: &impl Data) -> Option<Outcome<u64>> {
        let (behind, view) = (self.holding().filter(|it| it.reach.shared)?, self.view());
        let (Shape::Solid(start), false) = (view.shape, view.is_external32) else { return None };
        let len = data.size().ok()?;
        (behind.takes(start, len) && view.fits(len)).then_some(())?;
        let writer = behind.writer();
        data.with_bytes(
            #[inline(always)]
            |bytes| {
                let pushed = match is_ordered {
                    true if behind.reach.ordered && behind.holds_without_vote() => {
                        writer.push(Kind::Ordered, start, bytes)
                    }
                    false if behind.holds_independent() => writer.push(Kind::Shared, start, bytes),
                    _ => return None,
                };
                Some(pushed.map(|()| len))
            },
        )?
    }

    /// Reads or writes at the shared pointer, and gives the bytes moved, as they are in memory. An
    /// ordered call is collective, and goes in rank order.
    #[inline(never)]
    pub fn transfer<H: Host>(
        &self,
        host: &H,
        way: Direction,
        is_ordered: bool,
        data: &H::Data,
    ) -> Outcome<u64> {
        let behind = match self.holding().filter(|_| way == Direction::Write) {
            Some(it) if is_ordered && it.reach.ordered && it.holds_collective(&self.team)? => {
                Some(it)
            }
            _ => None,
        };
        let (view, size) = (self.view(), self.measure(way, data));
        let amount = size.map_or(0, |size| size.amount);
        let transfer = Transfer { file: self, host, view, behind, is_ordered, amount };
        match size {
            // It takes part with nothing, so that the other ranks do not wait for ever.
            Err(failure) => transfer.take_nothing().and(Err(failure)),
            Ok(_) if amount == 0 => transfer.take_nothing().map(|()| 0),
            Ok(size) if transfer.converts() => transfer.convert(way, data, size.bytes),
            Ok(size) => {
                transfer.run(way, Payload::Data(data)).map(|moved| size.in_memory(moved, data))
            }
        }
    }

    /// The nonblocking form. Only a large read is left under way: the hosts' nonblocking reads never
    /// end if they meet the end of the file, and Open MPI crashes when such a write is refused.
    pub fn start<H: Host>(
        &self,
        host: &H,
        way: Direction,
        data: &H::Data,
    ) -> Outcome<Started<H::Request>> {
        let (view, size) = (self.view(), self.measure(way, data)?);
        if way == Direction::Write || size.amount < SMALL || view.is_external32 {
            return self.transfer(host, way, false, data).map(Started::Done);
        }
        self.flush()?;
        let index = self.team.take(size.amount)? / view.etype_size;
        if index + size.amount / view.etype_size < view.end(host)? {
            return host.start_read(index, data).map(Started::UnderWay);
        }
        host.transfer(way, index, Payload::Data(data)).map(Started::Done)
    }

    /// The first half of a split call, which does all the work. Collective.
    pub fn begin<H: Host>(&self, host: &H, way: Direction, data: &H::Data) -> Outcome {
        let split = || self.split.lock().unwrap_or_else(PoisonError::into_inner);
        require(split().is_none(), Class::Split)?;
        let moved = self.transfer(host, way, true, data)?;
        *split() = Some((way, moved));
        Ok(())
    }

    /// The second half. Gives the bytes moved.
    pub fn end(&self, way: Direction) -> Outcome<u64> {
        let mut split = self.split.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(split.take_if(|(begun, _)| *begun == way).ok_or(Class::Split)?.1)
    }

    #[inline]
    fn measure(&self, way: Direction, data: &impl Data) -> Outcome<Size> {
        self.check_access(way)?;
        let (view, bytes) = (self.view(), data.size()?);
        let amount = if view.is_external32 && bytes > 0 { data.external_size()? } else { bytes };
        require(view.fits(amount), Class::Type)?;
        Ok(Size { bytes, amount })
    }
}

impl Size {
    /// Turns bytes that were moved in the file into those of memory.
    fn in_memory(self, moved: u64, data: &impl Data) -> u64 {
        match self.amount == self.bytes {
            true => moved,
            false => moved / (self.amount / data.items()) * (self.bytes / data.items()),
        }
    }
}

impl<H: Host> Transfer<'_, H> {
    /// Where the view starts, if the engine can read and write it by itself.
    #[inline]
    fn start(&self) -> Option<u64> {
        let Shape::Solid(start) = self.view.shape else { return None };
        let is_for_host = self.file.is_atomic.load(Relaxed) && !self.view.is_resized;
        (self.file.disk.is_some() && !is_for_host).then_some(start)
    }

    /// The engine converts external32 itself, since MPICH would write as many bytes as there are in
    /// memory.
    fn converts(&self) -> bool {
        self.view.is_external32 && (!self.view.is_resized || self.start().is_some())
    }

    fn take_nothing(self) -> Outcome {
        match self.behind {
            Some(behind) => behind.writer().push(Kind::Ordered, 0, &[]),
            None if self.is_ordered => Self { amount: 0, ..self }.take().map(drop),
            None => Ok(()),
        }
    }

    /// Takes the range, and makes the file current.
    fn take(&self) -> Outcome<u64> {
        let (team, amount) = (&self.file.team, self.amount);
        match self.behind {
            Some(behind) if amount <= MAX_OFFSET => behind.writer().claim(amount),
            Some(behind) => behind.writer().claim(0).and(Err(Class::Arg.into())),
            None if self.is_ordered => {
                let flushed = self.file.flush();
                team.take_in_order(amount).and_then(|position| flushed.map(|()| position))
            }
            None => self.file.flush().and_then(|()| team.take(amount)),
        }
    }

    /// Gives the bytes moved in the file.
    #[inline]
    fn run(&self, way: Direction, mut payload: Payload<'_, H::Data>) -> Outcome<u64> {
        let own = match (self.start(), way, &mut payload) {
            (Some(start), Direction::Write, Payload::Data(data)) if self.amount < SMALL => {
                data.with_bytes(|bytes| self.write(start, bytes))
            }
            (Some(start), Direction::Write, Payload::Bytes(bytes)) => {
                Some(self.write(start, bytes))
            }
            (Some(start), Direction::Read, Payload::Bytes(bytes)) => Some(self.read(start, bytes)),
            _ => None,
        };
        let moved = own.unwrap_or_else(|| {
            let moved = self.host.transfer(way, self.take()? / self.view.etype_size, payload)?;
            // Open MPI 4 calls a refused write a success, and only its count tells.
            let is_short = moved < self.amount && self.view.shape != Shape::Empty;
            require(way == Direction::Read || !is_short, Class::Io)?;
            Ok(moved.min(self.amount))
        })?;
        self.file.report_loss().map(|()| moved)
    }

    #[inline]
    fn write(&self, start: u64, bytes: &[u8]) -> Outcome<u64> {
        match (self.behind, &self.file.disk) {
            (Some(behind), _) if behind.takes(start, self.amount) => {
                behind.writer().push(Kind::Ordered, start, bytes)?;
            }
            (_, Some(disk)) => disk.write(start + self.take()?, bytes)?,
            (_, None) => return Err(Class::Other.into()),
        }
        Ok(self.amount)
    }

    fn read(&self, start: u64, into: &mut [u8]) -> Outcome<u64> {
        let disk = self.file.disk.as_ref().ok_or(Class::Other)?;
        Ok(disk.read(start + self.take()?, into)? as u64)
    }

    fn convert(self, way: Direction, data: &H::Data, bytes: u64) -> Outcome<u64> {
        let mut external = Vec::new();
        let mut prepare = || {
            require(self.amount <= i32::MAX as u64, Class::Count)?;
            external
                .try_reserve_exact(self.amount as usize)
                .map_err(|_| Failure::Own(Class::NoMem))?;
            external.resize(self.amount as usize, 0);
            if way == Direction::Write { data.to_external(&mut external) } else { Ok(()) }
        };
        if let Err(failure) = prepare() {
            return self.take_nothing().and(Err(failure));
        }
        let moved = self.run(way, Payload::Bytes(&mut external))?;
        let items = moved / (self.amount / data.items());
        if way == Direction::Read && items > 0 {
            data.fill_from_external(&external[..moved as usize], items)?;
        }
        Ok(items * (bytes / data.items()))
    }
}
