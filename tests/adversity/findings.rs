//! What the fuzzers have found.

use std::fs;
use std::time::Duration;

use mapmoor::ErrorKind;
use mapmoor::shm::{Backend, Meeting, Options, Shm};

use crate::common::{assert_fails, shell};
use crate::prepared;

#[test]
fn absurd_figures_in_meminfo_do_not_overflow() {
    prepared(|| {
        let table = format!("MemAvailable: {0} kB\nSwapFree: {0} kB\n", u64::MAX);
        fs::write("/dev/shm/meminfo", table).unwrap();
        shell("mount --bind /dev/shm/meminfo /proc/meminfo");
        let mut options = Options::default();
        options.backend = Backend::Private;
        // So much seems to be free that it is the mapping which fails.
        assert_fails(Shm::get("big", 0, 1, isize::MAX as u64, &options), ErrorKind::NoMemory, &[]);
    });
}

/// Meets as `rank` of two, in a table where the other's mark, pid and "finished" are these.
fn assert_times_out(rank: u32, other: [u32; 3]) {
    let mut entries = [other; 2];
    entries[rank as usize] = [0; 3];
    let table = entries.as_flattened().iter().flat_map(|word| word.to_ne_bytes());
    fs::write("/dev/shm/table", Vec::from_iter([0; 64].into_iter().chain(table))).unwrap();
    let mut options = Options::default();
    (options.backend, options.meeting) = (Backend::Posix, Meeting::Mpich2Table);
    options.timeout = Some(Duration::from_millis(1));
    nix::unistd::alarm::set(30);
    let culprit = format!("rank {} did not", 1 - rank);
    assert_fails(Shm::get("table", rank, 2, 64, &options), ErrorKind::Timeout, &[&culprit]);
}

#[test]
fn an_mpich2_rank_that_has_this_ranks_pid_is_not_awaited_for_ever() {
    prepared(|| assert_times_out(1, [0x1234_5678, std::process::id(), 0]));
}

#[test]
fn an_mpich2_rank_whose_word_for_finished_is_junk_is_not_awaited_for_ever() {
    prepared(|| assert_times_out(0, [1, 0, 0x4400_0000]));
}
