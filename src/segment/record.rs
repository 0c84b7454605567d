//! The control file of a named segment: the record of whose it is, and so of when it is stale.
//!
//! Whoever joins, leaves or reclaims holds the *gate*, a lock on byte 0 of the record. A record is
//! removed only under its gate, so whoever gets the gate of a removed one starts again.
//!
//! The first rank goes through these steps. A death leaves what the last column says, and since no
//! seat is then taken, the next process to get the gate clears it away.
//!
//! | Step | Claim | Left by a death |
//! |---|---|---|
//! | Makes the record and writes its terms | `NONE` | An empty record |
//! | Sees that the name is free | `PENDING` | Perhaps also a blank segment, which is ours |
//! | Makes the segment, and notes its identity | `OURS` | Both |
//!
//! A mixed group that finds a segment already there notes its identity as `FOREIGN`, and never
//! removes it. If the name comes to mean another segment, because its users removed it, the record
//! is obsolete and is dropped; ranks that have it open carry on.
#![forbid(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::*;
use std::thread;
use std::time::Duration;

use super::access::Mode;
use super::control::{Control, Purpose, Standing, Terms};
use super::huge::HugePages;
use super::named::Named;
use super::{if_found, space};
use crate::error::{Context, ensure};
use crate::sys::fork::Withheld;
use crate::sys::shared_types::Facts;
use crate::sys::{presence, shared};
use crate::units::Bytes;
use crate::{ErrorKind, Result};

const GATE: u32 = 0;

const PENDING: u32 = 1;
const OURS: u32 = 2;
const FOREIGN: u32 = 3;

/// A record whose gate this process holds.
pub struct Record {
    file: Withheld<File>,
    address: String,
    owner: u32,
}

/// What has become of a record's segment.
pub enum Verdict {
    /// A rank is present, or is still to come for what an earlier one wrote.
    Live(Named),
    /// Its group broke up, but some process still holds it.
    Lingering,
    /// Ours, and nobody will use it again.
    Stale(Named),
    /// The record says nothing that still matters.
    Obsolete,
}

impl Record {
    /// Opens or makes the record at `address`, and takes its gate. `None` means: try again.
    pub fn enter(address: &str, mode: Mode) -> Result<Option<Self>> {
        let path = shared::path(address.as_bytes());
        let open = || {
            if_found(shared::open(&path))?.map_or_else(|| shared::create(&path, mode.bits()), Ok)
        };
        let enter = || match Withheld::open(open) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            file => {
                let (file, facts) =
                    file.and_then(|file| file.metadata().map(|facts| (file, facts)))?;
                mode.trust(shared::owner(&facts), shared::mode(&facts))?;
                Self::gate(file, address, 0)
            }
        };
        enter().context(|| format!("cannot use {path:?}"))
    }

    /// Takes the gate of the record at `address`, if there is one and its gate is free.
    pub fn try_enter(address: &str) -> Result<Option<Self>> {
        let file = if_found(Withheld::open(|| shared::open(&shared::path(address.as_bytes()))))?;
        file.map_or(Ok(None), |file| Self::gate(file, address, 0))
    }

    /// Takes the gate of a group's own record, unless that has been removed. It waits for about a
    /// second at most, since whoever has the gate may be stopped.
    pub fn reenter(control: &Control, address: &str) -> Result<Option<Self>> {
        Self::gate(Withheld::open(|| shared::reopen(control.file()))?, address, 300)
    }

    /// Tries for the gate once, and again after each of so many ever longer pauses.
    fn gate(file: Withheld<File>, address: &str, pauses: u64) -> Result<Option<Self>> {
        let mut pauses = 0..pauses;
        while !presence::try_lock(&file, GATE).context(|| "cannot lock it")? {
            match pauses.next() {
                None => return Ok(None),
                Some(..100) => thread::yield_now(),
                Some(pause) => thread::sleep(Duration::from_micros((pause - 99) * 50)),
            }
        }
        let mut record = Self { file, address: address.to_owned(), owner: 0 };
        let facts = record.file.metadata()?;
        ensure!(facts.is_file(), InUse, "it is not a regular file");
        record.owner = shared::owner(&facts);
        Ok((!shared::is_removed(&record.file, &record.path())?).then_some(record))
    }

    pub fn owner(&self) -> u32 {
        self.owner
    }

    fn path(&self) -> PathBuf {
        shared::path(self.address.as_bytes())
    }

    /// Not a copy of the descriptor, which would keep the gate shut if unlocking failed.
    fn reopen(&self) -> Result<File> {
        shared::reopen(&self.file).context(|| "cannot open its control file, through /proc")
    }

    /// The control data, unless the record is empty.
    pub fn read(&self) -> Result<Option<Control>> {
        let read = || {
            if self.file.metadata()?.len() == 0 {
                return Ok(None);
            }
            let control = Control::open(self.reopen()?)?;
            if let Some(control) = &control {
                let is_sound =
                    control.is_intact() && control.terms().place.address()? == self.address;
                ensure!(is_sound, Corrupt, "its control data holds junk");
            }
            Ok(control)
        };
        read().map_err(|error: crate::Error| match error.kind() {
            ErrorKind::Corrupt => {
                error.with_advice(format!("if nothing uses it, remove {:?}", self.path()))
            }
            _ => error,
        })
    }

    /// Starts an empty record, and makes its segment or, for a mixed group, adopts one.
    pub fn found(&self, terms: &Terms, mode: Mode, huge: HugePages) -> Result<(Control, Named)> {
        let start = || {
            self.file.set_len(0)?;
            space::reserve(&self.file, Control::len(terms.ranks))?;
            Control::create(self.reopen()?, terms)
        };
        let control = start().inspect_err(|_| drop(self.remove()))?;
        // With no seat taken, the verdict clears away whatever was made.
        let segment =
            Self::claim(&control, mode, huge).inspect_err(|_| drop(self.tidy(&control)))?;
        Ok((control, segment))
    }

    fn claim(control: &Control, mode: Mode, huge: HugePages) -> Result<Named> {
        let (header, terms) = (control.header(), control.terms());
        let (segment, claim) = loop {
            if let Some(segment) = Named::find(&terms.place)? {
                header.claim.store(FOREIGN, Release);
                break (segment, FOREIGN);
            }
            header.claim.store(PENDING, Release);
            if let Some(segment) = Named::create(&terms.place, terms.size, mode, huge)? {
                break (segment, OURS);
            }
        };
        let facts = segment.facts()?;
        ensure!(
            claim == OURS || terms.purpose.is_mixed(),
            InUse,
            "another program's segment has that name; choose another"
        );
        mode.trust(facts.owner, facts.mode)?;
        // An original rank makes a POSIX segment empty, then sizes it.
        if facts.size != 0 {
            check_size(&facts, terms.size)?;
        }
        header
            .identity
            .iter()
            .zip(facts.identity)
            .for_each(|(cell, part)| cell.store(part, Relaxed));
        header.claim.store(claim, Release);
        segment.reserve(terms.size)?;
        Ok(segment)
    }

    pub fn judge(&self, control: &Control) -> Result<Verdict> {
        let (header, terms) = (control.header(), control.terms());
        let Some(segment) = Named::find(&terms.place)? else { return Ok(Verdict::Obsolete) };
        let facts = match segment.facts() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Verdict::Obsolete),
            facts => facts?,
        };
        let is_same = facts.identity == header.identity.each_ref().map(|part| part.load(Relaxed));
        let is_ours = match header.claim.load(Acquire) {
            PENDING if facts.is_blank && [0, terms.size].contains(&facts.size) => true,
            claim @ (OURS | FOREIGN) if is_same => claim == OURS,
            _ => return Ok(Verdict::Obsolete),
        };
        // Anyone can write a record, so it speaks only for its own user's segment.
        let is_ours = is_ours && facts.owner == self.owner;

        let (mut awaited, mut dead) = (0, 0);
        for standing in control.standings() {
            match standing {
                Standing::Present => return Ok(Verdict::Live(segment)),
                Standing::Awaited => awaited += 1,
                Standing::Dead => dead += 1,
                Standing::Left => {}
            }
        }
        let has_failed = dead > 0 || awaited == terms.ranks || header.has_failed.load(Relaxed) != 0;
        Ok(match (has_failed, terms.purpose) {
            _ if !is_ours => Verdict::Obsolete,
            (true, _) if segment.is_held() => Verdict::Lingering,
            (false, Purpose::Mpich2Plain) if awaited > 0 => Verdict::Live(segment),
            // The name is its callers' to remove.
            (false, Purpose::Mpich2Plain | Purpose::Mpich2Table) => Verdict::Obsolete,
            _ => Verdict::Stale(segment),
        })
    }

    /// Removes a stale segment, and a record that is no longer needed. Gives the verdict.
    pub fn tidy(&self, control: &Control) -> Result<Verdict> {
        let verdict = self.judge(control)?;
        match &verdict {
            Verdict::Live(_) | Verdict::Lingering => {}
            Verdict::Stale(segment) => segment.remove().and_then(|()| self.remove())?,
            Verdict::Obsolete => self.remove()?,
        }
        Ok(verdict)
    }

    pub fn remove(&self) -> Result<()> {
        shared::remove(&self.path()).context(|| format!("cannot remove {:?}", self.path()))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being spawned may share this open file.
        let _ = presence::unlock(&self.file, GATE);
    }
}

/// Refuses a segment of another size. Making it fit would take memory from under its users.
pub fn check_size(facts: &Facts, size: u64) -> Result<()> {
    ensure!(
        facts.size == size.next_multiple_of(facts.unit),
        Mismatch,
        "it has {}, but this rank asks for {}",
        Bytes(facts.size),
        Bytes(size)
    );
    Ok(())
}
