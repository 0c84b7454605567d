//! Hands out byte ranges of a file without copying them.
//!
//! ```
//! use mapmoor::loader::{Loader, Options};
//!
//! // SAFETY: nothing changes this file meanwhile.
//! let loader = unsafe { Loader::map("Cargo.toml", &Options::default())? };
//! let buffer = loader.load(1, 7)?;
//! drop(loader);
//! assert_eq!(*buffer, *b"package");
//! # Ok::<(), mapmoor::Error>(())
//! ```
//!
//! A buffer shows the file itself, so nobody may rewrite or shorten the file while one is in use.
//! Replacing or removing the file is safe.
#![deny(unsafe_code)]

mod buffer;
mod file_part;
mod fork_safe;
mod lock_counts;
mod mappings;
pub(crate) mod prefetch;
mod view;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

pub use buffer::Buffer;
pub(crate) use file_part::{FilePart, KeepPages};
use mappings::Mappings;
use prefetch::Prefetcher;
pub(crate) use view::View;

use crate::error::{Context, ensure};
use crate::log::{self, log};
use crate::sys::OutBuffer;
use crate::units::Bytes;
use crate::{Result, settings};

/// The span of a huge page where small ones are 4 KiB: the most that one fault maps, and so the
/// unit in which files are mapped, read ahead and given back.
pub(crate) const BLOCK: u64 = 2 << 20;

/// What a load does with its pages. The numbers are those of ExecuTorch's `MlockConfig`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    /// Pages are read when they are first touched.
    #[default]
    Lazy = 0,
    /// Pages are read and locked in memory until the buffer is freed, or else the load fails.
    Lock = 1,
    /// As `Lock`, but a refusal gives a buffer that is not locked.
    TryLock = 2,
    /// As `Lazy`, with [`Options::prefetch`] on by default.
    Prefetch = 3,
}

impl Mode {
    fn locks(self) -> bool {
        matches!(self, Self::Lock | Self::TryLock)
    }
}

/// How to open a [`Loader`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What a load does with its pages.
    pub mode: Mode,
    /// Whether threads read each loaded range, and a little past it, ahead of its use. The default
    /// is on in [`Mode::Prefetch`], and `MAPMOOR_PREFETCH` otherwise.
    pub prefetch: Option<bool>,
    /// A load at a multiple of this has an address that is one too. A part of a file that starts
    /// elsewhere is served as copies. A power of two up to 4096; the default is 16.
    pub alignment: Option<u32>,
}

/// An open file, or a part of one. Threads may share it.
pub struct Loader {
    part: Arc<FilePart>,
    mode: Mode,
    alignment: u64,
    /// `None` where loads are served as copies.
    mappings: Option<Mappings>,
    prefetcher: Option<Prefetcher>,
}

#[allow(unsafe_code, reason = "the constructors take the caller's promise about the file")]
impl Loader {
    /// Opens a regular file.
    ///
    /// # Safety
    /// No process rewrites or shortens the file while a [`Buffer`] of it is in use.
    pub unsafe fn map(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        // SAFETY: the caller's promise.
        let part = unsafe { FilePart::open(path) };
        part.and_then(|it| Self::new(it, options)).context(|| format!("cannot open {path:?}"))
    }

    /// Opens the `length` bytes at `offset` of a regular file, or all from there on. Loads count
    /// from `offset`. The file's position is neither used nor moved.
    ///
    /// # Safety
    /// As for [`Loader::map`].
    pub unsafe fn map_file(
        file: File,
        offset: u64,
        length: Option<u64>,
        options: &Options,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let part = unsafe { FilePart::of(file, offset, length) };
        part.and_then(|it| Self::new(it, options)).context(|| "cannot load from the descriptor")
    }

    /// [`Loader::map`], with the same duty for its caller, but not marked `unsafe`.
    #[deprecated(since = "1.1.0", note = "unsound if the file changes; use `Loader::map`")]
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        // SAFETY: not ensured, which is why this function is deprecated.
        unsafe { Self::map(path, options) }
    }

    /// [`Loader::map_file`], with the same duty for its caller, but not marked `unsafe`.
    #[deprecated(since = "1.1.0", note = "unsound if the file changes; use `Loader::map_file`")]
    pub fn from_file(
        file: File,
        offset: u64,
        length: Option<u64>,
        options: &Options,
    ) -> Result<Self> {
        // SAFETY: not ensured, which is why this function is deprecated.
        unsafe { Self::map_file(file, offset, length, options) }
    }
}

impl Loader {
    fn new(part: FilePart, options: &Options) -> Result<Self> {
        let (mode, alignment) = (options.mode, u64::from(options.alignment.unwrap_or(16)));
        ensure!(
            alignment.is_power_of_two() && alignment <= 4096,
            InvalidArgument,
            "alignment is {alignment}; it must be a power of two, up to 4096"
        );
        let implied = (mode == Mode::Prefetch).then_some(true);
        let prefetch = settings::switch(options.prefetch.or(implied), "MAPMOOR_PREFETCH")?;
        let in_place = part.extent().start % alignment == 0;
        log::check_setting()?;
        log!(
            "loader: opened {part}: {}, mode {}, prefetch {}{}",
            Bytes(part.size()),
            mode as u8,
            if prefetch { "on" } else { "off" },
            if in_place { "" } else { "; it starts at an unaligned offset, so loads are copies" },
        );
        let part = Arc::new(part);
        let mappings = in_place.then(|| Mappings::new(&part)).transpose()?;
        let prefetcher = prefetch.then(|| Prefetcher::start(&part)).flatten();
        Ok(Self { part, mode, alignment, mappings, prefetcher })
    }

    pub(crate) fn part(&self) -> &Arc<FilePart> {
        &self.part
    }

    /// The number of bytes that can be loaded, as it was at opening.
    pub fn size(&self) -> u64 {
        self.part.size()
    }

    /// Gives the `size` bytes at `offset`. The buffer may outlive the loader.
    #[inline]
    pub fn load(&self, offset: u64, size: u64) -> Result<Buffer> {
        self.try_load(offset, size).context(|| self.attempt(offset, size))
    }

    #[inline]
    fn try_load(&self, offset: u64, size: u64) -> Result<Buffer> {
        let range = self.part.locate(offset, size)?;
        if range.is_empty() {
            return Ok(Buffer::default());
        }
        if let Some(mappings) = &self.mappings {
            // The wait for memory then passes during the system call that follows.
            mappings.fetch_line(range.start);
        }
        self.part.check_still_holds(&range)?;
        if let Some(prefetcher) = &self.prefetcher {
            prefetcher.want(&range);
        }
        let (view, bytes) = match &self.mappings {
            Some(mappings) => mappings.view_of(&self.part, &range)?,
            None => {
                let phase = (offset % self.alignment) as usize;
                View::copy(&self.part, &range, self.alignment as usize, phase, self.mode.locks())?
            }
        };
        let mut buffer = Buffer::new(view, bytes, false);
        if self.mode.locks() {
            match buffer.lock() {
                Err(refusal) if self.mode == Mode::TryLock => {
                    log!("loader: a buffer of {} is not locked: {refusal}", self.part);
                }
                result => result?,
            }
        }
        Ok(buffer)
    }

    /// Fills `destination` with the bytes at `offset`. This cannot fault, whatever befalls the file.
    pub fn load_into(&self, offset: u64, destination: &mut [u8]) -> Result<()> {
        self.copy_into(offset, destination.into())
    }

    pub(crate) fn copy_into(&self, offset: u64, destination: OutBuffer<'_>) -> Result<()> {
        let size = destination.len() as u64;
        let range = self.part.locate(offset, size);
        range
            .and_then(|range| self.part.read(range.start, destination))
            .context(|| self.attempt(offset, size))
    }

    #[cold]
    fn attempt(&self, offset: u64, size: u64) -> String {
        format!("cannot load {} at offset {offset} of {}", Bytes(size), self.part)
    }
}
