//! How a rank waits: briefly awake, then asleep, with a tick for checks now and then.
#![forbid(unsafe_code)]

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, hint, thread};

use crate::Result;
use crate::error::ensure;

/// A death is noticed within two ticks.
const TICK: Duration = Duration::from_millis(40);
/// So many waiting ranks tick at that rate, so many at half of it, and so on. Thousands that all
/// woke at each tick would leave no time for the ranks that they wait for.
const SENTRIES: u32 = 16;
/// Ranks in step arrive within this time of each other, and sleeping would cost them more.
const AWAKE: Duration = Duration::from_micros(200);
const SPINS: u32 = 16;

/// A function that a waiting rank calls over and over, in place of sleeping, so that its host can
/// get on with other work. `Break` ends the wait with [`Cancelled`](crate::ErrorKind::Cancelled).
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn() -> ControlFlow<()> + Send + Sync>);

impl Progress {
    /// Wraps `function`, which must not call back into the handle that is waiting.
    pub fn new(function: impl Fn() -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

/// A rank's choices about waiting.
#[derive(Clone, Default)]
pub struct Patience {
    /// For first arrivals only.
    pub timeout: Duration,
    pub progress: Option<Progress>,
}

/// One wait.
pub struct Pace<'a> {
    patience: &'a Patience,
    period: Duration,
    spins: u32,
    /// When the wait began, and when it next ticks.
    clock: Option<(Instant, Instant)>,
    ticks: u32,
}

impl<'a> Pace<'a> {
    pub fn new(patience: &'a Patience) -> Self {
        Self::behind(0, patience)
    }

    /// For a rank that comes after `earlier` others, which keep watch too.
    pub fn behind(earlier: u32, patience: &'a Patience) -> Self {
        Self { patience, period: TICK * (1 + earlier / SENTRIES), spins: 0, clock: None, ticks: 0 }
    }

    /// Lets a little time pass, perhaps by calling `sleep` with a limit. Gives true at each tick.
    pub fn pause(&mut self, sleep: impl FnOnce(Duration)) -> Result<bool> {
        if self.spins < SPINS {
            self.spins += 1;
            hint::spin_loop();
            return Ok(false);
        }
        let now = Instant::now();
        let (start, tick) = self.clock.get_or_insert((now, now + self.period));
        if now >= *tick {
            (*tick, self.ticks) = (now + self.period, self.ticks.saturating_add(1));
            return Ok(true);
        }
        match &self.patience.progress {
            Some(Progress(function)) => {
                ensure!(
                    function().is_continue(),
                    Cancelled,
                    "the progress function ended the wait"
                );
                // Not at first: it costs as much as a whole wait for a rank in step.
                if now - *start > AWAKE / 32 {
                    thread::yield_now();
                }
            }
            None if now - *start < AWAKE => thread::yield_now(),
            None => sleep(*tick - now),
        }
        Ok(false)
    }

    /// Like [`Self::pause`], for a change that nobody will announce: naps grow with the wait.
    pub fn poll(&mut self, sleep: impl FnOnce(Duration)) -> Result<bool> {
        let nap = self.clock.map_or(AWAKE, |(start, _)| start.elapsed() / 4);
        self.pause(|limit| sleep(limit.min(nap)))
    }

    /// Whether the timeout has passed. Only ticks count, so time spent stopped does not.
    pub fn is_overdue(&self) -> bool {
        self.ticks > 0 && self.period * self.ticks >= self.patience.timeout
    }
}
