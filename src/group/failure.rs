//! Why a group broke up, in the 16 bits that its barrier has for it.
#![forbid(unsafe_code)]

use std::num::NonZeroU16;

use super::spec::MAX_RANKS;
use crate::Error;
use crate::error::error;

/// Each value is part of the control data's format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Died = 1,
    Left = 2,
    Late = 3,
    Duplicate = 4,
    OtherSpec = 5,
    OtherCall = 6,
    Corrupt = 7,
}

/// A cause, and the rank that it is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure(pub Cause, pub u32);

impl Failure {
    pub const CORRUPT: Self = Self(Cause::Corrupt, 0);

    pub fn encode(self) -> NonZeroU16 {
        NonZeroU16::new((self.0 as u32 * MAX_RANKS + self.1) as u16).expect("causes start at 1")
    }

    pub fn decode(code: NonZeroU16) -> Self {
        use Cause::*;
        let code = u32::from(code.get());
        let causes = [Died, Left, Late, Duplicate, OtherSpec, OtherCall];
        let cause = causes.into_iter().find(|&cause| cause as u32 == code / MAX_RANKS);
        cause.map_or(Self::CORRUPT, |cause| Self(cause, code % MAX_RANKS))
    }

    /// The error that each of so many `ranks` gets. `is_late` tells which have not arrived.
    pub fn explain(self, ranks: u32, is_late: impl Fn(u32) -> bool) -> Error {
        let Self(cause, rank) = self;
        match cause {
            Cause::Died => error!(PeerGone, "rank {rank} died"),
            Cause::Left => error!(PeerGone, "rank {rank} failed, or left the group early"),
            Cause::Late => error!(
                Timeout,
                "{} did not arrive in time; start every rank, or raise MAPMOOR_TIMEOUT",
                list((0..ranks).filter(|&other| other == rank || is_late(other)))
            ),
            Cause::Duplicate => {
                error!(InUse, "two processes claim to be rank {rank}; give each job its own name")
            }
            Cause::OtherSpec => {
                error!(Mismatch, "rank {rank} came with another size, count of ranks or options")
            }
            Cause::OtherCall => {
                error!(Mismatch, "rank {rank} is in another collective call than rank 0")
            }
            Cause::Corrupt => error!(Corrupt, "the group's control data holds junk"),
        }
    }
}

/// Names ascending ranks, as in `rank 3` or `ranks 1, 4-4095`.
fn list(ranks: impl Iterator<Item = u32>) -> String {
    let ranks: Vec<_> = ranks.collect();
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    });
    let plural = if ranks.len() == 1 { "" } else { "s" };
    format!("rank{plural} {}", runs.collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_is_a_failure_that_encodes_to_it_or_else_corrupt() {
        let codes = (1..=u16::MAX).filter_map(NonZeroU16::new);
        let known = codes.map(|code| (code, Failure::decode(code)));
        let known: Vec<_> = known.filter(|&(_, failure)| failure != Failure::CORRUPT).collect();
        assert_eq!(known.len(), 6 * MAX_RANKS as usize);
        assert!(known.iter().all(|(code, failure)| failure.encode() == *code));
    }

    #[test]
    fn runs_of_three_or_more_ranks_are_shortened() {
        assert_eq!(list([3].into_iter()), "rank 3");
        assert_eq!(list([1, 2, 4, 5, 6, 9].into_iter()), "ranks 1, 2, 4-6, 9");
    }
}
