//! The control data of a named segment, as a file beside it that says whose the segment is, and so
//! when it is stale.
//!
//! Whoever joins, leaves or reclaims holds a lock on byte 0 of the file. The file is removed only
//! under that lock, so whoever gets the lock of a removed one starts again.
//!
//! The first rank goes through these steps. A death leaves what the last column says, and since no
//! slot is then taken, the next process to get the lock clears it away.
//!
//! | Step | [`Claim`] | Left by a death |
//! |---|---|---|
//! | Makes the file and writes the spec | `None` | A control file that claims nothing |
//! | Sees that the name is free | `Pending` | Perhaps also a blank segment, which is ours |
//! | Makes the segment, and notes its identity | `Ours` | Both |
//!
//! A segment that was there already is claimed as `Foreign`, and is never removed. If the name comes
//! to mean another segment, because its users removed it, the file is obsolete and is removed too;
//! ranks that have it open carry on.
#![forbid(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::control::{self, Claim, Control, RankState};
use super::spec::{self, GroupSpec};
use crate::error::{Context, ensure};
use crate::segment::access::{Permissions, certain_owner};
use crate::segment::name::SegmentName;
use crate::segment::named::NamedSegment;
use crate::segment::reserve;
use crate::sys::deadline::Deadline;
use crate::sys::descriptor::CloseOnFork;
use crate::sys::portable::{self, if_found};
use crate::sys::{lock, shared_file, sysv};
use crate::{Error, ErrorKind, Result};

const LOCK_BYTE: u32 = 0;

/// A control file that this process has locked.
pub struct ControlFile {
    file: CloseOnFork<File>,
    address: String,
    owner: u32,
    mode: u32,
}

/// What has become of a control file's segment.
pub enum SegmentState {
    /// A rank is present, or is still to come for what an earlier one wrote.
    Live(NamedSegment),
    /// Its group broke up, but some process still holds it.
    Lingering,
    /// Ours, and nobody will use it again.
    Stale(NamedSegment),
    /// The file says nothing that still matters.
    Obsolete,
}

pub fn path(address: &str) -> PathBuf {
    shared_file::path(address.as_bytes())
}

/// Fails if this process can have no locks, and so could never remove a file that it made.
fn check_locks() -> io::Result<()> {
    match File::open(path("")).and_then(|folder| lock::unlock(&folder, LOCK_BYTE)) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    }
}

/// Opens a file, or makes it. `None` means that another process is just making it.
fn open_or_create(path: &Path, permissions: Permissions) -> io::Result<Option<CloseOnFork<File>>> {
    let open = || shared_file::open(path);
    let create = || shared_file::create(path, permissions.bits());
    match CloseOnFork::open(|| if_found(open())?.map_or_else(create, Ok)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
        // A new file is empty, and has only the permissions that its maker's umask allowed.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            match portable::metadata(path) {
                Ok(facts) if facts.len() == 0 => Ok(None),
                Ok(_) => if_found(CloseOnFork::open(open)),
                Err(_) => Err(error),
            }
        }
        file => file.map(Some),
    }
}

/// Locking.
impl ControlFile {
    /// Opens or makes the file at `address`, and locks it. `None` means: try again.
    pub fn lock_or_create(address: &str, permissions: Permissions) -> Result<Option<Self>> {
        let path = path(address);
        let lock = || {
            check_locks().context(|| "cannot lock it")?;
            let Some(file) = open_or_create(&path, permissions)? else { return Ok(None) };
            let facts = file.metadata()?;
            permissions.check_owner(shared_file::owner(&facts), shared_file::mode(&facts))?;
            Self::lock(file, address, Duration::ZERO)
        };
        lock().context(|| format!("cannot use {path:?}"))
    }

    /// Locks the file at `address`, if there is one and nobody else has locked it.
    pub fn try_lock(address: &str) -> Result<Option<Self>> {
        let file = if_found(CloseOnFork::open(|| shared_file::open(&path(address))))?;
        file.map_or(Ok(None), |file| Self::lock(file, address, Duration::ZERO))
    }

    /// Locks a group's own file, unless it has been removed. This waits for a second at most, since
    /// whoever has the lock may be stopped.
    pub fn relock(file: &File, address: &str) -> Result<Option<Self>> {
        Self::lock(
            CloseOnFork::open(|| shared_file::reopen(file))?,
            address,
            Duration::from_secs(1),
        )
    }

    fn lock(file: CloseOnFork<File>, address: &str, limit: Duration) -> Result<Option<Self>> {
        let try_lock = || lock::try_lock(&file, LOCK_BYTE);
        let locked = Deadline::after(limit).retry(try_lock, |it| matches!(it, Ok(false)));
        if !locked.context(|| "cannot lock it")? {
            return Ok(None);
        }
        // Made at once, so that every way out unlocks.
        let mut this = Self { file, address: address.to_owned(), owner: 0, mode: 0 };
        let facts = this.file.metadata()?;
        ensure!(facts.is_file(), InUse, "it is not a regular file");
        (this.owner, this.mode) = (shared_file::owner(&facts), shared_file::mode(&facts));
        Ok((!shared_file::is_removed(&this.file, &path(address))?).then_some(this))
    }
}

impl Drop for ControlFile {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being spawned may share this open file.
        let _ = lock::unlock(&self.file, LOCK_BYTE);
    }
}

/// Reading and writing.
impl ControlFile {
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn owner(&self) -> u32 {
        self.owner
    }

    /// The control data, unless the file has none yet.
    pub fn read(&self) -> Result<Option<Control>> {
        let read = || match self.read_any()? {
            Some(control) if spec::address(&control.spec().name)? != self.address => {
                Err(control::corrupt())
            }
            control => Ok(control),
        };
        read().map_err(|error: Error| match error.kind() {
            ErrorKind::Corrupt => {
                error.with_advice(format!("if nothing uses it, remove {:?}", path(&self.address)))
            }
            _ => error,
        })
    }

    /// The control data of a System V group whose IPC namespace has ended, and its segment with it.
    ///
    /// The system has no list of namespaces, so this goes by the processes that could be in it: those
    /// of this pid space if the group ran there, and otherwise the whole machine's.
    pub fn read_of_ended_namespace(&self) -> Option<Control> {
        let control = self.read_any().ok()??;
        let name = &control.spec().name;
        let is_its_own = |space| spec::address_in(space, name) == self.address;
        let has_ended = matches!(name, SegmentName::SystemV(_))
            && control.ranks().all(|rank| control.state(rank) != RankState::Present)
            && !sysv::key_spaces_in_use(!control.ran_here()).ok()?.into_iter().any(is_its_own);
        has_ended.then_some(control)
    }

    fn read_any(&self) -> Result<Option<Control>> {
        if self.file.metadata()?.len() == 0 {
            return Ok(None);
        }
        match Control::open(self.reopen()?)? {
            Some(control) if !control.is_intact() => Err(control::corrupt()),
            control => Ok(control),
        }
    }

    /// Writes new control data. If that fails, the file is removed.
    pub fn create(&self, spec: &GroupSpec) -> Result<Control> {
        let create = || {
            self.file.set_len(0)?;
            reserve::file(&self.file, Control::len(spec.ranks))?;
            Control::create(self.reopen()?, spec)
        };
        create().inspect_err(|_| drop(self.remove()))
    }

    /// Not a copy of the descriptor, which would keep the file locked if unlocking failed.
    fn reopen(&self) -> Result<File> {
        shared_file::reopen(&self.file).context(|| "cannot open its control file, through /proc")
    }
}

/// Reclaiming.
impl ControlFile {
    pub fn segment_state(&self, control: &Control) -> Result<SegmentState> {
        let spec = control.spec();
        let Some((segment, is_ours)) = self.claimed_segment(control)? else {
            return Ok(SegmentState::Obsolete);
        };
        let (mut awaited, mut dead) = (0, 0);
        for rank in control.ranks() {
            match control.state(rank) {
                RankState::Present => return Ok(SegmentState::Live(segment)),
                RankState::Awaited => awaited += 1,
                RankState::Dead => dead += 1,
                RankState::Left => {}
            }
        }
        let has_failed = dead > 0 || awaited == spec.ranks || control.has_failed();
        Ok(match has_failed {
            _ if !is_ours => SegmentState::Obsolete,
            true if segment.is_held() => SegmentState::Lingering,
            false if awaited > 0 && !spec.purpose.ranks_wait() => SegmentState::Live(segment),
            false if spec.purpose.caller_removes_name() => SegmentState::Obsolete,
            _ => SegmentState::Stale(segment),
        })
    }

    /// The segment that the claim is about, if that still has its name, and whether it is ours.
    fn claimed_segment(&self, control: &Control) -> Result<Option<(NamedSegment, bool)>> {
        let spec = control.spec();
        let Some(segment) = NamedSegment::find(&spec.name)? else { return Ok(None) };
        let facts = match segment.facts() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            facts => facts?,
        };
        let is_claimed_as_ours = match control.claim() {
            (Claim::Pending, _) if facts.is_blank && [0, spec.size].contains(&facts.size) => true,
            (Claim::Ours, identity) if identity == facts.identity => true,
            (Claim::Foreign, identity) if identity == facts.identity => false,
            _ => return Ok(None),
        };
        // Anyone can write a control file, so it speaks only for its own user's segment.
        let is_same_user = certain_owner(self.owner, self.mode) == Some(facts.owner);
        Ok(Some((segment, is_claimed_as_ours && is_same_user)))
    }

    /// Removes a stale segment, and the file if it is no longer needed. Gives what it found.
    pub fn reclaim(&self, control: &Control) -> Result<SegmentState> {
        let state = self.segment_state(control)?;
        match &state {
            SegmentState::Live(_) | SegmentState::Lingering => {}
            SegmentState::Stale(segment) => segment.remove().and_then(|()| self.remove())?,
            SegmentState::Obsolete => self.remove()?,
        }
        Ok(state)
    }

    /// Removes a file that has no control data, unless it may be another program's.
    pub fn remove_blank(&self) -> Result<()> {
        if shared_file::may_be_in_use(&self.file) { Ok(()) } else { self.remove() }
    }

    pub fn remove(&self) -> Result<()> {
        let path = path(&self.address);
        shared_file::remove(&path).context(|| format!("cannot remove {path:?}"))
    }
}
