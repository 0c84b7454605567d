//! The user's file, read and written in whole ranges.

use std::fs::File;
use std::io;
use std::path::Path;

use super::lane::Pending;
use super::{Access, Options};
use crate::Result;
use crate::error::{Context, ensure};
use crate::segment::place;
use crate::sys::data_file;
use crate::sys::region::Region;

pub struct DataFile {
    file: File,
    access: Access,
    /// Equal in ranks that have the same file open.
    pub identity: u64,
}

/// A write that stopped early.
pub struct Short {
    pub written: usize,
    pub cause: io::Error,
}

impl DataFile {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let (reads, writes) =
            (options.access != Access::WriteOnly, options.access != Access::ReadOnly);
        ensure!(
            writes || !options.truncate,
            InvalidArgument,
            "a read-only file cannot be truncated"
        );
        let file = data_file::open(
            path,
            File::options().read(reads).write(writes).create(writes && !options.must_exist),
        )?;
        let facts = file.metadata()?;
        ensure!(!facts.is_dir(), InvalidArgument, "it is a directory");
        ensure!(
            facts.is_file() || data_file::is_device(&facts),
            InvalidArgument,
            "it has no offsets to share"
        );
        let [device, number] = data_file::identity(&file, &facts)?.map(u64::to_le_bytes);
        Ok(Self {
            file,
            access: options.access,
            identity: place::digest(&[&device, &number]) as u64,
        })
    }

    /// Refuses the use for which the file was not opened.
    #[inline]
    pub fn check(&self, forbidding: Access) -> Result<()> {
        let only = if forbidding == Access::ReadOnly { "reading" } else { "writing" };
        ensure!(self.access != forbidding, Denied, "it is open only for {only}");
        Ok(())
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn truncate(&self) -> io::Result<()> {
        if self.len()? == 0 { Ok(()) } else { self.file.set_len(0) }
    }

    /// Fills `into`, or as much of it as lies before the end of the file.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < into.len() {
            let read = data_file::read_at(&self.file, &mut into[done..], offset + done as u64);
            match read.context(|| format!("{done} bytes were read at offset {offset}"))? {
                0 => break,
                read => done += read,
            }
        }
        Ok(done)
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<(), Short> {
        let mut written = 0;
        while written < from.len() {
            match data_file::write_at(&self.file, &from[written..], offset + written as u64) {
                Ok(0) => return Err(Short { written, cause: io::ErrorKind::WriteZero.into() }),
                Ok(count) => written += count,
                Err(cause) => return Err(Short { written, cause }),
            }
        }
        Ok(())
    }

    /// Writes sorted records from where they lie in `region`. Says whether all were written.
    pub fn write_in_place(&self, region: &Region, mut records: &[Pending]) -> bool {
        while let [first, ..] = records {
            let touch =
                |pair: &&[Pending]| pair[0].offset + u64::from(pair[0].len) == pair[1].offset;
            let run;
            (run, records) = records.split_at(
                1 + records.windows(2).take(data_file::MAX_PIECES - 1).take_while(touch).count(),
            );
            let mut pieces = run.iter().map(|record| (record.data as usize, record.len as usize));
            if !data_file::write_pieces(&self.file, region, &mut pieces, first.offset) {
                return false;
            }
        }
        true
    }

    /// Reports what the file system has held back.
    pub fn settle(&self) -> io::Result<()> {
        if self.access == Access::ReadOnly { Ok(()) } else { data_file::settle(&self.file) }
    }
}
