//! Why a group broke up, in the 16 bits that its barrier has for it.
#![forbid(unsafe_code)]

use std::num::NonZeroU16;

use crate::Error;
use crate::error::error;
use crate::segment::control::{Control, MAX_RANKS};

/// Each value is part of the control data's format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Died = 1,
    Left = 2,
    Late = 3,
    Twin = 4,
    OtherTerms = 5,
    OtherCall = 6,
    Junk = 7,
}

/// A cause, and the rank that it is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault(pub Cause, pub u32);

impl Fault {
    pub const JUNK: Self = Self(Cause::Junk, 0);

    pub fn encode(self) -> NonZeroU16 {
        NonZeroU16::new((self.0 as u32 * MAX_RANKS + self.1) as u16).expect("causes start at 1")
    }

    pub fn decode(code: NonZeroU16) -> Self {
        use Cause::*;
        let code = u32::from(code.get());
        let causes = [Died, Left, Late, Twin, OtherTerms, OtherCall];
        let cause = causes.into_iter().find(|&cause| cause as u32 == code / MAX_RANKS);
        cause.map_or(Self::JUNK, |cause| Self(cause, code % MAX_RANKS))
    }

    /// The error that each rank gets. `is_awaited` tells which ranks have not arrived.
    pub fn explain(self, control: &Control, is_awaited: impl Fn(u32) -> bool) -> Error {
        let Self(cause, rank) = self;
        match cause {
            Cause::Died => error!(PeerGone, "rank {rank} died"),
            Cause::Left => error!(PeerGone, "rank {rank} failed, or left the group early"),
            Cause::Late => {
                let late =
                    (0..control.terms().ranks).filter(|&other| other == rank || is_awaited(other));
                error!(
                    Timeout,
                    "{} did not arrive in time; start every rank, or raise MAPMOOR_TIMEOUT",
                    ranks(late)
                )
            }
            Cause::Twin => {
                error!(InUse, "two processes claim to be rank {rank}; give each job its own name")
            }
            Cause::OtherTerms => {
                error!(Mismatch, "rank {rank} came with another size, count of ranks or options")
            }
            Cause::OtherCall => {
                error!(Mismatch, "rank {rank} is in another collective call than rank 0")
            }
            Cause::Junk => error!(Corrupt, "the group's control data holds junk"),
        }
    }
}

/// Names ascending ranks, as in `rank 3` or `ranks 1, 4-4095`.
fn ranks(ranks: impl Iterator<Item = u32>) -> String {
    let ranks: Vec<_> = ranks.collect();
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    });
    let plural = if ranks.len() == 1 { "" } else { "s" };
    format!("rank{plural} {}", runs.collect::<Vec<_>>().join(", "))
}
