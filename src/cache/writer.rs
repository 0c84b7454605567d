//! All that changes the cache's folder, which one process at a time does, under a lock on it.
//!
//! | Step of adding an entry | What a kill or a power cut after it leaves |
//! |---|---|
//! | Make the unfinished note | That file, which tells the next reader to tidy |
//! | Evict, then write the data and sync it | Also data with no note, which counts for nothing |
//! | Fill the note, and rename it | The entry. A note that is torn counts for nothing |
//!
//! Files are only ever made, renamed and removed, so a process that has one open keeps its bytes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use super::folder::{DATA, Folder, Found, NOTE, cost};
use super::key::Key;
use super::note::Note;
use super::reads::Reads;
use super::stamp;
use crate::error::{Context, ensure, error};
use crate::loader::BLOCK;
use crate::log::log;
use crate::sys::deadline::Deadline;
use crate::sys::descriptor::CloseOnFork;
use crate::sys::{self, file, portable, shared_file};
use crate::{ErrorKind, Result, memory};

/// An exit may wait this long for another process, which could have been stopped.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Writer<'a> {
    folder: &'a Folder,
    _lock: CloseOnFork<File>,
}

impl<'a> Writer<'a> {
    fn within(limit: Duration, folder: &'a Folder) -> Result<Self> {
        let lock = CloseOnFork::open(|| sys::cache::open(folder.path()))?;
        let attempt = || sys::cache::try_lock(&lock, true);
        ensure!(
            Deadline::after(limit).retry(attempt, |taken| matches!(taken, Ok(false)))?,
            InUse,
            "another process is still writing there; try again"
        );
        Ok(Self { folder, _lock: lock })
    }

    /// After a wait in vain, later calls only try, until one succeeds. So waits do not add up.
    pub fn wait(folder: &'a Folder) -> Result<Self> {
        static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
        let limit = if HAS_GIVEN_UP.load(Relaxed) { Duration::ZERO } else { LONGEST_WAIT };
        let writer = Self::within(limit, folder);
        HAS_GIVEN_UP.store(writer.as_ref().is_err_and(|it| it.kind() == ErrorKind::InUse), Relaxed);
        writer
    }

    /// Removes what is half made, damaged or over the limit, unless another writer is at work.
    pub fn tidy_if_free(folder: &'a Folder) {
        let _ = Self::within(Duration::ZERO, folder).map(|writer| writer.tidy());
    }

    fn tidy(&self) -> Result<()> {
        self.make_room(0)?;
        self.remove_unfinished_note()
    }

    fn remove_unfinished_note(&self) -> Result<()> {
        Ok(portable::if_found(shared_file::remove(&self.folder.unfinished_note())).map(drop)?)
    }

    /// Keeps as many of the most recently used entries as leave `needed` bytes under the limit.
    fn make_room(&self, needed: u64) -> Result<()> {
        let mut total = needed;
        let fitting = self.folder.entries()?.into_iter().map_while(|(key, listed)| {
            total += cost(listed.size);
            (total <= self.folder.limit).then_some(key)
        });
        self.keep_only(&fitting.collect())
    }

    fn keep_only(&self, kept: &BTreeSet<Key>) -> Result<()> {
        for (key, kind) in self.folder.files()?.into_iter().filter(|it| !kept.contains(&it.0)) {
            let path = self.folder.path_of(key, kind);
            // A folder of that name is somebody else's work.
            if portable::link_metadata(&path).is_ok_and(|facts| !facts.is_dir()) {
                shared_file::remove(&path).context(|| format!("cannot remove {path:?}"))?;
                log!("cache: removed {path:?}");
            }
        }
        Ok(())
    }

    pub fn clear(&self) -> Result<()> {
        self.keep_only(&BTreeSet::new())?;
        self.remove_unfinished_note()
    }

    /// Makes an entry of the first `size` bytes of `draft`. Gives false if another process has.
    pub fn add(&self, key: Key, draft: &File, size: u64, description: &str) -> Result<bool> {
        if self.folder.find(key)?.is_some() {
            return Ok(false);
        }
        self.write_note(key, || {
            self.make_room(cost(size))?;
            let data = shared_file::create(&self.folder.path_of(key, DATA), 0o400)?;
            copy(draft, &data, size)?;
            data.sync_all()?;
            let facts = data.metadata()?;
            std::thread::sleep(stamp::blind_for(&facts, SystemTime::now())?);
            let stamp = stamp::of(&data, &facts)?;
            Ok(Note { stamp, reads: None, description: description.into() })
        })?;
        Ok(true)
    }

    /// Does nothing if the entry has gone meanwhile.
    pub fn add_reads(&self, key: Key, reads: Reads) -> Result<()> {
        let Some(Found { note, .. }) = self.folder.find(key)? else { return Ok(()) };
        self.write_note(key, || Ok(Note { reads: Some(reads), ..note }))
    }

    fn write_note(&self, key: Key, prepare: impl FnOnce() -> Result<Note>) -> Result<()> {
        if self.folder.has_unfinished_note() {
            self.tidy()?;
        }
        let unfinished = self.folder.unfinished_note();
        let write = || {
            let mut file = shared_file::create(&unfinished, 0o600)?;
            file.write_all(prepare()?.to_string().as_bytes())?;
            // By the clock that readers use, which is finer than the file system's.
            file.set_modified(SystemTime::now())?;
            Ok(portable::rename(&unfinished, &self.folder.path_of(key, NOTE))?)
        };
        write().inspect_err(|_| drop(self.tidy()))
    }
}

/// Whole blocks at a time, which the page cache can keep as huge pages.
fn copy(from: &File, mut to: &File, size: u64) -> Result<()> {
    memory::check_heap()?;
    let mut block = Vec::new();
    block.try_reserve_exact(BLOCK as usize)?;
    for start in (0..size).step_by(BLOCK as usize) {
        block.resize((size - start).min(BLOCK) as usize, 0);
        let mut into = sys::OutBuffer::from(block.as_mut_slice());
        if into.fill_with(|rest, done| file::read_at(from, rest, start + done as u64))?
            < block.len()
        {
            return Err(error!(Io, "the draft was cut short"));
        }
        to.write_all(&block)?;
    }
    Ok(())
}
