//! Keeps data that was derived from files, such as packed weights, from one run to the next.
//!
//! ```no_run
//! use std::io::Write;
//!
//! use mapmoor::cache::Entry;
//! use mapmoor::loader::{self, Loader};
//!
//! // SAFETY: nothing changes this file meanwhile.
//! let model = unsafe { Loader::map("model.bin", &loader::Options::default())? };
//! let mut entry = Entry::open(&[&model], "my packer 1.2", None)?;
//! if !entry.is_found() {
//!     entry.file().write_all(b"what took so long to make")?;
//!     entry.publish()?;
//! }
//! # Ok::<(), mapmoor::Error>(())
//! ```
//!
//! Wherever a `folder` is `None`, it is `MAPMOOR_CACHE_DIR`, or else `mapmoor` in the user's cache
//! folder. No error here need stop a runtime: it can always make its data as it would without.
#![forbid(unsafe_code)]

mod background;
mod folder;
mod key;
mod note;
mod reads;
mod stamp;
mod writer;

use std::fs::File;
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use background::Backlog;
use folder::Folder;
use key::Key;
use reads::{Prefetch, Reads};
use writer::Writer;

use crate::error::{Context, ensure};
use crate::loader::{FilePart, KeepPages, Loader};
use crate::log::{self, log};
use crate::sys::{self, shared_file};
use crate::units::Bytes;
use crate::{Result, settings};

/// Whether the user has asked for the cache: by `MAPMOOR_CACHE`, or else by `MAPMOOR_FAST`.
pub fn is_wanted() -> Result<bool> {
    settings::speed_up("MAPMOOR_CACHE")
}

/// The data that one recipe makes of some files: found in the cache, or else yet to be made.
pub struct Entry {
    // First, so that it ends before anything else does.
    prefetch: Option<Prefetch>,
    shared: Arc<Shared>,
    state: State,
    /// Held until the reads are saved, so that a buffer which is freed meanwhile still counts.
    watched: Vec<KeepPages>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum State {
    Found,
    Draft,
    Published,
}

/// What other threads work with too.
struct Shared {
    folder: Folder,
    key: Key,
    sources: Vec<Arc<FilePart>>,
    description: String,
    file: File,
}

impl Shared {
    /// The sources, and then the entry's own file.
    fn files(&self) -> impl Iterator<Item = &File> {
        self.sources.iter().map(|source| source.file()).chain([&self.file])
    }
}

impl Entry {
    /// Looks for what `recipe` made of the files of `sources`, on a processor like this one. The
    /// recipe names all else that the data depends on, such as the build of the code that makes it.
    ///
    /// If the entry is found, threads start to read what [`Entry::save_reads`] noted.
    pub fn open(sources: &[&Loader], recipe: &str, folder: Option<&Path>) -> Result<Self> {
        log::check_setting()?;
        ensure!(!sources.is_empty(), InvalidArgument, "an entry needs at least one source");
        let sources: Vec<_> = sources.iter().map(|loader| Arc::clone(loader.part())).collect();
        let first = Arc::clone(&sources[0]);
        Self::look_up(sources, recipe, folder)
            .context(|| format!("cannot use the cache for {first}"))
    }

    fn look_up(sources: Vec<Arc<FilePart>>, recipe: &str, folder: Option<&Path>) -> Result<Self> {
        let key = Key::of(&sources, recipe)?;
        let folder = Folder::make(Folder::locate(folder)?)?;
        let found = folder.find(key)?;
        if found.is_none() || folder.has_unfinished_note() {
            Writer::tidy_if_free(&folder);
        }
        let (file, note) = match found {
            Some(found) => (found.file, Some(found.note)),
            None => (new_draft(&folder, &sources)?, None),
        };
        ensure!(
            !sys::descriptor::are_scarce(&file, 4),
            NoSpace,
            "a quarter of the process's descriptors are in use; raise ulimit -n"
        );
        let path = sys::cache::path_of(sources[0].file());
        let name = path.map_or_else(|| sources[0].to_string(), |it| it.display().to_string());
        let description = format!("{name}: {recipe}");
        log!("cache: {} {key} for {description:?}", if note.is_some() { "found" } else { "lacks" });
        let shared = Arc::new(Shared { folder, key, sources, description, file });
        let Some(note) = note else {
            return Ok(Self { prefetch: None, shared, state: State::Draft, watched: Vec::new() });
        };
        shared.folder.mark_used(key);
        let mut entry = Self { prefetch: None, shared, state: State::Found, watched: Vec::new() };
        if note.reads.is_none() {
            entry.watch();
        }
        entry.prefetch = Some(Prefetch::start(&entry.shared, note.reads)?);
        Ok(entry)
    }

    fn watch(&mut self) {
        self.watched = self.shared.sources.iter().map(|source| source.keep_pages()).collect();
    }

    /// Whether the data was in the cache.
    pub fn is_found(&self) -> bool {
        self.state == State::Found
    }

    /// If the entry was found, its data, which is read-only. Otherwise an empty draft to put the
    /// data in. The draft is in memory, so no full disk can make a mapping of it fault.
    pub fn file(&self) -> &File {
        &self.shared.file
    }

    /// Has a thread copy the draft into the cache. A normal exit waits for it. The draft stays
    /// readable, and must not change any more.
    pub fn publish(&mut self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        self.start_publishing().context(|| format!("cannot keep {:?}", shared.description))
    }

    fn start_publishing(&mut self) -> Result<()> {
        ensure!(self.state == State::Draft, InvalidArgument, "it is in the cache already");
        self.shared.sources.iter().try_for_each(|source| key::check_unchanged(source))?;
        let size = self.file().metadata()?.len();
        self.shared.folder.check_room(size)?;
        shared_file::seal(self.file())?;
        let backlog = Backlog::add(size);
        self.write_later(move |writer, entry| {
            let _backlog = backlog;
            if writer.add(entry.key, &entry.file, size, &entry.description)? {
                log!("cache: published {}: {}", entry.key, Bytes(size));
            }
            Ok(())
        })?;
        self.state = State::Published;
        // A start that has made something has read what later starts will not.
        if size == 0 {
            self.watch();
        }
        Ok(())
    }

    /// Says that the start is over. Unless the entry knows already, it notes which parts of its
    /// sources and of itself this process has touched through mappings, for later starts to read
    /// ahead. Prefetch ends here.
    pub fn save_reads(&mut self) -> Result<()> {
        self.prefetch = None;
        let watched = mem::take(&mut self.watched);
        if watched.is_empty() {
            return Ok(());
        }
        let reads = Reads::touched(self.shared.files()).context(|| "cannot tell what was read")?;
        self.write_later(move |writer, entry| {
            log!("cache: the start of {} read {}", entry.key, Bytes(reads.size()));
            writer.add_reads(entry.key, reads)
        })
    }

    fn write_later(
        &self,
        write: impl FnOnce(&Writer<'_>, &Shared) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let entry = Arc::clone(&self.shared);
        background::run(move || {
            if let Err(error) = Writer::wait(&entry.folder).and_then(|it| write(&it, &entry)) {
                log!("cache: cannot write {} in {}: {error}", entry.key, entry.folder);
            }
        })
    }
}

/// Makes a draft, if there is any hope of publishing it.
fn new_draft(folder: &Folder, sources: &[Arc<FilePart>]) -> Result<File> {
    sources.iter().try_for_each(|source| key::check_at_rest(source))?;
    folder.check_room(0)?;
    Backlog::check()?;
    let draft = shared_file::create_nameless("mapmoor-draft", None)?;
    // Under `ulimit -f`, a runtime that grows the draft could be killed by a signal.
    shared_file::resize(&draft, 1 << 40).and_then(|()| shared_file::resize(&draft, 0))?;
    Ok(draft)
}

/// An entry, as [`list`] gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// The hash of all that it depends on.
    pub key: String,
    /// The size of its data, in bytes.
    pub size: u64,
    /// When it was last made or found.
    pub used: SystemTime,
    /// Its first source, and its recipe.
    pub description: String,
    /// How many bytes a start reads ahead, once that is known.
    pub prefetched: Option<u64>,
}

/// Lists the entries, the most recently used first. This changes nothing.
pub fn list(folder: Option<&Path>) -> Result<Vec<Listed>> {
    let Some(folder) = Folder::open(Folder::locate(folder)?)? else {
        return Ok(Vec::new());
    };
    Ok(folder.entries()?.into_iter().map(|(_, listed)| listed).collect())
}

/// Removes every entry, and whatever is half made, but no file of another kind. A process that is
/// using an entry keeps its data. Gives what [`list`] would have.
pub fn clear(folder: Option<&Path>) -> Result<Vec<Listed>> {
    let Some(folder) = Folder::open(Folder::locate(folder)?)? else {
        return Ok(Vec::new());
    };
    let clear = |writer: Writer<'_>| {
        let entries = folder.entries()?;
        writer.clear().map(|()| entries.into_iter().map(|(_, listed)| listed).collect())
    };
    Writer::wait(&folder).and_then(clear).context(|| format!("cannot clear {folder}"))
}
