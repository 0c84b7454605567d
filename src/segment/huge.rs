//! Huge pages behind a segment: reserved ones if its maker can get them, or else transparent ones.
//!
//! Any process that maps a large segment aligns it, so it gets the huge pages without asking.
#![forbid(unsafe_code)]

use std::fmt::Display;
use std::ops::Range;

use crate::error::{Context, ensure, error};
use crate::log::log;
use crate::pages::{Backing, DEFAULT_PAGE_SIZE, system};
use crate::sys::region::Region;
use crate::sys::{huge, huge_facts};
use crate::units::Bytes;
use crate::{Result, settings};

const PAGE: u64 = DEFAULT_PAGE_SIZE as u64;

/// Whether a segment is to have huge pages.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum HugePages {
    /// Whatever the system gives unasked.
    Off,
    /// Huge pages if there are any, and otherwise small ones.
    Prefer,
    /// Huge pages, or an error.
    Require,
}

impl HugePages {
    /// The option, or else `MAPMOOR_HUGE_PAGES`, or else off.
    pub(crate) fn or_default(option: Option<Self>) -> Result<Self> {
        let parse = |text: &str| match (text, settings::parse_switch(text)) {
            (_, Ok(false)) => Ok(Self::Off),
            ("prefer", _) | (_, Ok(true)) => Ok(Self::Prefer),
            ("require", _) => Ok(Self::Require),
            _ => Err(error!(InvalidArgument, "{text:?} is not off, prefer or require")),
        };
        let default = || Ok(settings::get("MAPMOOR_HUGE_PAGES", parse)?.unwrap_or(Self::Off));
        option.map_or_else(default, Ok)
    }

    /// What the size of a segment is best rounded up to.
    pub(crate) fn unit(self) -> u64 {
        if self == Self::Off { 1 } else { PAGE }
    }

    /// The size of reserved page to try for a new segment, if any.
    pub(crate) fn reserved_size(self, size: u64) -> Option<usize> {
        // The system would make a segment past a cgroup's limit, and then refuse to fill it.
        let is_allowed = || {
            system::cgroup_limit(PAGE)
                .is_none_or(|it| size.next_multiple_of(PAGE) <= it.limit.saturating_sub(it.used))
        };
        (self != Self::Off && is_allowed()).then_some(DEFAULT_PAGE_SIZE)
    }

    /// Makes sure that writing to the aligned word at `offset` raises no signal.
    pub(crate) fn take_page(self, region: &Region, offset: usize) -> Result<()> {
        match self {
            Self::Off => Ok(()),
            _ => touch(region, region.at(offset, 4).addr().get()),
        }
    }

    /// Takes a writable segment's reserved pages, or turns its small ones into transparent huge
    /// ones as far as the kernel will. Other processes may be using it meanwhile.
    pub(crate) fn fill(self, region: &Region) -> Result<()> {
        if self != Self::Off {
            // Transparent ones need this too: the kernel collapses only where there is a page.
            addresses(region).step_by(DEFAULT_PAGE_SIZE).try_for_each(|at| touch(region, at))?;
            let _ = huge::collapse(addresses(region));
        }
        Ok(())
    }

    /// Fills a segment, then checks and logs what it got.
    pub(crate) fn apply(self, region: &Region, label: &dyn Display) -> Result<()> {
        if self == Self::Off {
            return Ok(());
        } else if !huge_facts::CAN_BE_SHARED {
            let why = "this system has none for shared memory";
            ensure!(self == Self::Prefer, Unsupported, "huge pages are required, but {why}");
            log!("{label}: fell back on small pages: {why}");
            return Ok(());
        }
        self.fill(region)?;
        // A last part that is less than a huge page may stay small.
        let Range { start, end } = addresses(region);
        let whole = ((end - start) / DEFAULT_PAGE_SIZE * DEFAULT_PAGE_SIZE).max(1);
        let got = Backing::of(start..start + whole);
        if got == Backing::Transparent {
            log!("{label}: has huge pages");
            return Ok(());
        }
        let why = format!(
            "transparent huge pages need Linux 6.1, free memory and a segment of {} or more, and {}",
            Bytes(system::transparent().map_or(PAGE, |it| it.page_size)),
            system::shortage(region.len() as u64, PAGE)
        );
        ensure!(self == Self::Prefer, NoSpace, "huge pages are required, but it got {got}: {why}");
        log!("{label}: fell back on {got}: {why}");
        Ok(())
    }
}

fn addresses(region: &Region) -> Range<usize> {
    let start = region.start().as_ptr().expose_provenance();
    start..start + region.len().next_multiple_of(crate::sys::process::page_size())
}

fn touch(region: &Region, address: usize) -> Result<()> {
    huge::touch(address).context(|| "cannot take its pages").map_err(|error| {
        error
            .with_kind(crate::ErrorKind::NoSpace)
            .with_advice(system::shortage(region.len() as u64, PAGE))
    })
}
