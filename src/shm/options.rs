//! The choices that a group makes, and what they come to.

use std::time::Duration;

use crate::error::ensure;
use crate::group::{GroupSpec, Purpose, Request};
use crate::segment::access::Permissions;
use crate::segment::name::SegmentName;
use crate::wait::WaitPolicy;
use crate::{HugePages, Result, range, settings};

/// Where a segment's memory comes from.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Backend {
    /// Memory with no name in the system: it cannot outlive its ranks, and admits only their user.
    #[default]
    Anonymous,
    /// The POSIX segment with the group's name.
    Posix,
    /// The System V segment with [`Options::key`].
    SystemV,
    /// Memory that is not shared. No rank waits for another.
    Private,
}

/// How ranks meet.
///
/// The MPICH2 forms admit original MPICH2 ranks, so they need a POSIX or System V segment. They use
/// one that is already there, and leave it to the caller to remove the name.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Meeting {
    /// Each rank waits for all. The last to release removes the name.
    #[default]
    All,
    /// Each rank waits for all, through MPICH2's table: 12 bytes a rank, after the caller's bytes.
    Mpich2Table,
    /// No rank waits, and what one writes is kept for those that come after it has left.
    Mpich2Plain,
}

/// Options for [`Shm::get`](super::Shm::get).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where the memory comes from.
    pub backend: Backend,
    /// How ranks meet.
    pub meeting: Meeting,
    /// The System V key. By default it is made from the name.
    pub key: Option<i32>,
    /// The permissions of a POSIX or System V segment. By default 0o600: no other user.
    pub mode: Option<u32>,
    /// How long to wait for ranks to arrive. By default `MAPMOOR_TIMEOUT`, or a minute.
    pub timeout: Option<Duration>,
    /// Whether to use huge pages. By default `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: Option<HugePages>,
}

impl Options {
    /// What to ask of a group, or `None` for private memory.
    pub(super) fn request(
        &self,
        name: &[u8],
        rank: u32,
        ranks: u32,
        size: u64,
    ) -> Result<Option<Request>> {
        let permissions = self.mode.map_or(Ok(Permissions::PRIVATE), Permissions::new)?;
        ensure!(
            matches!(self.backend, Backend::Posix | Backend::SystemV)
                || permissions == Permissions::PRIVATE && self.meeting == Meeting::All,
            InvalidArgument,
            "other users and MPICH2 ranks can only share a POSIX or System V segment"
        );
        ensure!(
            self.key.is_none_or(|key| key != 0 && self.backend == Backend::SystemV),
            InvalidArgument,
            "a key is for the System V back end, and is not 0"
        );
        let name = match self.backend {
            Backend::Anonymous => SegmentName::anonymous(name)?,
            Backend::Posix => SegmentName::posix(name)?,
            Backend::SystemV => SegmentName::system_v(name, self.key.unwrap_or(0))?,
            Backend::Private => return Ok(None),
        };
        range::addressable(size)?;
        let purpose = match self.meeting {
            Meeting::All => Purpose::Segment,
            Meeting::Mpich2Table => Purpose::Mpich2Table,
            Meeting::Mpich2Plain => Purpose::Mpich2Plain,
        };
        Ok(Some(Request {
            spec: GroupSpec { name, ranks, size: size + purpose.extra_size(ranks), purpose },
            rank,
            permissions,
            policy: WaitPolicy { timeout: settings::timeout(self.timeout)?, progress: None },
            huge_pages: HugePages::or_default(self.huge_pages)?,
            size_option: None,
        }))
    }
}
