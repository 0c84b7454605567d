//! Reading ahead what an earlier start touched.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;

use mapmoor::cache::{self, Entry};
use mapmoor::loader::Loader;
use memmap2::Mmap;

use crate::common::{eventually, is_emulated, skip};
use crate::{Home, MIB, open};

/// How many bytes of a range are in the page cache.
fn cached(file: &File, range: &Range<usize>) -> usize {
    // SAFETY: the mapping is not read, `pages` has a byte for each page, and `sysconf` is harmless.
    unsafe {
        let (map, page) = (Mmap::map(file).unwrap(), libc::sysconf(libc::_SC_PAGESIZE) as usize);
        let mut pages = vec![0; range.len() / page];
        let start = map[range.start..].as_ptr().cast_mut().cast();
        assert_eq!(libc::mincore(start, range.len(), pages.as_mut_ptr()), 0);
        pages.iter().filter(|&state| state & 1 == 1).count() * page
    }
}

fn make_cold(file: &File) -> bool {
    file.sync_all().unwrap();
    // SAFETY: the call touches no memory.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    cached(file, &(0..file.metadata().unwrap().len() as usize)) == 0
}

#[test]
fn a_start_reads_ahead_what_the_last_one_touched_and_no_more() {
    let home = Home::new();
    if is_emulated() {
        return skip("an emulator's own mappings hide the program's");
    }
    let (path, folder) = (home.model("model", 48 * MIB), home.folder());
    let look_up = |model: &Loader| Entry::open(&[model], "", Some(&folder)).unwrap();
    let prefetched = || cache::list(Some(&folder)).unwrap().first().map(|entry| entry.prefetched);
    let (kept, freed, of_entry) = (4 * MIB..10 * MIB, 40 * MIB..41 * MIB, 16 * MIB..20 * MIB);
    let touch = |bytes: &[u8]| black_box(bytes.iter().step_by(4096).max().copied());
    let [first, second, third] = [(); 3].map(|()| open(&path));
    let load = |range: &Range<usize>| second.load(range.start as u64, range.len() as u64).unwrap();

    // What the making of an entry reads says nothing of later starts.
    let mut entry = look_up(&first);
    entry.file().write_all(&vec![1; 24 * MIB]).unwrap();
    entry.publish().and_then(|()| entry.save_reads()).unwrap();
    eventually(|| prefetched() == Some(None));

    let mut entry = look_up(&second);
    // SAFETY: an entry never changes.
    let data = unsafe { Mmap::map(entry.file()) }.unwrap();
    let buffer = load(&kept);
    touch(&buffer);
    touch(&load(&freed));
    touch(&data[of_entry.clone()]);
    let untouched = load(&(20 * MIB..30 * MIB));
    entry.save_reads().unwrap();
    eventually(|| prefetched() != Some(None));
    assert!((11 * MIB..=16 * MIB).contains(&(prefetched().flatten().unwrap() as usize)));

    drop((entry, data, buffer, untouched));
    drop(second);
    let (model, data) = (File::open(&path).unwrap(), File::open(&home.files()[0]).unwrap());
    if !(make_cold(&model) && make_cold(&data)) {
        return skip("this file system keeps its files in memory");
    }
    let entry = look_up(&third);
    for (file, range) in [(&model, &kept), (&model, &freed), (&data, &of_entry)] {
        eventually(|| cached(file, range) == range.len());
    }
    drop(entry);
    assert_eq!([cached(&model, &(24 * MIB..36 * MIB)), cached(&data, &(0..12 * MIB))], [0, 0]);
}
