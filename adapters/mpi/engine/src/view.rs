//! A file's view: where its etypes lie, and in what form.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::error::Outcome;
use crate::mpi::Host;

/// How the bytes of a view lie in the file.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Shape {
    /// One after another from this offset, as they are in memory or in external32.
    Solid(u64),
    /// In the same forms, but with holes.
    Holey,
    /// In some form that only the host knows.
    Foreign,
    /// It has none.
    Empty,
}

/// What the engine knows of a view. The shared pointer counts its bytes in the file.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct View {
    /// Where its bytes are.
    pub shape: Shape,
    /// In the file. At least 1.
    pub etype_size: u64,
    /// Whether that is its representation.
    pub is_external32: bool,
    /// The etype has another size in the file than in memory. Hosts then misplace explicit offsets.
    pub is_resized: bool,
}

impl View {
    /// That of a file which has just been opened.
    pub const BYTES: Self =
        Self { shape: Shape::Solid(0), etype_size: 1, is_external32: false, is_resized: false };

    /// Whether `amount` bytes are whole etypes.
    #[inline(always)]
    pub(crate) fn fits(&self, amount: u64) -> bool {
        // A division would be a good part of the cost of a small record.
        match self.etype_size.is_power_of_two() {
            true => amount & (self.etype_size - 1) == 0,
            false => amount % self.etype_size == 0,
        }
    }

    /// Where an etype starts in the file.
    pub(crate) fn byte_offset(&self, host: &impl Host, index: u64) -> Outcome<u64> {
        match self.shape {
            Shape::Solid(start) => Ok(index.saturating_mul(self.etype_size).saturating_add(start)),
            Shape::Empty => Ok(i64::MAX as u64),
            _ => host.byte_offset(index),
        }
    }

    /// Where `amount` bytes from an etype on start in the file, if there is no hole between them.
    #[inline(always)]
    pub(crate) fn run(&self, host: &impl Host, index: u64, amount: u64) -> Option<u64> {
        match self.shape {
            Shape::Solid(start) => index.checked_mul(self.etype_size)?.checked_add(start),
            Shape::Holey if amount == 0 => Some(0),
            // The etypes of a view that is written do not overlap, and never go back.
            Shape::Holey if index < 1 << 40 => {
                let (first, rest) = (host.byte_offset(index).ok()?, amount - self.etype_size);
                let last = host.byte_offset(index + rest / self.etype_size).ok()?;
                (last.checked_sub(first) == Some(rest)).then_some(first)
            }
            _ => None,
        }
    }

    /// The first etype that starts after the last byte of the file.
    pub(crate) fn end(&self, host: &impl Host) -> Outcome<u64> {
        let (size, mut low, mut high) = (host.size()?, 0, 0);
        while high < size && self.byte_offset(host, high)? < size {
            high = 2 * high + 1;
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if self.byte_offset(host, middle)? < size {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}

/// A view that threads read at no cost. MPI lets none of them do so while it changes.
#[derive(Default)]
pub struct CurrentView {
    start: AtomicU64,
    etype_size: AtomicU64,
    flags: AtomicU8,
}

impl CurrentView {
    #[inline]
    pub fn set(&self, view: View) {
        let (shape, start) = match view.shape {
            Shape::Solid(start) => (0, start),
            Shape::Holey => (1, 0),
            Shape::Foreign => (2, 0),
            Shape::Empty => (3, 0),
        };
        self.start.store(start, Relaxed);
        self.etype_size.store(view.etype_size.max(1), Relaxed);
        let flags = shape | u8::from(view.is_external32) << 2 | u8::from(view.is_resized) << 3;
        self.flags.store(flags, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> View {
        let flags = self.flags.load(Relaxed);
        let shape = match flags & 3 {
            0 => Shape::Solid(self.start.load(Relaxed)),
            1 => Shape::Holey,
            2 => Shape::Foreign,
            _ => Shape::Empty,
        };
        let etype_size = self.etype_size.load(Relaxed);
        View { shape, etype_size, is_external32: flags & 4 != 0, is_resized: flags & 8 != 0 }
    }
}
