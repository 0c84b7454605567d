//! How a rank waits for others: briefly awake, then asleep, with a tick for checks now and then.
#![forbid(unsafe_code)]

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, hint, thread};

use crate::Result;
use crate::error::ensure;

/// The usual time between ticks. A death is noticed within two.
pub const TICK: Duration = Duration::from_millis(40);
/// So many waiting ranks tick at that rate, so many at half of it, and so on. Thousands that all
/// woke at each tick would leave no time for the ranks that they wait for.
const RANKS_PER_RATE: u32 = 16;
/// Ranks in step arrive within this time of each other, and sleeping would cost them more.
pub const AWAKE: Duration = Duration::from_micros(200);
pub const SPINS: u32 = 16;

/// A function that a waiting rank calls over and over, in place of sleeping, so that its host can
/// get on with other work. `Break` ends the wait with [`Cancelled`](crate::ErrorKind::Cancelled).
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn() -> ControlFlow<()> + Send + Sync>);

impl Progress {
    /// Wraps `function`, which must not call back into the handle that is waiting.
    pub fn new(function: impl Fn() -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }

    pub(crate) fn call(&self) -> Result<()> {
        ensure!(self.0().is_continue(), Cancelled, "the progress function ended the wait");
        Ok(())
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

/// The caller's choices about waiting.
#[derive(Clone)]
pub struct WaitPolicy {
    /// How long to wait for ranks to arrive at the meeting. No later wait has a timeout.
    pub timeout: Duration,
    pub progress: Option<Progress>,
}

impl WaitPolicy {
    /// Sleeps, with no timeout.
    pub const SLEEP: &Self = &Self { timeout: Duration::MAX, progress: None };
}

/// One wait.
pub struct Backoff<'a> {
    policy: &'a WaitPolicy,
    /// The time between ticks.
    period: Duration,
    spins: u32,
    /// When the spinning ended, and when the next tick is due.
    clock: Option<(Instant, Instant)>,
    ticks: u32,
}

impl<'a> Backoff<'a> {
    pub fn new(policy: &'a WaitPolicy) -> Self {
        Self { policy, period: TICK, spins: 0, clock: None, ticks: 0 }
    }

    /// Ticks less often, since `others` were waiting first and make the same checks.
    pub fn after(mut self, others: u32) -> Self {
        self.period = TICK * (1 + others / RANKS_PER_RATE);
        self
    }

    /// Ticks often enough to keep to the timeout.
    pub fn timed(mut self) -> Self {
        self.period = self.period.min(self.policy.timeout / 4).max(TICK);
        self
    }

    /// Lets a little time pass, perhaps by calling `sleep` with a limit. Gives true at each tick.
    pub fn pause(&mut self, sleep: impl FnOnce(Duration)) -> Result<bool> {
        if self.spins < SPINS {
            self.spins += 1;
            hint::spin_loop();
            return Ok(false);
        }
        let now = Instant::now();
        let (start, next_tick) = self.clock.get_or_insert((now, now + self.period));
        if now >= *next_tick {
            *next_tick = now + self.period;
            self.ticks = self.ticks.saturating_add(1);
            return Ok(true);
        }
        match &self.policy.progress {
            Some(progress) => {
                progress.call()?;
                // Not at first: a yield costs as much as a whole wait for a rank in step.
                if now - *start > AWAKE / 32 {
                    thread::yield_now();
                }
            }
            None if now - *start < AWAKE => thread::yield_now(),
            None => sleep(*next_tick - now),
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
        self.ticks > 0 && self.period * self.ticks >= self.policy.timeout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_ranks_tick_less_often_but_keep_to_their_timeout() {
        let policy = WaitPolicy { timeout: Duration::from_secs(1), progress: None };
        let period = |others| Backoff::new(&policy).after(others).period;
        assert_eq!([period(0), period(15), period(16)], [TICK, TICK, 2 * TICK]);
        assert_eq!(Backoff::new(&policy).after(4095).timed().period, policy.timeout / 4);
    }
}
