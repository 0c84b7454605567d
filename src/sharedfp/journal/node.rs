//! What the ranks of an MPI file share if they are on one node: a pointer, collective calls, and
//! perhaps lanes. It can serve one file after another.

use std::time::Duration;

use super::super::layout::{Header, header};
use super::super::pointer::Pointer;
use super::lane::Lanes;
use crate::group::{Group, GroupSpec, Payload, Purpose, Request};
use crate::segment::access::Permissions;
use crate::segment::name::SegmentName;
use crate::sys::region::Region;
use crate::wait::{Progress, WaitPolicy};
use crate::{HugePages, Result};

/// One rank's part in it.
pub struct Node {
    group: Group,
}

impl Node {
    /// Meets the other ranks that give this name. Only `progress` can end the wait for them.
    pub fn meet(
        name: &str,
        (rank, ranks): (u32, u32),
        has_lanes: bool,
        progress: Progress,
    ) -> Result<Self> {
        let size = if has_lanes { Lanes::new(ranks).end() } else { size_of::<Header>() };
        let name = SegmentName::anonymous(name.as_bytes())?;
        let mut group = Group::join(Request {
            spec: GroupSpec { name, ranks, size: size as u64, purpose: Purpose::FilePointer },
            rank,
            permissions: Permissions::PRIVATE,
            huge_pages: HugePages::Off,
            policy: WaitPolicy { timeout: Duration::MAX, progress: Some(progress) },
            size_option: None,
        })?;
        group.barrier()?;
        // A host must be able to open as many files with mapmoor as without.
        group.close_file_if_scarce();
        Ok(Self { group })
    }

    /// This rank's number.
    pub fn rank(&self) -> u32 {
        self.group.rank()
    }

    /// How many there are.
    pub fn ranks(&self) -> u32 {
        self.group.spec().ranks
    }

    /// Whether it can carry a journal.
    pub fn has_lanes(&self) -> bool {
        self.group.spec().size > size_of::<Header>() as u64
    }

    /// A collective call. The last rank to arrive runs `lead` on all ranks' arguments, in rank order,
    /// to turn them into their results. All must give the same `call`.
    pub fn exchange(
        &self,
        call: u32,
        arguments: Payload,
        lead: &dyn Fn(&mut [Payload]),
    ) -> Result<Payload> {
        self.group.exchange(call, arguments, lead)
    }

    /// Takes the next `amount` bytes, and gives their position.
    #[inline]
    pub fn take(&self, amount: u64) -> Result<u64> {
        Pointer::of(&self.group).advance(amount)
    }

    /// Moves the pointer, while no other rank can be using it.
    pub fn set(&self, position: u64) {
        header(self.memory()).position.set(position);
    }

    #[inline]
    pub(super) fn memory(&self) -> &Region {
        self.group.memory()
    }

    pub(super) fn is_present(&self, rank: u32) -> bool {
        self.group.is_present(rank)
    }
}
