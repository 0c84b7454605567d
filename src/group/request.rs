//! What a rank asks for when it joins a group.
#![forbid(unsafe_code)]

use super::spec::GroupSpec;
use crate::error::error;
use crate::segment::access::Permissions;
use crate::units::Bytes;
use crate::wait::WaitPolicy;
use crate::{Error, HugePages};

pub struct Request {
    pub spec: GroupSpec,
    pub rank: u32,
    pub permissions: Permissions,
    pub huge_pages: HugePages,
    pub policy: WaitPolicy,
    /// The option that decides the size, for callers who do not give one themselves.
    pub size_option: Option<&'static str>,
}

impl Request {
    /// The error for finding a group with another spec.
    pub(super) fn mismatch(&self, theirs: &GroupSpec) -> Error {
        let ours = &self.spec;
        let describe = |spec: &GroupSpec| format!("{} ranks and {}", spec.ranks, Bytes(spec.size));
        match self.size_option {
            Some(option) if (theirs.purpose, theirs.ranks) == (ours.purpose, ours.ranks) => {
                error!(Mismatch, "the ranks disagree on {option}")
            }
            _ if (theirs.ranks, theirs.size) != (ours.ranks, ours.size) => error!(
                Mismatch,
                "the group has {}, but this rank asks for {}",
                describe(theirs),
                describe(ours)
            ),
            _ => error!(
                Mismatch,
                "the group uses that name for another purpose, or with other options"
            ),
        }
    }
}

/// The way out for a process that comes to a group that has already met.
pub(super) const NO_REJOINING: &str = "no rank can rejoin a group, so for processes that come and go \
                                       use a segment (mapmoor_segment_create)";

/// The error for a rank that waited in vain for a name to be free.
pub(super) fn name_still_held() -> Error {
    error!(InUse, "an earlier group still holds that name; end it, or choose another name")
        .with_advice(NO_REJOINING)
}

/// The error for a rank that waited in vain to be let in.
pub(super) fn first_rank_is_stuck() -> Error {
    error!(Timeout, "the process that is setting it up is stopped or slow")
        .with_advice("let it go on, or raise MAPMOOR_TIMEOUT")
}
