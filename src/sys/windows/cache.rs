//! The cache is not ported to Windows: each call that it cannot do without is refused.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const IN_HOME: &str = "AppData/Local";

fn refuse<T>() -> io::Result<T> {
    Err(crate::sys::unsupported("the cache"))
}

pub fn changed(_: &Metadata) -> io::Result<Duration> {
    refuse()
}

pub fn make_folder(_: &Path) -> io::Result<()> {
    refuse()
}

pub fn check_writable(_: &Path) -> io::Result<()> {
    refuse()
}

pub fn open(_: &Path) -> io::Result<File> {
    refuse()
}

pub fn try_lock(_: &File, _: bool) -> io::Result<bool> {
    refuse()
}

pub fn number(_: &File) -> i32 {
    -1
}

pub fn path_of(_: &File) -> Option<PathBuf> {
    None
}

pub fn has_writer(_: &File) -> bool {
    false
}

pub fn read_soon(_: &File, _: Range<u64>) {}

pub fn touched(_: &File) -> io::Result<Vec<Range<u64>>> {
    refuse()
}

pub fn cpu_features() -> Vec<u64> {
    Vec::new()
}
