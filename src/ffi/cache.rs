//! The cache: data that was derived from files, kept from one run to the next.

use std::ffi::c_char;

use super::args;
use super::loader::mapmoor_loader;
use super::status::{guard, mapmoor_status};
use crate::cache::{self, Entry};
use crate::error::error;
use crate::{Result, sys};

/// The data that one recipe makes of some files: found in the cache, or else yet to be made. One
/// thread at a time may use it.
pub struct mapmoor_cache_entry(Entry);

/// Gives 1 if the user has asked for the cache, by `MAPMOOR_CACHE` or else by `MAPMOOR_FAST`, and
/// otherwise 0. The other calls work either way. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_is_wanted(is_on: *mut u32) -> mapmoor_status {
    guard(|| {
        // SAFETY: the caller passes a writable pointer, or NULL.
        unsafe { args::out(is_on, "is_on") }?.write(cache::is_wanted()?.into());
        Ok(())
    })
}

/// Looks for what `recipe` made of the files of the `count` loaders at `sources`, on a processor like
/// this one. The recipe is UTF-8 text that names all else that the data depends on, such as the build
/// of the code that makes it. If the entry is found, up to four threads start to read ahead.
/// A NULL `folder` is `MAPMOOR_CACHE_DIR`, or else `mapmoor` in the user's cache folder. The caller owns
/// `*entry`, which may outlive the loaders. It is NULL on failure: go on without it. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_open(
    sources: *const *const mapmoor_loader,
    count: u32,
    recipe: *const c_char,
    folder: *const c_char,
    entry: *mut *mut mapmoor_cache_entry,
) -> mapmoor_status {
    // SAFETY: the caller passes so many live handles, two strings and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(entry, "entry", || {
            let source = |index| {
                args::handle(sources, "sources")?;
                Ok(&args::handle(*sources.add(index), "a source")?.0)
            };
            let sources = (0..count as usize).map(source).collect::<Result<Vec<_>>>()?;
            // Not made lossy, which would give two recipes one key.
            let recipe = std::str::from_utf8(args::text(recipe, "recipe")?)
                .map_err(|_| error!(InvalidArgument, "recipe is not UTF-8"))?;
            let folder = (!folder.is_null()).then(|| args::path(folder, "folder")).transpose()?;
            Entry::open(&sources, recipe, folder).map(mapmoor_cache_entry)
        })
    })
}

/// Gives the entry's descriptor, which stays its own. If `*found` is 1, that holds the data, and is
/// read-only. If 0, it is an empty draft to put the data in. The draft is in memory, so no full disk
/// can make a mapping of it fault. Mappings and copies of the descriptor may outlive the entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_file(
    entry: *const mapmoor_cache_entry,
    fd: *mut i32,
    found: *mut u32,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle and writable pointers, or NULL.
    guard(|| unsafe {
        let entry = &args::handle(entry, "entry")?.0;
        let (fd, found) = (args::out(fd, "fd")?, args::out(found, "found")?);
        fd.write(sys::cache::number(entry.file()));
        found.write(entry.is_found().into());
        Ok(())
    })
}

/// Has a thread copy the draft into the cache. A normal exit waits for it, and `mapmoor_cache_close`
/// does not. The draft stays readable, even after a failure, and must not change any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_publish(entry: *mut mapmoor_cache_entry) -> mapmoor_status {
    // SAFETY: the caller passes a live handle that no other thread is using, or NULL.
    guard(|| unsafe { args::handle_mut(entry, "entry") }?.0.publish())
}

/// Says that the start is over. Unless the entry knows already, it notes which parts of its sources
/// and of itself this process has touched through mappings, for later starts to read ahead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_save_reads(
    entry: *mut mapmoor_cache_entry,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle that no other thread is using, or NULL.
    guard(|| unsafe { args::handle_mut(entry, "entry") }?.0.save_reads())
}

/// Stops reading ahead, and frees the handle. A draft that was not published is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_cache_close(entry: *mut mapmoor_cache_entry) {
    // SAFETY: the caller passes a live handle, or NULL, and does not use it again.
    unsafe { args::free(entry) }
}
