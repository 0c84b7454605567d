//! The user's file, read and written in whole ranges.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use super::ring::ShortWrite;
use super::{Access, Options};
use crate::error::{Context, ensure};
use crate::sys::region::Region;
use crate::sys::thread::NoCancel;
use crate::sys::{OutBuffer, file};
use crate::{Result, hash};

pub struct DataFile {
    file: File,
    access: Access,
    identity: u64,
}

impl DataFile {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let access = options.access;
        let (reads, writes) = (access != Access::WriteOnly, access != Access::ReadOnly);
        ensure!(
            writes || !options.truncate,
            InvalidArgument,
            "a read-only file cannot be truncated"
        );
        let creates = writes && !options.must_exist;
        let file = file::open(path, File::options().read(reads).write(writes).create(creates))?;
        let facts = file.metadata()?;
        ensure!(!facts.is_dir(), InvalidArgument, "it is a directory");
        let has_offsets = facts.is_file() || file::is_device(&facts);
        ensure!(has_offsets, InvalidArgument, "it has no offsets to share");
        let [device, number] = file::identity(&file, &facts)?.map(u64::to_le_bytes);
        Ok(Self { file, access, identity: hash::digest(&[&device, &number]) as u64 })
    }

    /// Takes a file that is open already, and that no other rank will compare with its own.
    #[cfg(all(feature = "internal", target_os = "linux"))]
    pub fn unidentified(file: File, access: Access) -> Self {
        Self { file, access, identity: 0 }
    }

    #[cfg(all(feature = "internal", target_os = "linux"))]
    pub fn handle(&self) -> &File {
        &self.file
    }

    /// A number that is equal in ranks that have the same file open.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    pub fn check_readable(&self) -> Result<()> {
        ensure!(self.access != Access::WriteOnly, Denied, "it is open only for writing");
        Ok(())
    }

    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        ensure!(self.access != Access::ReadOnly, Denied, "it is open only for reading");
        Ok(())
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn truncate(&self) -> io::Result<()> {
        // A device is empty, and cannot be truncated.
        if self.len()? == 0 { Ok(()) } else { self.file.set_len(0) }
    }

    /// Fills `into`, or as much of it as lies before the end of the file.
    pub fn read(&self, offset: u64, mut into: OutBuffer<'_>) -> Result<usize> {
        let _no_cancel = NoCancel::new();
        into.fill_with(|rest, done| {
            let read = file::read_at(&self.file, rest, offset + done as u64);
            read.context(|| format!("{done} bytes were read at offset {offset}"))
        })
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<(), ShortWrite> {
        let _no_cancel = NoCancel::new();
        let mut written = 0;
        while written < from.len() {
            match file::write_at(&self.file, &from[written..], offset + written as u64) {
                Ok(0) => {
                    return Err(ShortWrite { written, cause: io::ErrorKind::WriteZero.into() });
                }
                Ok(count) => written += count,
                Err(cause) => return Err(ShortWrite { written, cause }),
            }
        }
        Ok(())
    }

    /// Writes ranges of a region one after another, if it can. Says whether all were written.
    pub fn write_pieces(&self, offset: u64, region: &Region, pieces: &[Range<usize>]) -> bool {
        let _no_cancel = NoCancel::new();
        file::write_pieces(&self.file, region, pieces, offset)
    }

    /// Reports any write error that the file system holds back until a close.
    pub fn check_close(&self) -> io::Result<()> {
        if self.access == Access::ReadOnly { Ok(()) } else { file::check_close(&self.file) }
    }
}
