//! The one thread that flushes files while the program does other things.

use std::mem;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Result;
use crate::error::Context;
use crate::sys::fork::{Generation, Lock};
use crate::sys::thread::{NoCancel, SignalsBlocked, spawn};

/// A function that is called again and again. Once this is dropped, no call is under way.
pub struct Timer {
    job: Arc<Slot>,
    generation: Generation,
}

/// The thread holds the lock during a call.
type Slot = Mutex<Option<Job>>;

struct Job {
    flush: Box<dyn Fn() + Send>,
    period: Duration,
    due: Instant,
}

struct Schedule {
    thread: JoinHandle<()>,
    generation: Generation,
    jobs: Vec<Weak<Slot>>,
    /// When the thread will next look at the jobs, if it will by itself.
    next_look: Option<Instant>,
}

static SCHEDULE: Lock<Option<Schedule>> = Lock::new(None);

fn with_schedule<T>(section: impl FnOnce(&mut Option<Schedule>) -> T) -> T {
    // A handler that calls `exit` would find it locked by its own thread.
    let _signals = SignalsBlocked::new();
    SCHEDULE.with(|schedule| {
        // A forked child does not have the thread.
        mem::forget(schedule.take_if(|schedule| !schedule.generation.is_current()));
        section(schedule)
    })
}

impl Timer {
    /// Calls `flush` so often that no record waits longer than `interval`.
    pub fn start(interval: Duration, flush: impl Fn() + Send + 'static) -> Result<Self> {
        // Half, which leaves time for the flush itself.
        let period = (interval / 2).clamp(Duration::from_millis(1), Duration::from_secs(86_400));
        let (due, generation) = (Instant::now() + period, Generation::current());
        let job = Arc::new(Mutex::new(Some(Job { flush: Box::new(flush), period, due })));
        with_schedule(|schedule| {
            let schedule = match schedule {
                Some(schedule) => schedule,
                None => {
                    let thread = spawn("mapmoor-flush", Box::new(run)).context(|| {
                        "cannot start the thread that MAPMOOR_FLUSH_INTERVAL needs; 0 turns it off"
                    })?;
                    schedule.insert(Schedule { thread, generation, jobs: vec![], next_look: None })
                }
            };
            schedule.jobs.push(Arc::downgrade(&job));
            if schedule.next_look.is_none_or(|next| next > due) {
                schedule.thread.thread().unpark();
            }
            Ok(Self { job, generation })
        })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let job = match self.generation.is_current() {
            true => Some(self.job.lock().unwrap_or_else(PoisonError::into_inner)),
            // The fork may have come during a call.
            false => self.job.try_lock().ok(),
        };
        drop(job.and_then(|mut job| job.take()));
    }
}

/// Ends the thread, since the library may be about to be unloaded.
pub fn stop() {
    if let Some(Schedule { thread, .. }) = with_schedule(Option::take) {
        let _no_cancel = NoCancel::new();
        thread.thread().unpark();
        drop(thread.join());
    }
}

fn run() {
    while let Some(jobs) = with_own_schedule(|schedule| {
        schedule.next_look = None;
        schedule.jobs.retain(|job| job.strong_count() > 0);
        schedule.jobs.clone()
    }) {
        let next = jobs.iter().filter_map(|job| call_if_due(&*job.upgrade()?)).min();
        with_own_schedule(|schedule| schedule.next_look = next);
        match next {
            Some(next) => thread::park_timeout(next.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}

/// Gives `None` once this thread has been stopped.
fn with_own_schedule<T>(section: impl FnOnce(&mut Schedule) -> T) -> Option<T> {
    let own = thread::current().id();
    with_schedule(|schedule| {
        schedule.as_mut().filter(|schedule| schedule.thread.thread().id() == own).map(section)
    })
}

/// Gives the time of the next call.
fn call_if_due(slot: &Slot) -> Option<Instant> {
    let mut slot = slot.lock().ok()?;
    let (job, now) = (slot.as_mut()?, Instant::now());
    if job.due <= now {
        job.due = now + job.period;
        (job.flush)();
    }
    Some(job.due)
}
