//! The part of a file that a loader serves. Ranges here count from the start of the file.
#![allow(unsafe_code, reason = "carries the caller's promise about the file to its mappings")]

use std::fmt;
use std::fs::{File, Metadata};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use memmap2::Mmap;

use crate::error::{Context, ensure, error};
use crate::sys::thread::NoCancel;
use crate::sys::{OutBuffer, file, file_map, portable};
use crate::units::Bytes;
use crate::{Error, Result, range};

pub struct FilePart {
    file: File,
    extent: Range<u64>,
    /// `None` for a caller's file, whose position is not ours to move.
    path: Option<PathBuf>,
    opened: Opened,
    /// How many `KeepPages` there are.
    pub(super) keepers: Arc<AtomicUsize>,
}

/// What the file was like when it was opened, and a time just before that.
pub struct Opened {
    pub facts: Metadata,
    pub at: SystemTime,
}

/// While one from [`FilePart::keep_pages`] lives, freed buffers stay in the resident set.
pub struct KeepPages(Arc<AtomicUsize>);

impl Drop for KeepPages {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl FilePart {
    /// # Safety
    /// The file does not change while bytes from [`Self::map`] are borrowed.
    pub unsafe fn open(path: &Path) -> Result<Self> {
        match file::open(path, File::options().read(true)) {
            Ok(file) => Self::new(file, 0, None, Some(path.into())),
            Err(error) => {
                // The system's own words for a socket, say, do not name the cause.
                portable::metadata(path).map_or(Ok(()), |metadata| check_regular(&metadata))?;
                Err(error.into())
            }
        }
    }

    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn of(file: File, offset: u64, length: Option<u64>) -> Result<Self> {
        Self::new(file::detach(file)?, offset, length, None)
    }

    fn new(file: File, offset: u64, length: Option<u64>, path: Option<PathBuf>) -> Result<Self> {
        let (at, metadata) = (SystemTime::now(), file.metadata()?);
        check_regular(&metadata)?;
        let length = length.unwrap_or(metadata.len().saturating_sub(offset));
        let extent = range::within(offset, length, metadata.len())?;
        let opened = Opened { facts: metadata, at };
        Ok(Self { file, extent, path, opened, keepers: Arc::default() })
    }

    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    pub fn keep_pages(&self) -> KeepPages {
        self.keepers.fetch_add(1, Relaxed);
        KeepPages(Arc::clone(&self.keepers))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn extent(&self) -> &Range<u64> {
        &self.extent
    }

    pub fn size(&self) -> u64 {
        self.extent.end - self.extent.start
    }

    /// Where in the file the caller's range lies.
    #[inline]
    pub fn locate(&self, offset: u64, size: u64) -> Result<Range<u64>> {
        let range = range::within(offset, size, self.size())?;
        Ok(self.extent.start + range.start..self.extent.start + range.end)
    }

    /// Fails if the file has lost any of `range`, since touching that would be fatal.
    #[inline]
    pub fn check_still_holds(&self, range: &Range<u64>) -> Result<()> {
        // This is most of what a load costs, and seeking is twice as quick.
        let length = match self.path {
            Some(_) => portable::seek_to_end(&self.file)?,
            None => self.file.metadata()?.len(),
        };
        if range.end <= length { Ok(()) } else { Err(truncated()) }
    }

    pub fn map(&self, range: &Range<u64>) -> Result<Mmap> {
        let size = range::addressable(range.end - range.start)?;
        // SAFETY: whoever made this has promised that the file does not change.
        let map = unsafe { file_map::map(&self.file, range.start, size) };
        map.context(|| format!("cannot map {}", Bytes(size as u64)))
    }

    pub fn read(&self, offset: u64, mut into: OutBuffer<'_>) -> Result<()> {
        let _no_cancel = NoCancel::new();
        let len = into.len();
        if into.fill_with(|rest, done| file::read_at(&self.file, rest, offset + done as u64))? < len
        {
            return Err(truncated());
        }
        Ok(())
    }
}

impl fmt::Display for FilePart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{path:?}"),
            None => write!(f, "bytes {:?} of a descriptor", self.extent),
        }
    }
}

fn check_regular(metadata: &Metadata) -> Result<()> {
    ensure!(!metadata.is_dir(), InvalidArgument, "it is a directory; name a file in it");
    ensure!(
        metadata.is_file(),
        InvalidArgument,
        "it is a FIFO, socket or device, not a regular file; save its bytes in a file first"
    );
    Ok(())
}

fn truncated() -> Error {
    error!(Io, "the file was truncated after it was opened")
        .with_advice("open it again, and update such files by renaming a new one into place")
}
