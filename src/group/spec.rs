//! What all ranks of a group must agree on, and where that makes them meet.
#![forbid(unsafe_code)]

use crate::error::ensure;
use crate::segment::name::SegmentName;
use crate::{Result, hash, sys};

/// The most ranks in a group.
pub const MAX_RANKS: u32 = 4096;
const ADDRESS_PREFIX: &str = "mapmoor-group-";

/// What a group uses its segment for. Each value is part of the control data's format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Segment = 1,
    /// See `mpich2.rs` for these two.
    Mpich2Table = 2,
    Mpich2Plain = 3,
    FilePointer = 4,
}

impl Purpose {
    pub(super) fn decode(number: u32) -> Option<Self> {
        let all = [Self::Segment, Self::Mpich2Table, Self::Mpich2Plain, Self::FilePointer];
        all.into_iter().find(|&purpose| purpose as u32 == number)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupSpec {
    pub name: SegmentName,
    pub ranks: u32,
    /// Of the segment, in bytes.
    pub size: u64,
    pub purpose: Purpose,
}

/// Refuses a rank or a count of ranks that makes no sense.
pub fn check_rank(rank: u32, ranks: u32) -> Result<()> {
    ensure!(ranks <= MAX_RANKS, OutOfRange, "{ranks} ranks pass the limit of {MAX_RANKS}");
    ensure!(rank < ranks, InvalidArgument, "there is no rank {rank} in a group of {ranks}");
    Ok(())
}

/// What the socket or control file is called at which the ranks that use `name` find each other.
/// Users' text is not part of it, so it is short and safe anywhere.
pub(super) fn address(name: &SegmentName) -> Result<String> {
    let space = match name {
        SegmentName::Anonymous(_) => sys::user::id().into(),
        SegmentName::Posix(_) => sys::posix::name_space()?,
        SegmentName::SystemV(_) => sys::sysv::key_space()?,
    };
    Ok(address_in(space, name))
}

/// The same for the ranks of another user or namespace.
pub(super) fn address_in(space: u64, name: &SegmentName) -> String {
    format!("{ADDRESS_PREFIX}{:032x}", hash::digest(&[&space.to_le_bytes(), &name.encode()]))
}

/// Whether [`address`] could have given `text`.
pub(super) fn is_address(text: &str) -> bool {
    let is_hash = |hash: &str| hash.len() == 32 && hash.bytes().all(|it| it.is_ascii_hexdigit());
    text.strip_prefix(ADDRESS_PREFIX).is_some_and(is_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_those_of_release_1_0() {
        let address = address_in(0, &SegmentName::posix(b"/frozen").unwrap());
        assert_eq!(address, "mapmoor-group-3663e20d368b0d468d79c8b103cc90fc");
        assert!(is_address(&address) && !is_address(&address[..45]));
    }
}
