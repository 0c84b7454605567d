//! The part of a file that a loader serves. Ranges here count from the start of the file.

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::error::{ensure, error};
use crate::{Error, Result, range, sys};

pub struct Source {
    file: File,
    extent: Range<u64>,
    /// `None` for a caller's file, whose position is not ours to move.
    path: Option<PathBuf>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        match sys::source::open(path) {
            Ok(file) => Self::new(file, 0, None, Some(path.into())),
            Err(error) => {
                // The system's own words for a socket, say, do not name the cause.
                fs::metadata(path).map_or(Ok(()), |metadata| check_regular(&metadata))?;
                Err(error.into())
            }
        }
    }

    pub fn part_of(file: File, offset: u64, length: Option<u64>) -> Result<Self> {
        Self::new(sys::source::detach(file)?, offset, length, None)
    }

    fn new(file: File, offset: u64, length: Option<u64>, path: Option<PathBuf>) -> Result<Self> {
        let metadata = file.metadata()?;
        check_regular(&metadata)?;
        let length = length.unwrap_or(metadata.len().saturating_sub(offset));
        Ok(Self { file, extent: range::within(offset, length, metadata.len())?, path })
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
            Some(_) => (&self.file).seek(SeekFrom::End(0))?,
            None => self.file.metadata()?.len(),
        };
        if range.end <= length { Ok(()) } else { Err(truncated()) }
    }

    pub fn read(&self, offset: u64, destination: &mut [u8]) -> Result<()> {
        sys::source::read_at(&self.file, offset, destination).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => truncated(),
            _ => error.into(),
        })
    }
}

impl fmt::Display for Source {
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
