//! The loader, through its Rust API.

#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod linux;
mod opening;
mod ranges;

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use mapmoor::Result;
use mapmoor::loader::{Loader, Mode, Options};
use tempfile::NamedTempFile;

const MODES: [Mode; 4] = [Mode::Lazy, Mode::Lock, Mode::TryLock, Mode::Prefetch];
const MIB: u64 = 1 << 20;

/// A file of random bytes, on a real disk.
struct Sample {
    file: NamedTempFile,
    bytes: Vec<u8>,
}

impl Sample {
    fn new(size: u64) -> Self {
        // A prime period, so that no page looks like its neighbours.
        let mut period = vec![0; 100_003];
        fastrand::Rng::with_seed(size).fill(&mut period);
        let mut bytes = period.repeat(size as usize / period.len() + 1);
        bytes.truncate(size as usize);
        let mut file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        file.write_all(&bytes).unwrap();
        Self { file, bytes }
    }

    /// A hole of `size` bytes, in which the eight at each mark hold that mark.
    fn sparse(size: u64, marks: impl IntoIterator<Item = u64>) -> Self {
        let mut sample = Self::new(0);
        sample.file.as_file().set_len(size).unwrap();
        for mark in marks {
            sample.file.seek(SeekFrom::Start(mark)).unwrap();
            sample.file.write_all(&mark.to_le_bytes()).unwrap();
        }
        sample
    }

    fn open(&self, mode: Mode) -> Loader {
        map(self.file.path(), &options(mode)).unwrap()
    }

    fn part(&self, offset: u64, length: Option<u64>, mode: Mode) -> Result<Loader> {
        map_file(self.reopen(), offset, length, &options(mode))
    }

    fn reopen(&self) -> File {
        File::open(self.file.path()).unwrap()
    }

    fn at(&self, offset: u64, size: u64) -> &[u8] {
        &self.bytes[offset as usize..][..size as usize]
    }
}

fn options(mode: Mode) -> Options {
    let mut options = Options::default();
    options.mode = mode;
    options
}

fn map(path: impl AsRef<std::path::Path>, options: &Options) -> Result<Loader> {
    // SAFETY: a test that changes its file touches no buffer of the part that has changed.
    unsafe { Loader::map(path, options) }
}

fn map_file(file: File, offset: u64, length: Option<u64>, options: &Options) -> Result<Loader> {
    // SAFETY: as above.
    unsafe { Loader::map_file(file, offset, length, options) }
}
