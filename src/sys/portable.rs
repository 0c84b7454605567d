//! Calls to the system that libraries make in the same way everywhere.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

/// Random bits, which forked children do not repeat.
pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

/// The facts of a file that need not be open.
pub fn metadata(path: &Path) -> io::Result<Metadata> {
    fs::metadata(path)
}

/// The same, but of a link itself, not of what it leads to.
pub fn link_metadata(path: &Path) -> io::Result<Metadata> {
    fs::symlink_metadata(path)
}

/// Gives a file another name, in one step, in place of any file that has it.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// A file's length, in half the time that its metadata takes. This moves its position.
pub fn seek_to_end(mut file: &File) -> io::Result<u64> {
    file.seek(SeekFrom::End(0))
}

/// Asks the processor to bring the bytes at an address into its cache. This never faults.
#[inline]
pub fn fetch_line(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction is only a hint, which every such processor has.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the same.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// The names in a folder that are UTF-8.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

/// Turns "no such file or segment" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
