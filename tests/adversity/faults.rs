//! Fails each system call of a job in turn: once, and then every time, as a filter would.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use libc::{EINTR, EIO, EMFILE, ENOMEM, ENOSYS, EPERM, c_int, c_long};
use mapmoor::{ErrorKind, Result, inventory};

use crate::filter::{self, Call};
use crate::jobs::{Job, Task};
use crate::{held, names, note_step};

/// A polling loop repeats its calls without limit, so only this many of each are failed.
const MOST_TURNS: u32 = 40;

/// Runs a job, and gives each rank's result, the victim's first. For each system call of rank
/// `victim`, `verdict` may give an error number; it is told whether that rank is dropping its handles.
pub fn run(
    job: Job,
    victim: u32,
    timeout: Duration,
    mut verdict: impl FnMut(Call, bool) -> Option<c_int>,
) -> Vec<Result<()>> {
    let is_ending = AtomicBool::new(false);
    let play = |rank| {
        // Either order is right. This makes the usual one the same from run to run.
        thread::sleep(Duration::from_millis(3) * rank);
        let handles = (job.work)(Task { timeout, ..job.task(0, rank) });
        is_ending.fetch_or(rank == victim, Relaxed);
        handles.map(drop)
    };
    let results = thread::scope(|scope| {
        let peer = (job.ranks > 1).then(|| scope.spawn(|| play(1 - victim)));
        let own = filter::run(|call| verdict(call, is_ending.load(Relaxed)), || play(victim));
        [own].into_iter().chain(peer.map(|peer| peer.join().unwrap())).collect()
    });
    if job.name == "shm_table" {
        // That name is the caller's to remove.
        let _ = fs::remove_file(format!("/dev/shm/{}", job.task(0, 0).name()));
    }
    results
}

/// Fails system call `number` when it has been made `turn` times before, or with no turn always.
fn fail(job: Job, victim: u32, number: c_long, turn: Option<u32>, error: c_int) {
    let name = job.name;
    note_step(format!(
        "rank {victim} of {name} gets error {error} from call {number}, at turn {turn:?}"
    ));
    let (before, mut seen, mut may_leave_names) = (held(), 0, turn.is_none());
    // The peer often waits for a rank that has failed. A timeout is as good a result as any other.
    let results = run(job, victim, Duration::from_millis(1), |call, is_ending| {
        seen += u32::from(call.number == number);
        let fails = call.number == number && turn.is_none_or(|turn| turn + 1 == seen);
        may_leave_names |= fails && is_ending;
        fails.then_some(error)
    });
    for error in results.iter().filter_map(|result| result.as_ref().err()) {
        assert!(error.to_string().starts_with("cannot "), "{error}");
        assert!(![ErrorKind::Internal, ErrorKind::Corrupt].contains(&error.kind()), "{error}");
    }
    assert_eq!(held(), before);
    // When it is the removal itself that fails, the name must be known as stale. On a busy machine
    // that may also be the removal after a timeout.
    let is_late = |error: &mapmoor::Error| error.kind() == ErrorKind::Timeout;
    if may_leave_names || results[0].as_ref().is_err_and(is_late) {
        inventory::remove_stale().unwrap();
    }
    assert_eq!(names(), [""; 0]);
}

pub fn fail_each_call(job: Job) {
    if !filter::is_available() {
        return;
    }
    let (once, always): (&[_], &[_]) = match env::var_os("MAPMOOR_TEST_ALL_ERRORS") {
        Some(_) => (&[ENOMEM, EIO, EMFILE, EPERM, EINTR], &[ENOSYS, EPERM]),
        None => (&[ENOMEM], &[ENOSYS]),
    };
    for victim in 0..job.ranks {
        let mut counts = [0; 1024];
        let results = run(job, victim, Duration::MAX, |call, _| {
            counts[call.number as usize] += 1;
            None
        });
        results.into_iter().for_each(Result::unwrap);
        assert!(counts.iter().sum::<u32>() > 2, "the filter saw nothing");
        for (number, count) in (0..).zip(counts).filter(|&(_, count)| count > 0) {
            for turn in 0..count.min(MOST_TURNS) {
                once.iter().for_each(|&error| fail(job, victim, number, Some(turn), error));
            }
            // No process lives without `mmap`, and nothing removes a segment without `shmctl`.
            if ![libc::SYS_mmap, libc::SYS_shmctl].contains(&number) {
                always.iter().for_each(|&error| fail(job, victim, number, None, error));
            }
        }
    }
}
