//! Append-only records in a System V segment that other processes find by its key.
//!
//! ```
//! use mapmoor::arena::{Arena, Options};
//!
//! let server = Arena::create(0, 1024, &Options::default())?;
//! let offset = server.insert(b"record")?;
//! let client = Arena::attach(server.key(), server.size(), &Options::default())?;
//! let mut record = [0; 6];
//! client.get(offset, &mut record)?;
//! assert_eq!(&record, b"record");
//! # Ok::<(), mapmoor::Error>(())
//! ```
#![deny(unsafe_code)]

mod cursor;
mod format;
mod open;
pub(crate) mod sweep;

use std::ops::Range;
use std::ptr::NonNull;

use crate::error::{Context, ensure, error};
use crate::sys::fork::Generation;
use crate::sys::region::Region;
use crate::sys::sysv::Segment;
use crate::sys::{OutBuffer, memory};
use crate::{HugePages, Result, range};

/// How many bytes of pages a writer takes at once.
const STRIDE: usize = 256 << 10;
/// A segment starts at a multiple of this in every process.
const MAX_ALIGNMENT: u64 = 4096;

/// Options for making or attaching to an [`Arena`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The permissions of a new arena. By default `MAPMOOR_ARENA_MODE`, or 0o600: no other user.
    pub mode: Option<u32>,
    /// Attaches so that this process cannot write.
    pub read_only: bool,
    /// Makes [`Arena::create`] take any free key if the given one is in use, instead of attaching.
    pub key_is_hint: bool,
    /// Makes [`Arena::create`] fail if the given key is in use, instead of attaching.
    pub exclusive: bool,
    /// Makes a new arena stay, with nobody attached, until it is deleted or the machine restarts.
    pub persistent: bool,
    /// Whether a new arena has huge pages. By default `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: Option<HugePages>,
}

/// An attached arena. Dropping it detaches, and in its creator also deletes it, unless it is
/// persistent.
pub struct Arena {
    region: Region,
    segment: Segment,
    key: i32,
    size: u64,
    /// What our trailer says, if the segment has one. `size` may be less.
    description: Option<format::Description>,
    creator: Option<Generation>,
}

impl Arena {
    /// The key by which other processes attach.
    pub fn key(&self) -> i32 {
        self.key
    }

    /// The bytes that records may use.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends a record, and gives its offset. Any number of threads and processes may at once.
    #[inline]
    pub fn insert(&self, record: &[u8]) -> Result<u64> {
        let offset = self.take(record.len() as u64, 1);
        let offset = offset.context(|| format!("cannot insert into {}", label(self.key)))?;
        self.region.write(offset as usize, record);
        Ok(offset)
    }

    /// Takes room for a record, to fill in place and then commit. Gives its offset and its address,
    /// which are multiples of `alignment`: a power of two up to 4096.
    #[inline]
    pub fn reserve(&self, size: u64, alignment: u64) -> Result<(u64, NonNull<u8>)> {
        let reserve = || {
            ensure!(
                alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT,
                InvalidArgument,
                "the alignment {alignment} is not a power of two up to {MAX_ALIGNMENT}"
            );
            self.take(size, alignment)
        };
        let offset = reserve().context(|| format!("cannot reserve in {}", label(self.key)))?;
        Ok((offset, self.region.at(offset as usize, size as usize)))
    }

    /// Ends, once, a reservation of `reserved` bytes at `offset`, whose record has `size` bytes.
    /// The rest is free again, unless another record has been put after it.
    pub fn commit(&self, offset: u64, reserved: u64, size: u64) -> Result<()> {
        let commit = || {
            let cursor = self.cursor()?;
            let room = range::within(offset, reserved, self.used()?)?;
            ensure!(
                size <= reserved,
                OutOfRange,
                "{size} bytes are more than the {reserved} reserved"
            );
            cursor.give_back(offset + size..room.end);
            Ok(())
        };
        commit().context(|| format!("cannot commit to {}", label(self.key)))
    }

    /// The bytes that all writers have taken, with padding and records that are still being
    /// written.
    pub fn used(&self) -> Result<u64> {
        let used = || {
            let (capacity, used) = (self.capacity()?, format::used(&self.region));
            ensure!(used <= capacity, Corrupt, "its cursor holds junk");
            Ok(used)
        };
        used().context(|| format!("cannot tell how full {} is", label(self.key)))
    }

    #[inline]
    fn take(&self, size: u64, alignment: u64) -> Result<u64> {
        ensure!(size > 0, InvalidArgument, "a record cannot be empty");
        let offset = self.cursor()?.advance(size, alignment, self.size)?;
        let (start, end) = (offset as usize, (offset + size) as usize);
        if start / STRIDE != end / STRIDE {
            self.prefault(start / STRIDE + 1..end / STRIDE + 2);
        }
        Ok(offset)
    }

    #[inline]
    fn cursor(&self) -> Result<cursor::Cursor<'_>> {
        ensure!(self.region.is_writable(), Denied, "it is attached read-only");
        Ok(format::cursor(&self.region, self.capacity()?))
    }

    #[inline]
    fn capacity(&self) -> Result<u64> {
        self.description.map(|it| it.capacity).ok_or_else(|| {
            error!(
                Unsupported,
                "mapmoor did not make it, or its trailer is lost, so its free space is unknown"
            )
        })
    }

    fn is_persistent(&self) -> bool {
        self.description.is_some_and(|it| it.is_persistent)
    }

    /// Whoever enters a stride takes the pages of the next, so that no writer stops for each page.
    #[cold]
    fn prefault(&self, strides: Range<usize>) {
        let end = strides.end.saturating_mul(STRIDE).min(self.size as usize);
        memory::prefault(&self.region, strides.start * STRIDE..end);
    }

    /// Fills `into` with the bytes at `offset`. Those that an insert is still writing may be old or
    /// new.
    #[inline]
    pub fn get(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.get_into(offset, into.into())
    }

    #[inline]
    pub(crate) fn get_into(&self, offset: u64, into: OutBuffer<'_>) -> Result<()> {
        self.view(offset, into.len() as u64)?;
        self.region.read(offset as usize, into);
        Ok(())
    }

    /// The address of the `size` bytes at `offset`, which lasts as long as this handle.
    #[inline]
    pub fn view(&self, offset: u64, size: u64) -> Result<NonNull<u8>> {
        ensure!(size > 0, InvalidArgument, "cannot read 0 bytes from {}", label(self.key));
        range::within(offset, size, self.size)
            .context(|| format!("cannot read from {}", label(self.key)))?;
        Ok(self.region.at(offset as usize, size as usize))
    }

    /// Frees the key, which only the creator may, or any writer of a persistent arena. Handles that
    /// are attached, this one too, go on.
    pub fn delete(&self) -> Result<()> {
        let delete = || {
            ensure!(
                self.creator.is_some_and(Generation::is_current)
                    || self.is_persistent() && self.region.is_writable(),
                Denied,
                "only its creator may, or a writer if it is persistent"
            );
            // The id cannot have passed to another segment while this one is attached.
            Ok(self.segment.remove()?)
        };
        delete().context(|| format!("cannot delete {}", label(self.key)))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if !self.is_persistent() {
            let _ = self.delete();
        }
    }
}

fn label(key: i32) -> String {
    format!("arena {key:#010x}")
}
