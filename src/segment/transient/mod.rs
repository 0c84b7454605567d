//! A segment that any process of its user can attach to later, and that goes with its last holder.
//!
//! It is a System V segment that its creator removes at once. The system then frees it when nobody
//! is attached, and until then lets processes attach by its id. A *token* is that id and a random
//! number. A *name* is text in the trailer (`format.rs`), as `names.rs` describes. Taking the pages
//! comes after the name is won, since it can be slow.
//!
//! | The creator's step | Left by a death after it |
//! |---|---|
//! | Makes the segment, and attaches | An entry in the table, with no pages, for `sweep.rs` |
//! | Removes it | Nothing |
//! | Writes the trailer, then takes the pages | Nothing, or a whole segment if another has attached |
//!
//! The thread blocks signals until the removal, so it takes SIGKILL, or another thread that ends
//! the process in those microseconds, to leave an entry.
#![deny(unsafe_code)]

mod format;
mod names;
pub mod sweep;

use std::ffi::CString;
use std::time::Duration;
use std::{fmt, mem};

pub use format::Kind;
use format::{Description, Trailer};

use super::{name, reserve, table};
use crate::error::{Context, ensure, error};
use crate::liveness::Holder;
use crate::log::{self, log};
use crate::sys::fork::Generation;
use crate::sys::portable::if_found;
use crate::sys::region::{Atomics, Region};
use crate::sys::sysv::Segment;
use crate::sys::thread::SignalsBlocked;
use crate::sys::{memory, process, transient, user};
use crate::units::Bytes;
use crate::{HugePages, Result, range};

const TOKEN_PREFIX: &str = "mapmoor:";

/// What a creator asks for.
pub struct Request<'a> {
    pub kind: Kind,
    pub name: Option<&'a [u8]>,
    /// The size or capacity as the user gave it, and the bytes of contents that this needs.
    pub size: u64,
    pub len: u64,
    pub is_exclusive: bool,
    pub is_lazy: bool,
    pub huge_pages: Option<HugePages>,
}

/// This process's attachment, which is always writable.
pub struct Transient {
    segment: Segment,
    region: Region,
    description: Description,
    token: CString,
    creator_pid: u32,
    is_creator: bool,
    generation: Generation,
}

/// Making and finding.
impl Transient {
    /// Makes a segment, which `prepare` fills before any other process can find it. If the name is
    /// taken, this attaches instead.
    pub fn create(request: &Request<'_>, prepare: impl Fn(&Region)) -> Result<Self> {
        transient::check_support()?;
        log::check_setting()?;
        ensure!(request.size > 0, InvalidArgument, "the size is 0");
        range::addressable(request.len)?;
        let huge_pages = HugePages::or_default(request.huge_pages)?;
        sweep::reclaim_own();
        let make = || Self::make(request, huge_pages, &prepare);
        let this = match request.name {
            None => make()?,
            Some(name) => names::find_or_make(name, make)?,
        };
        if !this.is_creator {
            return this.join(request);
        }
        log!("{this}: created with {}", Bytes(request.size));
        huge_pages.apply(&this.region, &this)?;
        if !request.is_lazy {
            memory::prefault(&this.region, 0..this.region.len());
        }
        Ok(this)
    }

    /// Attaches by a token, or by a name, which it waits for until the timeout.
    pub fn attach(kind: Kind, text: &[u8], timeout: Duration) -> Result<Self> {
        transient::check_support()?;
        log::check_setting()?;
        let found = match text.strip_prefix(TOKEN_PREFIX.as_bytes()) {
            Some(token) => Self::by_token(token)?,
            None => names::wait_for(text, timeout)?,
        };
        let why =
            "no process of this user and IPC namespace holds it; it goes with its last holder";
        let this = found.ok_or_else(|| error!(NotFound, "{why}"))?.check_kind(kind)?;
        log!("{this}: attached");
        Ok(this)
    }

    fn make(request: &Request<'_>, huge: HugePages, prepare: impl Fn(&Region)) -> Result<Self> {
        let description = Description {
            kind: request.kind,
            nonce: u64::from_ne_bytes(name::random()?),
            size: request.size,
            unit: huge.unit() as u32,
            name: request.name.unwrap_or_default().to_vec(),
        };
        let size = format::segment_size(request.len, &description.name, huge.unit());
        let (segment, region) = loop {
            let _signals = SignalsBlocked::new();
            let segment = reserve::system_v(0, size, format::MODE, huge)?;
            let segment =
                segment.ok_or_else(|| error!(InUse, "the system refused a private key"))?;
            let attached = segment.attach(true);
            // No sweep would take it while this process lives, so a failure gets a second try.
            table::remove(segment).or_else(|_| table::remove(segment))?;
            // A sweep in another PID namespace cannot tell that this process lives.
            if let Some(region) = if_found(attached).context(|| "cannot attach it")? {
                break (segment, region);
            }
        };
        huge.take_page(&region, 0)?;
        huge.take_page(&region, format::trailer_offset(&region))?;
        prepare(&region);
        Trailer::of(&region).write(&description);
        Ok(Self { is_creator: true, ..Self::new(segment, region, description, std::process::id()) })
    }

    fn new(segment: Segment, region: Region, description: Description, creator_pid: u32) -> Self {
        let token = format!("{TOKEN_PREFIX}{:x}-{:016x}", segment.0, description.nonce);
        let (token, generation) = (CString::new(token).unwrap_or_default(), Generation::current());
        Self { segment, region, description, token, creator_pid, is_creator: false, generation }
    }

    /// Attaches to a segment, if it is one of ours and is finished.
    fn open(segment: Segment) -> Result<Option<Self>> {
        let status = if_found(segment.status())?.filter(format::looks_ours);
        let Some(status) = status.filter(|status| status.attachments > 0) else { return Ok(None) };
        let region = if_found(segment.attach(true))?.filter(|it| it.len() as u64 == status.size);
        let Some(region) = region else { return Ok(None) };
        let description = Trailer::of(&region).read(format::trailer_offset(&region))?;
        Ok(description.map(|it| Self::new(segment, region, it, status.creator_pid)))
    }

    fn by_token(token: &[u8]) -> Result<Option<Self>> {
        let parse = || {
            let (id, nonce) = std::str::from_utf8(token).ok()?.split_once('-')?;
            Some((i32::from_str_radix(id, 16).ok()?, u64::from_str_radix(nonce, 16).ok()?))
        };
        let (id, nonce) = parse().ok_or_else(|| error!(InvalidArgument, "that is not a token"))?;
        Ok(Self::open_own(transient::by_id(id)?)?.filter(|found| found.description.nonce == nonce))
    }

    /// Refuses another user's segment, which the system would let root into.
    fn open_own(segment: Segment) -> Result<Option<Self>> {
        let status = if_found(segment.status())?.filter(format::looks_ours);
        let Some(status) = status else { return Ok(None) };
        ensure!(status.owner == user::id(), Denied, "it belongs to user {}", status.owner);
        Self::open(segment)
    }

    /// Takes a segment in place of making one.
    fn join(self, request: &Request<'_>) -> Result<Self> {
        ensure!(
            !request.is_exclusive,
            InUse,
            "the name is taken, by one that process {} made and some process still holds",
            self.creator_pid
        );
        let this = self.check_kind(request.kind)?;
        ensure!(
            this.size() == request.size,
            Mismatch,
            "it exists with {} bytes, but {} are asked for",
            this.size(),
            request.size
        );
        log!("{this}: in use; attached instead");
        Ok(this)
    }

    fn check_kind(self, kind: Kind) -> Result<Self> {
        ensure!(self.description.kind == kind, Mismatch, "it is a {}", self.description.kind);
        Ok(self)
    }
}

/// Using.
impl Transient {
    pub fn region(&self) -> &Region {
        &self.region
    }

    fn trailer(&self) -> &Trailer {
        Trailer::of(&self.region)
    }

    /// The bytes before the trailer.
    pub fn room(&self) -> usize {
        format::trailer_offset(&self.region)
    }

    /// The words that the segment's kind keeps beside the trailer. They start as zeros.
    #[inline]
    pub fn control<T: Atomics>(&self) -> &T {
        self.region.get(format::control_offset(&self.region))
    }

    /// What its creator asked for. It is no more than [`Self::room`].
    pub fn size(&self) -> u64 {
        self.description.size
    }

    pub fn token(&self) -> &CString {
        &self.token
    }

    /// The name that it had when this process came, or else the token.
    fn name_or_token(&self) -> &[u8] {
        let name = &self.description.name;
        if name.is_empty() { self.token.as_bytes() } else { name }
    }

    pub fn creator_pid(&self) -> u32 {
        self.creator_pid
    }

    pub fn is_creator(&self) -> bool {
        self.is_creator
    }

    /// Maps the contents once more.
    pub fn view(&mut self, address: Option<usize>, writable: bool) -> Result<Region> {
        let Some(address) = address else { return Ok(self.segment.attach(writable)?) };
        let unit = process::page_size().max(self.description.unit as usize);
        ensure!(address % unit == 0, InvalidArgument, "{address:#x} is no multiple of {unit}");
        let len = (self.size() as usize).next_multiple_of(unit);
        let mapped = self.region.len().next_multiple_of(process::page_size());
        ensure!(len <= mapped, Corrupt, "its trailer holds junk");
        // The user may have found the address free, only for this process's own attachment to take
        // it.
        let mut in_the_way = Vec::new();
        while self.region.start().addr().get() < address.saturating_add(len)
            && address < self.region.start().addr().get() + mapped
        {
            in_the_way.push(mem::replace(&mut self.region, self.segment.attach(true)?));
        }
        drop(in_the_way);
        transient::attach_at(self.segment, address, len, writable)
            .context(|| format!("cannot map {} at {address:#x}", Bytes(len as u64)))
    }

    pub fn has_name(&self) -> bool {
        self.trailer().has_name()
    }

    pub fn unlink(&self) -> Result<()> {
        ensure!(self.trailer().unlink(), NotFound, "cannot unlink {self}: it has no name");
        Ok(())
    }

    pub fn new_holder(&self) -> Result<Holder> {
        Holder::new(self.segment, || self.trailer().count_holder())
    }

    /// False in a forked child.
    #[inline]
    pub fn is_own(&self) -> bool {
        self.generation.is_current()
    }

    /// Refuses a forked child, which would act under its parent's number.
    #[inline]
    pub fn check_own(&self) -> Result<()> {
        ensure!(self.is_own(), Denied, "the handle is the parent process's; attach by its token");
        Ok(())
    }
}

/// How messages speak of a segment that may not exist.
pub fn label(kind: Kind, name: Option<&[u8]>) -> String {
    match name {
        Some(name) => format!("{kind} {:?}", String::from_utf8_lossy(name)),
        None => format!("a {kind}"),
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Queue { "queue" } else { "segment" })
    }
}

impl fmt::Display for Transient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&label(self.description.kind, Some(self.name_or_token())))
    }
}
