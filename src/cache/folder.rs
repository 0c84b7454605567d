//! The cache's folder: where it is, whether it can be trusted, and finding entries in it.
//!
//! An entry is two files, `KEY.mapmoor-data` and `KEY.mapmoor-note`. It counts only if both are
//! this user's, and the data's file has the stamp that the note gives. Readers need no lock on the
//! folder. `writer.rs` has all that changes it.

use std::cmp::Reverse;
use std::fmt;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::key::Key;
use super::note::Note;
use super::reads::Reads;
use super::{Listed, stamp};
use crate::error::{Context, ensure, error};
use crate::sys::{self, portable, shared_file, user};
use crate::units::{Bytes, parse_size};
use crate::{Result, settings};

pub const DATA: &str = "mapmoor-data";
pub const NOTE: &str = "mapmoor-note";
const DEFAULT_LIMIT: u64 = 8 << 30;
const LONGEST_NOTE: u64 = 16 << 20;
const OTHER_FOLDER: &str = "set MAPMOOR_CACHE_DIR to a folder of your own";

pub struct Folder {
    path: PathBuf,
    /// The most that its entries may cost in all.
    pub limit: u64,
}

/// A sound entry.
pub struct Found {
    pub file: File,
    size: u64,
    pub note: Note,
    used: SystemTime,
}

/// What an entry with so much data counts for: its blocks on the disk, and one for its note.
pub fn cost(size: u64) -> u64 {
    size.next_multiple_of(4096) + 4096
}

impl Folder {
    pub fn locate(chosen: Option<&Path>) -> Result<PathBuf> {
        if let Some(path) =
            chosen.map(PathBuf::from).or_else(|| settings::path("MAPMOOR_CACHE_DIR"))
        {
            // Without a last slash, which would make the system follow a link.
            return Ok(std::path::absolute(path)?.components().collect());
        }
        let absolute = |name| settings::path(name).filter(|path| path.is_absolute());
        let home = || absolute("HOME").map(|home| home.join(sys::cache::IN_HOME));
        let caches = absolute("XDG_CACHE_HOME").or_else(home);
        let caches = caches.ok_or_else(|| error!(NotFound, "HOME is not set; {OTHER_FOLDER}"))?;
        // A home is not ours to make. Nor, as under sudo, to put one user's files in another's.
        let nearest = caches.ancestors().take(2).find_map(|path| portable::metadata(path).ok());
        ensure!(
            nearest.is_some_and(|facts| shared_file::owner(&facts) == user::id()),
            Denied,
            "{caches:?} is not in a home of this user's; {OTHER_FOLDER}"
        );
        Ok(caches.join("mapmoor"))
    }

    /// Gives `None` if there is no such folder.
    pub fn open(path: PathBuf) -> Result<Option<Self>> {
        let limit = match settings::get("MAPMOOR_CACHE_LIMIT", parse_limit)? {
            Some(0) => u64::MAX,
            limit => limit.unwrap_or(DEFAULT_LIMIT),
        };
        let facts = portable::if_found(portable::link_metadata(&path));
        let Some(facts) = facts.context(|| format!("cannot reach {path:?}"))? else {
            return Ok(None);
        };
        ensure!(!facts.is_symlink(), Denied, "{path:?} is a symbolic link; {OTHER_FOLDER}");
        ensure!(facts.is_dir(), InvalidArgument, "{path:?} is not a folder; {OTHER_FOLDER}");
        check_private(&path, &facts)?;
        Ok(Some(Self { path, limit }))
    }

    pub fn make(path: PathBuf) -> Result<Self> {
        if let Some(folder) = Self::open(path.clone())? {
            return Ok(folder);
        }
        let made = sys::cache::make_folder(&path).context(|| format!("cannot make {path:?}"));
        made.map_err(|error| error.with_advice(OTHER_FOLDER))?;
        Self::open(path)?.ok_or_else(|| error!(NotFound, "the folder was removed meanwhile"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, key: Key, kind: &str) -> PathBuf {
        self.path.join(format!("{key}.{kind}"))
    }

    pub fn unfinished_note(&self) -> PathBuf {
        self.path.join(format!("unfinished.{NOTE}"))
    }

    /// Whether a writer is at work, or was killed.
    pub fn has_unfinished_note(&self) -> bool {
        portable::link_metadata(&self.unfinished_note()).is_ok()
    }

    /// Fails unless there is room for an entry of this size, as things stand.
    pub fn check_room(&self, size: u64) -> Result<()> {
        let writable = sys::cache::check_writable(&self.path);
        let writable = writable.context(|| format!("cannot write in {self}"));
        writable.map_err(|error| error.with_advice(OTHER_FOLDER))?;
        let (needed, limit) = (Bytes(cost(size)), Bytes(self.limit));
        ensure!(
            needed.0 <= limit.0,
            NoSpace,
            "it needs {needed}, and MAPMOOR_CACHE_LIMIT is {limit}; raise that"
        );
        let room = shared_file::room(&sys::cache::open(&self.path)?)?;
        let free = Bytes(room.map_or(u64::MAX, |(free, _)| free));
        ensure!(
            needed.0 <= free.0,
            NoSpace,
            "it needs {needed}, and the disk of {self} has {free} free; make room, or {OTHER_FOLDER}"
        );
        Ok(())
    }

    /// `None` if it is missing or not ours. An error, such as a shortage of descriptors, says nothing
    /// about the file, which must not be removed for it.
    fn open_file(&self, key: Key, kind: &str) -> Result<Option<(File, Metadata)>> {
        let path = self.path_of(key, kind);
        let is_ours = |facts: &Metadata| facts.is_file() && check_private(&path, facts).is_ok();
        let file = match sys::cache::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            Err(_) if !portable::link_metadata(&path).is_ok_and(|it| is_ours(&it)) => {
                return Ok(None);
            }
            file => file?,
        };
        let facts = file.metadata()?;
        Ok(is_ours(&facts).then_some((file, facts)))
    }

    /// An entry's note, and when the entry was last used.
    fn read_note(&self, key: Key) -> Result<Option<(Note, SystemTime)>> {
        let Some((file, facts)) = self.open_file(key, NOTE)? else { return Ok(None) };
        let text = io::read_to_string(file.take(LONGEST_NOTE));
        Ok(text.ok().and_then(|text| Note::parse(&text)).zip(facts.modified().ok()))
    }

    /// Opens an entry's data, if it is sound. The file has a shared lock, which keeps out a runtime
    /// that asks for an exclusive one before it writes.
    pub fn find(&self, key: Key) -> Result<Option<Found>> {
        let Some((note, used)) = self.read_note(key)? else { return Ok(None) };
        let Some((file, facts)) = self.open_file(key, DATA)? else { return Ok(None) };
        let is_sound =
            stamp::of(&file, &facts)? == note.stamp && sys::cache::try_lock(&file, false)?;
        Ok(is_sound.then_some(Found { file, size: facts.len(), note, used }))
    }

    /// The time of last use is that of the note. A read-only folder serves without it.
    pub fn mark_used(&self, key: Key) {
        if let Ok(Some((note, _))) = self.open_file(key, NOTE) {
            let _ = note.set_modified(SystemTime::now());
        }
    }

    /// The files that are named as an entry's, sound or not.
    pub fn files(&self) -> Result<Vec<(Key, &'static str)>> {
        let parse = |name: &String| {
            let (key, kind) = name.split_once('.')?;
            Some((Key::parse(key)?, [DATA, NOTE].into_iter().find(|&known| known == kind)?))
        };
        Ok(portable::names_in(&self.path)?.iter().filter_map(parse).collect())
    }

    /// The sound entries, the most recently used first.
    pub fn entries(&self) -> Result<Vec<(Key, Listed)>> {
        let mut entries = Vec::new();
        for (key, _) in self.files()?.into_iter().filter(|&(_, kind)| kind == NOTE) {
            let Some(Found { size, note, used, .. }) = self.find(key)? else { continue };
            let (description, prefetched) =
                (note.description, note.reads.as_ref().map(Reads::size));
            entries
                .push((key, Listed { key: key.to_string(), size, used, description, prefetched }));
        }
        entries.sort_unstable_by_key(|(_, listed)| Reverse(listed.used));
        Ok(entries)
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.path)
    }
}

fn check_private(path: &Path, facts: &Metadata) -> Result<()> {
    let (owner, mode) = (shared_file::owner(facts), shared_file::mode(facts));
    ensure!(
        owner == user::id() && !user::is_ambiguous(owner),
        Denied,
        "{path:?} belongs to user {owner}, who may be another; {OTHER_FOLDER}"
    );
    ensure!(
        mode & 0o022 == 0,
        Denied,
        "other users can write in {path:?}, whose mode is {mode:o}; chmod it to 700"
    );
    Ok(())
}

/// A size, which unlike a page's may have a fraction.
fn parse_limit(text: &str) -> Result<u64> {
    let bad = || error!(InvalidArgument, "{text:?} is not a size such as 500M or 1.5 GiB");
    let unit = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let count: f64 = text[..text.len() - unit.len()].parse().map_err(|_| bad())?;
    let unit = parse_size(&format!("1 {unit}")).map_err(|_| bad())?;
    Ok((count * unit as f64).ceil() as u64)
}
