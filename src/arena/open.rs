//! Making an arena, or finding one by its key.

use std::path::Path;
use std::time::Duration;

use super::format::Description;
use super::{Arena, Options, format, label, sweep};
use crate::error::{Context, ensure, error};
use crate::log::{self, log};
use crate::segment::access::Permissions;
use crate::segment::name::random_key;
use crate::sys::deadline::Deadline;
use crate::sys::fork::Generation;
use crate::sys::sysv::{self, Segment};
use crate::units::Bytes;
use crate::{ErrorKind, HugePages, Result, range, settings};

/// The number that MindSpore gives to `ftok`.
const PROJECT: u8 = 65;
/// How long another process gets to finish making an arena.
const CREATION_TIME: Duration = Duration::from_secs(2);

/// What to do when a key is taken by a segment that is not stale.
#[derive(Clone, Copy, PartialEq)]
enum IfTaken {
    Attach,
    ChooseAnother,
    Fail,
}

impl Arena {
    /// Makes an arena for `size` bytes of records. Key 0 asks for any free key.
    ///
    /// If the key is in use, this attaches instead, and the handle is not the creator's.
    pub fn create(key: i32, size: u64, options: &Options) -> Result<Self> {
        let is_hint = key == 0 || options.key_is_hint;
        let if_taken = match (is_hint, options.exclusive) {
            (true, _) => IfTaken::ChooseAnother,
            (false, true) => IfTaken::Fail,
            (false, false) => IfTaken::Attach,
        };
        let key = if key == 0 { random_key()? } else { key };
        Self::make(key, size, options, if_taken).context(|| format!("cannot create {}", label(key)))
    }

    /// Makes an arena whose key is `ftok(path, 65)`, or, if that is in use, any free key.
    pub fn create_for_file(path: impl AsRef<Path>, size: u64, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let create =
            || Self::make(sysv::key_of(path, PROJECT)?, size, options, IfTaken::ChooseAnother);
        create().context(|| format!("cannot create an arena for {path:?}"))
    }

    /// Attaches to the first `size` bytes of an arena, or for size 0 to all of it.
    pub fn attach(key: i32, size: u64, options: &Options) -> Result<Self> {
        let attach = || {
            ensure!(key != 0, InvalidArgument, "no segment has the key 0");
            log::check_setting()?;
            log!("{}: attaching", label(key));
            Self::open(Segment::find(key)?, key, size, options)
        };
        attach().context(|| format!("cannot attach to {}", label(key)))
    }

    fn make(mut key: i32, size: u64, options: &Options, if_taken: IfTaken) -> Result<Self> {
        ensure!(size > 0, InvalidArgument, "the size is 0");
        ensure!(!options.read_only, InvalidArgument, "its creator cannot be read-only");
        ensure!(
            sysv::CAN_OUTLIVE_CREATOR || !options.persistent,
            Unsupported,
            "on this system an arena cannot outlive its creator"
        );
        range::addressable(size)?;
        let description = Description { capacity: size, is_persistent: options.persistent };
        let permissions = options.permissions()?;
        let huge_pages = HugePages::or_default(options.huge_pages)?;
        log::check_setting()?;
        log!("{}: creating {}", label(key), Bytes(size));
        sweep::reclaim_own();
        loop {
            if let Some((segment, region)) =
                format::create(key, description, permissions, huge_pages)?
            {
                huge_pages.apply(&region, &label(key)).inspect_err(|_| drop(segment.remove()))?;
                let (description, creator) = (Some(description), Some(Generation::current()));
                return Ok(Self { region, segment, key, size, description, creator });
            }
            let attached = match (holder_of(key), if_taken) {
                (Ok(None), _) => continue,
                (_, IfTaken::ChooseAnother) => {
                    let taken = std::mem::replace(&mut key, random_key()?);
                    log!("{}: in use; creating {} instead", label(taken), label(key));
                    continue;
                }
                (Ok(Some(segment)), IfTaken::Attach) => {
                    Self::join(segment, key, size, options, permissions)
                }
                (Ok(Some(_)), IfTaken::Fail) => Err(error!(
                    InUse,
                    "some process is still attached to its segment, or that is persistent or not \
                     mapmoor's; end its users, delete it, or choose another key"
                )),
                (Err(error), _) => Err(error),
            };
            // Not found means that the segment went away meanwhile, which frees the key.
            if !attached.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                return attached.context(|| "the key is in use");
            }
        }
    }

    /// Attaches to a segment in place of making one.
    fn join(
        segment: Segment,
        key: i32,
        size: u64,
        options: &Options,
        permissions: Permissions,
    ) -> Result<Self> {
        let status = segment.status()?;
        permissions.check_owner(status.owner, status.mode)?;
        log!("{}: in use; attaching instead", label(key));
        let arena = Self::open(segment, key, size, options)?;
        ensure!(arena.is_persistent() || !options.persistent, Mismatch, "it is not persistent");
        Ok(arena)
    }

    fn open(segment: Segment, key: i32, size: u64, options: &Options) -> Result<Self> {
        let region = segment.attach(!options.read_only)?;
        // One that stays unfinished may only look like ours, and has its trailer checked as usual.
        Deadline::after(CREATION_TIME).retry(
            || segment.status(),
            |status| status.as_ref().is_ok_and(format::is_unfinished),
        )?;
        let description = format::describe(segment, &region)?;
        let room = description.map_or(region.len() as u64, |it| it.capacity);
        ensure!(
            size <= room,
            Mismatch,
            "it has {}, but {} are asked for",
            Bytes(room),
            Bytes(size)
        );
        let size = if size == 0 { room } else { size };
        Ok(Self { region, segment, key, size, description, creator: None })
    }
}

impl Options {
    fn permissions(&self) -> Result<Permissions> {
        let setting = || settings::get("MAPMOOR_ARENA_MODE", Permissions::parse);
        let asked = self.mode.map_or_else(setting, |bits| Permissions::new(bits).map(Some))?;
        Ok(asked.unwrap_or(Permissions::PRIVATE))
    }
}

/// The segment that has a key, unless it was stale and has now been removed.
fn holder_of(key: i32) -> Result<Option<Segment>> {
    let segment = Segment::find(key)?;
    Ok((!sweep::free_key(segment)?).then_some(segment))
}
