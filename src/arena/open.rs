//! Making an arena, or finding one by its key.

use std::path::Path;
use std::thread;
use std::time::Duration;

use super::{Arena, Options, label};
use crate::error::{Context, ensure, error};
use crate::segment::access::Mode;
use crate::segment::{keyed, place, sweep};
use crate::sys::fork::Origin;
use crate::sys::sysv::{self, Segment};
use crate::units::Bytes;
use crate::{ErrorKind, HugePages, Result, range, settings, sys};

/// The number that MindSpore gives to `ftok`.
const PROJECT: u8 = 65;
/// How many milliseconds another process gets to finish making an arena.
const BIRTH_TIME: u32 = 2000;
/// How many milliseconds an arena whose creator is dead must stay attached to count as in use. A
/// process that only checks whether it is stale is attached for far less.
const ORPHAN_TIME: u32 = 20;

/// What to do when a key is taken by a segment that is not stale.
#[derive(Clone, Copy, PartialEq)]
enum IfTaken {
    Attach,
    ChooseAnother,
}

impl Arena {
    /// Makes an arena for `size` bytes of records. Key 0 asks for any free key.
    ///
    /// If the key is in use, this attaches instead, and the handle is not the creator's.
    pub fn create(key: i32, size: u64, options: &Options) -> Result<Self> {
        let (key, is_hint) =
            if key == 0 { (fresh_key()?, true) } else { (key, options.key_is_hint) };
        let if_taken = if is_hint { IfTaken::ChooseAnother } else { IfTaken::Attach };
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
            settings::log(format_args!("{}: attaching", label(key)))?;
            Self::open(Segment::find(key)?, key, size, options)
        };
        attach().context(|| format!("cannot attach to {}", label(key)))
    }

    fn make(mut key: i32, size: u64, options: &Options, if_taken: IfTaken) -> Result<Self> {
        ensure!(size > 0, InvalidArgument, "the size is 0");
        ensure!(!options.read_only, InvalidArgument, "its creator cannot be read-only");
        range::addressable(size)?;
        let mode = match options.mode {
            Some(bits) => Mode::new(bits)?,
            None => settings::get("MAPMOOR_ARENA_MODE", Mode::parse)?.unwrap_or(Mode::PRIVATE),
        };
        let huge_pages = HugePages::or_default(options.huge_pages)?;
        settings::log(format_args!("{}: creating {}", label(key), Bytes(size)))?;
        sweep::keyed();
        loop {
            if let Some((segment, region)) = keyed::create(key, size, mode, huge_pages)? {
                let arena = Self {
                    region,
                    segment,
                    key,
                    size,
                    capacity: Some(size),
                    creator: Some(Origin::here()),
                };
                return huge_pages.apply(&arena.region, &label(key)).map(|()| arena);
            }
            let holder = || -> Result<_> {
                let segment = Segment::find(key)?;
                Ok((!reclaim(segment)?).then_some(segment))
            };
            let attached = match (holder(), if_taken) {
                (Ok(None), _) => continue,
                (_, IfTaken::ChooseAnother) => {
                    let taken = std::mem::replace(&mut key, fresh_key()?);
                    settings::log(format_args!(
                        "{}: in use; creating {} instead",
                        label(taken),
                        label(key)
                    ))?;
                    continue;
                }
                (Ok(Some(segment)), IfTaken::Attach) => {
                    Self::adopt(segment, key, size, options, mode)
                }
                (Err(error), IfTaken::Attach) => Err(error),
            };
            // Not found means that the segment went away meanwhile, which frees the key.
            if !attached.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                return attached.context(|| "the key is in use");
            }
        }
    }

    fn adopt(segment: Segment, key: i32, size: u64, options: &Options, mode: Mode) -> Result<Self> {
        let status = segment.status()?;
        mode.trust(status.owner, status.mode)?;
        settings::log(format_args!("{}: in use; attaching instead", label(key)))?;
        Self::open(segment, key, size, options)
    }

    fn open(segment: Segment, key: i32, size: u64, options: &Options) -> Result<Self> {
        let region = segment.attach(!options.read_only)?;
        for waited in 0.. {
            // A stray segment that only looks unborn has its trailer checked like any other.
            if waited == BIRTH_TIME || !keyed::is_unborn(&segment.status()?) {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        let capacity = keyed::capacity(segment, &region)?;
        let room = capacity.unwrap_or(region.len() as u64);
        if size > room {
            return Err(error!(
                Mismatch,
                "it has {}, but {} are asked for",
                Bytes(room),
                Bytes(size)
            ));
        }
        let size = if size == 0 { room } else { size };
        Ok(Self { region, segment, key, size, capacity, creator: None })
    }
}

fn fresh_key() -> Result<i32> {
    Ok(place::key_from(u32::from_ne_bytes(place::random()?)))
}

/// Removes the segment that holds a wanted key, if it is stale.
fn reclaim(segment: Segment) -> Result<bool> {
    for _ in 0..ORPHAN_TIME {
        if keyed::reclaim(segment)? {
            return Ok(true);
        }
        let status = segment.status()?;
        if !keyed::has_signature(status.size) || !sys::peer::has_ended(status.creator_pid) {
            break;
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(false)
}
