//! Signals and forks, at any moment of a job.

use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::common::in_fork;
use crate::jobs::{Job, Task};

/// Threads that do a job over and over, and expect it to succeed.
struct Ranks {
    threads: Vec<JoinHandle<()>>,
    /// The latest run that rank 0 has begun, and the first that no rank is to begin.
    runs: Arc<[AtomicU32; 2]>,
}

impl Ranks {
    fn start(job: Job) -> Self {
        let runs = Arc::new([0, u32::MAX].map(AtomicU32::new));
        let start = |rank| {
            let runs = Arc::clone(&runs);
            thread::spawn(move || {
                for run in (1..).take_while(|&run| run < runs[1].load(SeqCst)) {
                    runs[0].fetch_max(run, SeqCst);
                    (job.work)(job.task(run, rank)).unwrap();
                    // The files of earlier runs would fill `/dev/shm`.
                    let _ = std::fs::remove_file(format!("/dev/shm/{}", job.task(run, 0).name()));
                }
            })
        };
        Self { threads: (0..job.ranks).map(start).collect(), runs }
    }

    /// Calls `disturb` at least `times` times, and for at least two whole runs.
    fn endure(self, times: u32, disturb: impl Fn(&Self)) {
        let is_failing = || self.threads.iter().any(JoinHandle::is_finished);
        while self.runs[0].load(SeqCst) < 2 && !is_failing() {
            thread::yield_now();
        }
        for _ in (0..).take_while(|&done| done < times || self.runs[0].load(SeqCst) < 5) {
            assert!(!is_failing());
            disturb(&self);
        }
        self.runs[1].store(self.runs[0].load(SeqCst) + 10, SeqCst);
        self.threads.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

pub fn storm(job: Job) {
    static HANDLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: i32) {
        HANDLED.store(true, Relaxed);
    }
    // Without SA_RESTART, so that calls fail with EINTR.
    let action = SigAction::new(SigHandler::Handler(note), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler only stores to an atomic.
    unsafe { sigaction(Signal::SIGUSR1, &action) }.unwrap();
    Ranks::start(job).endure(1000, |ranks| {
        for thread in &ranks.threads {
            // SAFETY: the thread has not been joined.
            unsafe { libc::pthread_kill(thread.as_pthread_t(), libc::SIGUSR1) };
        }
        thread::sleep(Duration::from_micros(10));
    });
    assert!(HANDLED.load(Relaxed));
}

pub fn forks(job: Job) {
    // Rust's own start of a thread takes a lock that a fork may catch held.
    let in_child = if job.name == "loader_prefetch" { crate::loader_locked::JOB } else { job };
    Ranks::start(job).endure(20, |_| {
        in_fork(|| {
            nix::unistd::alarm::set(30);
            (in_child.work)(Task { ranks: 1, ..job.task(u32::MAX - std::process::id(), 0) })
                .unwrap();
        });
    });
}
