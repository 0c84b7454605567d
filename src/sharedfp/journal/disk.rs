//! The user's file, read and written under the locks that its MPI would take.
#![allow(unsafe_code, reason = "borrows the host's descriptor")]

use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{FromRawFd, RawFd};
use std::path::Path;

use super::super::file::DataFile;
use super::super::{Access, Options};
use crate::Result;
use crate::error::{Context, ensure};
use crate::sys::range_lock::{self, Owner, RangeLock, WHOLE_FILE};
use crate::sys::{descriptor, thread::NoCancel};

/// What a host locks for a read or a write of one range.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Locking {
    /// Nothing, since the user has said so.
    Forbidden,
    /// Nothing.
    Unneeded,
    /// That range.
    Range,
    /// The whole file.
    WholeFile,
}

/// An open file.
pub struct Disk {
    file: ManuallyDrop<DataFile>,
    is_borrowed: bool,
    locking: Locking,
}

impl Disk {
    /// Opens a file that exists, unless an eighth of the descriptors is in use: the host may need
    /// the rest. `locking` is told whether it is on NFS.
    pub fn open(
        path: &Path,
        access: Access,
        locking: impl FnOnce(bool) -> Locking,
    ) -> Result<Self> {
        let _no_cancel = NoCancel::new();
        let file =
            DataFile::open(path, &Options { access, must_exist: true, ..Options::default() })?;
        ensure!(!descriptor::are_scarce(file.handle(), 8), NoSpace, "many files are open");
        let locking = locking(range_lock::is_on_nfs(file.handle()));
        Ok(Self { file: ManuallyDrop::new(file), is_borrowed: false, locking })
    }

    /// Uses the host's own descriptor.
    ///
    /// # Safety
    /// It stays open until the result is dropped.
    pub unsafe fn borrow(descriptor: RawFd, access: Access, locking: Locking) -> Self {
        // SAFETY: as above, and `drop` does not close it.
        let file = DataFile::unidentified(unsafe { File::from_raw_fd(descriptor) }, access);
        Self { file: ManuallyDrop::new(file), is_borrowed: true, locking }
    }

    pub(super) fn file(&self) -> &DataFile {
        &self.file
    }

    /// Writes all of `from`.
    #[inline]
    pub fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        let _lock = self.lock(offset, from.len(), true)?;
        self.file.write(offset, from).map_err(|short| short.into_error(offset, from.len()))
    }

    /// Fills `into`, or as much of it as lies before the end of the file.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let _lock = self.lock(offset, into.len(), false)?;
        self.file.read(offset, into.into())
    }

    /// Waits until what was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        match self.file.handle().sync_all() {
            // A device may have no such thing.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            result => Ok(result?),
        }
    }

    /// Reports any write error that the file system holds back until a close.
    pub fn check_close(&self) -> Result<()> {
        Ok(self.file.check_close()?)
    }

    #[inline]
    fn lock(&self, offset: u64, len: usize, is_for_writing: bool) -> Result<Option<RangeLock<'_>>> {
        let range = match self.locking {
            Locking::Range if len > 0 => offset..offset + len as u64,
            Locking::WholeFile => WHOLE_FILE,
            _ => return Ok(None),
        };
        let lock = RangeLock::take(self.file.handle(), range, is_for_writing, Owner::Process);
        lock.map(Some).context(|| "cannot lock the file")
    }

    /// A flush comes at a time that the program has not chosen, perhaps while another open of the
    /// file reads, changes and writes back a range. So it takes a lock even where the host takes
    /// none. Without one, writing is still better than losing the records.
    pub(super) fn lock_for_flush(
        &self,
        range: Range<u64>,
        owner: Owner,
        waits: bool,
    ) -> Option<RangeLock<'_>> {
        let range = match self.locking {
            Locking::Forbidden => return None,
            Locking::Unneeded | Locking::Range => range,
            Locking::WholeFile => WHOLE_FILE,
        };
        let take = if waits { RangeLock::take } else { RangeLock::try_take };
        take(self.file.handle(), range, true, owner).ok()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) }
        }
    }
}
