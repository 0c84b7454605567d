//! One segment shared by a group of ranks.
//!
//! ```
//! use mapmoor::shm::{self, Options, Shm};
//!
//! let segment = Shm::get(shm::unique_name()?, 0, 1, 4096, &Options::default())?;
//! segment.barrier()?;
//! assert_eq!(segment.size(), 4096);
//! # Ok::<(), mapmoor::Error>(())
//! ```
#![deny(unsafe_code)]

mod options;
mod peer;

use std::ptr::NonNull;

pub use options::{Backend, Meeting, Options};

use crate::error::{Context, ensure, error};
use crate::group::{self, Group};
use crate::log::{self, log};
use crate::segment::named::NamedSegment;
use crate::segment::{name, reserve};
use crate::sys::region::Region;
use crate::sys::{self, memory};
use crate::units::Bytes;
use crate::{HugePages, Result, hash};

/// The most ranks in a group.
pub const MAX_RANKS: u32 = group::MAX_RANKS;

/// Up to this size, every rank is expected to touch most pages.
const PREFAULT_LIMIT: u64 = 4 << 20;

/// A name that no other group has, in any back end. One rank makes it and tells the others.
pub fn unique_name() -> Result<String> {
    name::unique_name()
}

/// A number that is equal in processes that can meet through the default back end, which are those
/// of one user on one machine and in one network namespace.
pub fn scope() -> Result<u64> {
    let facts = sys::meeting::scope().context(|| "cannot identify this machine, through /proc")?;
    Ok(hash::digest(&[&facts]) as u64)
}

/// A rank's hold on a segment. Dropping it releases the segment, without waiting for other ranks.
pub struct Shm {
    memory: Memory,
    size: u64,
}

enum Memory {
    Private(Region),
    Shared(Box<Group>),
}

impl Shm {
    /// Gets `size` bytes of zeros that are shared with the other ranks that give this name.
    ///
    /// Every rank makes the same call, in any order, and it returns when all have.
    pub fn get(
        name: impl AsRef<[u8]>,
        rank: u32,
        ranks: u32,
        size: u64,
        options: &Options,
    ) -> Result<Self> {
        let name = name.as_ref();
        let label = format!("shm {:?} as rank {rank} of {ranks}", String::from_utf8_lossy(name));
        let get = || {
            group::check_rank(rank, ranks)?;
            ensure!(size > 0, InvalidArgument, "the size is 0");
            log::check_setting()?;
            log!("{label}: {}, {:?}", Bytes(size), options.backend);
            let Some(request) = options.request(name, rank, ranks, size)? else {
                let huge_pages = HugePages::or_default(options.huge_pages)?;
                return Ok(Memory::Private(reserve::private(size, huge_pages)?));
            };
            let group = Group::join(request)?;
            if size <= PREFAULT_LIMIT {
                memory::prefault(group.memory(), 0..size as usize);
            }
            if options.meeting == Meeting::All {
                group.barrier()?;
            }
            Ok(Memory::Shared(Box::new(group)))
        };
        let memory: Result<_> = get();
        Ok(Self { memory: memory.context(|| format!("cannot get {label}"))?, size })
    }

    /// Where the segment is in this process. It is aligned to a page.
    pub fn address(&self) -> NonNull<u8> {
        match &self.memory {
            Memory::Private(region) => region.start(),
            Memory::Shared(group) => group.memory().start(),
        }
    }

    /// The size that was asked for.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The descriptor of a POSIX segment, which stays this handle's, or the id of a System V one.
    pub fn system_id(&self) -> Result<i64> {
        let id = self.group()?.segment().map(NamedSegment::system_id);
        id.ok_or_else(|| error!(Unsupported, "only POSIX and System V segments have an id"))
    }

    /// Waits until every rank has called this. What each wrote before is then seen by all.
    pub fn barrier(&self) -> Result<()> {
        let group = self.group()?;
        group.barrier().context(|| format!("cannot pass the barrier of {}", group.spec().name))
    }

    fn group(&self) -> Result<&Group> {
        match &self.memory {
            Memory::Private(_) => Err(error!(Unsupported, "private memory has no other ranks")),
            Memory::Shared(group) => Ok(group),
        }
    }
}
