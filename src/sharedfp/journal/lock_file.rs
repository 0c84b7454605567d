//! The shared pointer of ranks on several nodes: a word in a file beside the data, under a lock.
//!
//! The file is made when a rank first needs it. It starts with three little-endian words: the
//! pointer's epoch, the pointer, and the first hurried round. A seek is collective, so each rank
//! begins a new *epoch* by itself, and a pointer from an earlier epoch counts as that seek's target.
//! Thus a program that only sets views never touches the file.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{array, io};

use super::super::position::MAX_POSITION;
use crate::Result;
use crate::error::{Context, ensure};
use crate::sys::range_lock::{Owner, RangeLock, WHOLE_FILE};
use crate::sys::region::Region;
use crate::sys::thread::{NoCancel, SignalsBlocked};
use crate::sys::{OutBuffer, file, portable};

/// Where the bytes begin that `spool.rs` uses.
pub const FREE: u64 = 24;

/// One rank's hold on it.
pub struct LockFile {
    path: PathBuf,
    /// Whether a flush at exit may need it, and so a signal handler.
    serves_journal: bool,
    state: Mutex<State>,
    hurried_from: AtomicU64,
}

#[derive(Default)]
struct State {
    file: Option<File>,
    epoch: u64,
    /// Where the pointer was at the start of the epoch.
    start: u64,
    /// The round of the last [`LockFile::calm_down`]. Waits for those up to it no longer count.
    calm: u64,
}

impl LockFile {
    /// For the data at `path`. `id` is random, and equal in the ranks.
    pub fn beside(path: &Path, id: u128, serves_journal: bool) -> io::Result<Self> {
        let path = std::path::absolute(path)?.with_file_name(format!(".mapmoor-{id:032x}"));
        Ok(Self { path, serves_journal, state: Mutex::default(), hurried_from: u64::MAX.into() })
    }

    /// The number of its folder, which is equal in ranks that would lock the same file.
    pub fn folder(&self) -> Option<u64> {
        Some(portable::metadata(self.path.parent()?).ok()?.ino())
    }

    /// Whether it can be made and locked.
    pub fn is_possible(&self) -> bool {
        /// The file systems that are known to have locks. Trying costs as much as an open.
        static TRIED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
        let folder = self.path.parent().unwrap_or(&self.path);
        let Ok(device) = portable::metadata(folder).map(|facts| facts.dev()) else { return false };
        let mut tried = TRIED.lock().unwrap_or_else(PoisonError::into_inner);
        if tried.contains(&device) {
            return nix::unistd::access(folder, nix::unistd::AccessFlags::W_OK).is_ok();
        }
        let works = self.locked(|_| Ok(())).is_ok();
        self.remove();
        tried.extend(works.then_some(device));
        works
    }

    /// For one rank, once no rank needs it.
    pub fn remove(&self) {
        self.state().file = None;
        let _ = fs::remove_file(&self.path);
    }

    /// Takes the next `amount` bytes, and gives their position.
    pub fn take(&self, amount: u64) -> Result<u64> {
        self.locked(|file| file.take(amount))
    }

    /// Moves the pointer. Every rank does this, once all have finished their earlier calls.
    pub fn set(&self, position: u64) {
        let _signals = self.serves_journal.then(SignalsBlocked::new);
        let mut state = self.state();
        (state.epoch, state.start) = (state.epoch + 1, position);
    }

    /// The first round that a rank has waited for since the last [`Self::calm_down`], as far as is
    /// known. A rank that has not come so far holds nobody up by keeping its entries.
    #[inline]
    pub(super) fn hurried_from(&self) -> u64 {
        self.hurried_from.load(Relaxed)
    }

    /// Every rank does this after the same round.
    pub(super) fn calm_down(&self, round: u64) {
        let _signals = SignalsBlocked::new();
        self.state().calm = round;
        self.hurried_from.store(u64::MAX, Relaxed);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn locked<T>(&self, work: impl FnOnce(&mut Locked<'_>) -> Result<T>) -> Result<T> {
        let _guards = (self.serves_journal.then(SignalsBlocked::new), NoCancel::new());
        let State { file, epoch, start, calm } = &mut *self.state();
        let attempt = || {
            let file = match file {
                Some(file) => file,
                None => {
                    let mut options = File::options();
                    file.insert(file::open(
                        &self.path,
                        options.read(true).write(true).create(true).mode(0o600),
                    )?)
                }
            };
            let _lock = RangeLock::take(file, WHOLE_FILE, true, Owner::Process)?;
            let mut locked = Locked { file, words: [0; 3], calm: *calm };
            let mut bytes = [0; FREE as usize];
            locked.read(0, &mut bytes)?;
            locked.words = words(&bytes);
            if locked.words[0] < *epoch {
                locked.words[..2].copy_from_slice(&[*epoch, *start]);
            }
            let result = work(&mut locked)?;
            self.hurried_from.store(locked.hurried_from(), Relaxed);
            if locked.words != words(&bytes) {
                locked.write(0, locked.words.map(u64::to_le_bytes).as_flattened())?;
            }
            Ok(result)
        };
        let result: Result<T> = attempt();
        result.context(|| format!("cannot use the shared pointer in {:?}", self.path))
    }
}

pub(super) fn words(bytes: &[u8]) -> [u64; 3] {
    array::from_fn(|word| u64::from_le_bytes(array::from_fn(|byte| bytes[8 * word + byte])))
}

/// The file, under its lock.
pub(super) struct Locked<'a> {
    file: &'a File,
    words: [u64; 3],
    calm: u64,
}

impl Locked<'_> {
    pub fn take(&mut self, amount: u64) -> Result<u64> {
        let start = self.words[1];
        let end = start.saturating_add(amount);
        ensure!(end <= MAX_POSITION, OutOfRange, "the pointer would be past 2^63 - 1, so it stays");
        self.words[1] = end;
        Ok(start)
    }

    fn hurried_from(&self) -> u64 {
        if self.words[2] > self.calm { self.words[2] } else { u64::MAX }
    }

    /// Notes that this rank waits for that round.
    pub fn hurry(&mut self, round: u64) {
        self.words[2] = self.hurried_from().min(round);
    }

    /// What lies past the end of the file stays as it is.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        OutBuffer::from(into)
            .fill_with(|rest, done| file::read_at(self.file, rest, offset + done as u64))?;
        Ok(())
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        Ok(self.file.write_all_at(from, offset)?)
    }

    pub fn write_from(&self, offset: u64, memory: &Region, range: Range<usize>) -> Result<()> {
        let mut bytes = vec![0; range.len()];
        memory.read(range.start, bytes.as_mut_slice().into());
        self.write(offset, &bytes)
    }
}
