//! The pointer itself, and the collective calls that move it.
//!
//! In each call the last rank to arrive decides for all. It gives each rank an outcome and a number,
//! so that all ranks fail alike.

use std::io;

use super::file::DataFile;
use super::position::{MAX_POSITION, Position};
use super::{Access, Options, Whence, layout};
use crate::error::{Context, ensure, error};
use crate::group::{Group, Payload};
use crate::{Error, Result};

/// The most that one call takes, 1 PiB: all ranks at once cannot wrap the pointer around.
const MAX_AMOUNT: u64 = 1 << 50;

// The calls and the outcomes are part of the segment's format.
const OPEN: u32 = 1;
const ORDERED: u32 = 2;
const SEEK: u32 = 3;
const CLOSE: u32 = 4;

/// With the position.
const DONE: u64 = 0;
/// With the rank that failed.
const FAILED: u64 = 1;
/// With the rank that differs from rank 0.
const DIFFERS: u64 = 2;
const OUT_OF_RANGE: u64 = 3;
/// With the system's error number.
const REFUSED: u64 = 4;
/// In place of a rank's arguments, if it cannot take part.
const ABSTAINS: Payload = [u64::MAX; 2];

#[derive(Clone, Copy)]
pub struct Pointer<'a>(&'a Group);

fn check_amount(amount: u64) -> Result<()> {
    ensure!(
        amount <= MAX_AMOUNT,
        OutOfRange,
        "{amount} bytes pass the limit of 1 PiB for one call"
    );
    Ok(())
}

fn out_of_range() -> Error {
    error!(OutOfRange, "the pointer would be before the start, or past 2^63 - 1, so it stays")
}

fn refused(error: io::Error) -> Payload {
    [REFUSED, error.raw_os_error().unwrap_or(0) as u64]
}

/// The one set of arguments that all ranks gave.
fn unanimous(payloads: &[Payload]) -> Result<Payload, Payload> {
    let odd = payloads.iter().position(|&payload| payload != payloads[0]);
    odd.map_or(Ok(payloads[0]), |rank| Err([DIFFERS, rank as u64]))
}

impl<'a> Pointer<'a> {
    #[inline]
    pub fn of(group: &'a Group) -> Self {
        Self(group)
    }

    #[inline]
    fn word(self) -> &'a Position {
        &layout::header(self.0.memory()).position
    }

    pub fn position(self) -> u64 {
        self.word().get()
    }

    /// Takes the next `amount` bytes, and gives their offset.
    #[inline]
    pub fn advance(self, amount: u64) -> Result<u64> {
        check_amount(amount)?;
        self.word().take(amount).ok_or_else(out_of_range)
    }

    /// Runs one collective call. A rank whose `arguments` are an error still takes part, so that the
    /// others fail too, and do not wait for it.
    fn collective(
        self,
        call: u32,
        arguments: Result<Payload>,
        lead: &dyn Fn(&mut [Payload]) -> Result<(), Payload>,
    ) -> Result<u64> {
        let outcome =
            self.0.exchange(call, *arguments.as_ref().unwrap_or(&ABSTAINS), &|payloads| {
                let failed = payloads.iter().position(|&payload| payload == ABSTAINS);
                if let Err(failure) =
                    failed.map_or_else(|| lead(payloads), |rank| Err([FAILED, rank as u64]))
                {
                    payloads.fill(failure);
                }
            });
        arguments?;
        match outcome? {
            [DONE, position] if position <= MAX_POSITION => Ok(position),
            [FAILED, rank] => Err(error!(PeerGone, "it failed in rank {rank}")),
            [DIFFERS, rank] if call == OPEN => {
                Err(error!(Mismatch, "ranks 0 and {rank} differ in their file or options"))
            }
            [DIFFERS, rank] => {
                Err(error!(Mismatch, "ranks 0 and {rank} differ in their arguments"))
            }
            [OUT_OF_RANGE, _] => Err(out_of_range()),
            [REFUSED, number] => {
                Err(io::Error::from_raw_os_error(number as i32)).context(|| "cannot size the file")
            }
            _ => Err(error!(Corrupt, "the group's control data holds junk")),
        }
    }

    fn set(self, payloads: &mut [Payload], position: u64) -> Result<(), Payload> {
        self.word().set(position);
        payloads.fill([DONE, position]);
        Ok(())
    }

    /// The meeting: all ranks have the same file open, or all fail.
    pub fn open(
        self,
        file: Result<Option<&DataFile>>,
        options: &Options,
        has_write_behind: bool,
    ) -> Result<()> {
        // Any rank may have to write the others' pending records.
        let cannot_flush = has_write_behind && options.access == Access::ReadOnly;
        let flags = u64::from(options.append)
            | u64::from(options.truncate) << 1
            | u64::from(cannot_flush) << 2;
        let own = file.as_ref().ok().copied().flatten();
        let arguments = file.map(|file| [flags, file.map_or(0, DataFile::identity)]);
        let outcome = self.collective(OPEN, arguments, &|payloads| {
            unanimous(payloads)?;
            let start = match own {
                Some(file) if options.truncate => file.truncate().map(|()| 0),
                Some(file) if options.append => file.len(),
                _ => Ok(0),
            };
            self.set(payloads, start.map_err(refused)?)
        });
        outcome.map(drop)
    }

    /// Takes consecutive ranges in rank order, and gives this rank's offset.
    pub fn advance_ordered(self, amount: Result<u64>) -> Result<u64> {
        let arguments = amount.and_then(|amount| check_amount(amount).map(|()| [0, amount]));
        self.collective(ORDERED, arguments, &|payloads| {
            let total = payloads.iter().map(|&[_, amount]| amount.min(MAX_AMOUNT)).sum();
            let mut next = self.word().take(total).ok_or([OUT_OF_RANGE, 0])?;
            for payload in payloads {
                let [_, amount] = std::mem::replace(payload, [DONE, next]);
                next += amount.min(MAX_AMOUNT);
            }
            Ok(())
        })
    }

    /// Moves the pointer. `file` is needed to count from the end.
    pub fn seek(self, to: Result<(i64, Whence)>, file: Option<&DataFile>) -> Result<u64> {
        let own = to.as_ref().ok().copied();
        let arguments = to.map(|(offset, whence)| [whence as u64, offset as u64]);
        self.collective(SEEK, arguments, &|payloads| {
            unanimous(payloads)?;
            let (offset, whence) = own.ok_or([FAILED, self.0.rank().into()])?;
            let base = match (whence, file) {
                (Whence::Current, _) => self.position(),
                (Whence::End, Some(file)) => file.len().map_err(refused)?,
                _ => 0,
            };
            let position =
                base.checked_add_signed(offset).filter(|&position| position <= MAX_POSITION);
            self.set(payloads, position.ok_or([OUT_OF_RANGE, 0])?)
        })
    }

    /// Waits until every rank is closing.
    pub fn close(self) -> Result<()> {
        self.0.exchange(CLOSE, [0; 2], &|_| ()).map(drop)
    }
}
