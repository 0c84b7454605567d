//! Taking a segment's memory when it is made, so that a shortage is an error and never a SIGBUS.
#![forbid(unsafe_code)]

use std::fs::File;

use super::huge::HugePages;
use crate::error::{Context, ensure};
use crate::pages::{self, Policy};
use crate::sys::huge::Pages;
use crate::sys::region::Region;
use crate::sys::{shared_file, sysv};
use crate::units::Bytes;
use crate::{ErrorKind, Result, memory, range};

fn attempt(size: u64) -> String {
    format!("cannot reserve {}", Bytes(size))
}

/// Refuses a size that would end in the OOM killer, and gives it as a length.
fn check_memory(size: u64) -> Result<usize> {
    let len = range::addressable(size)?;
    match memory::check_available(size).context(|| attempt(size)) {
        Err(error) if error.kind() == ErrorKind::NoMemory => {
            Err(error.with_kind(ErrorKind::NoSpace))
        }
        checked => checked.map(|()| len),
    }
}

/// Makes memory that only this process sees.
pub fn private(size: u64, huge: HugePages) -> Result<Region> {
    let len = check_memory(size)?;
    match huge {
        HugePages::Off => Region::private(len).context(|| attempt(size)),
        _ => {
            let policy = Policy { strict: huge == HugePages::Require, ..Policy::DEFAULT };
            Ok(pages::obtain(&policy, len, len, policy.page_size, || false)?.into())
        }
    }
}

/// Makes a file of fixed length that has no name, and so cannot outlive its holders.
pub fn nameless(label: &str, size: u64, huge: HugePages) -> Result<File> {
    let size = size.next_multiple_of(huge.unit());
    let finish = |file| {
        shared_file::allocate(&file, size).and_then(|()| shared_file::seal(&file)).map(|()| file)
    };
    let reserved =
        |page_size| shared_file::create_nameless(label, Some(page_size)).and_then(finish).ok();
    if let Some(file) = huge.reserved_size(size).and_then(reserved) {
        return Ok(file);
    }
    check_memory(size)?;
    let file =
        shared_file::create_nameless(label, None).context(|| "cannot make a nameless file")?;
    if huge != HugePages::Off {
        // First, since small pages that are there already would have to be copied.
        shared_file::resize(&file, size).context(|| attempt(size))?;
        huge.fill(&map(&file, size)?)?;
    }
    finish(file).context(|| attempt(size))
}

/// Gives a named file its length and its memory.
pub fn file(file: &File, size: u64) -> Result<()> {
    let check_room = || {
        let (free, total) =
            shared_file::room(file).context(|| attempt(size))?.unwrap_or((size, size));
        ensure!(
            size <= free,
            NoSpace,
            "{}: {} has {} free of {}; enlarge it (docker run --shm-size) or use the default back end",
            attempt(size),
            shared_file::FOLDER,
            Bytes(free),
            Bytes(total)
        );
        Ok(())
    };
    check_room()?;
    check_memory(size)?;
    // If another process took the room meanwhile, the second check has the better message.
    shared_file::allocate(file, size)
        .or_else(|error| check_room().and(Err(error).context(|| attempt(size))))
}

/// Makes a System V segment, unless the key is taken. The system accounts for its memory now.
pub fn system_v(key: i32, size: u64, mode: u32, huge: HugePages) -> Result<Option<sysv::Segment>> {
    let len = range::addressable(size)?;
    let reserved = |page_size| sysv::Segment::create(key, len, mode, Some(page_size)).ok();
    if let Some(segment) = huge.reserved_size(size).and_then(reserved) {
        return Ok(Some(segment));
    }
    let created = sysv::Segment::create(key, check_memory(size)?, mode, None);
    match created.context(|| attempt(size)) {
        Err(error) if error.kind() == ErrorKind::InUse => Ok(None),
        Err(error) if error.kind() == ErrorKind::NoSpace => Err(error.with_advice(sysv::limits())),
        result => result.map(Some),
    }
}

/// Maps the first `size` bytes of a file.
pub fn map(file: &File, size: u64) -> Result<Region> {
    Pages::of_file(file, range::addressable(size)?)
        .map(Region::from)
        .context(|| format!("cannot map {}", Bytes(size)))
}
