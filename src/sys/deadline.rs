//! Trying again for a bounded time, where nothing will announce the change.

use std::thread;
use std::time::Duration;

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(5);

/// How much longer to keep trying.
///
/// It counts its own naps, not the clock, so that time in which this process was stopped or had no
/// processor is not held against whatever it waits for.
pub struct Deadline {
    limit: Duration,
    slept: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { limit, slept: Duration::ZERO }
    }

    /// Naps, for longer each time. Gives false, at once, when the time is up.
    pub fn wait(&mut self) -> bool {
        self.next_nap().map(thread::sleep).is_some()
    }

    /// Calls `attempt` until `should_retry` refuses its result or the time is up.
    pub fn retry<T>(
        mut self,
        mut attempt: impl FnMut() -> T,
        should_retry: impl Fn(&T) -> bool,
    ) -> T {
        loop {
            let outcome = attempt();
            if !should_retry(&outcome) || !self.wait() {
                return outcome;
            }
        }
    }

    fn next_nap(&mut self) -> Option<Duration> {
        let nap = (self.slept / 4).clamp(SHORTEST_NAP, LONGEST_NAP).min(self.limit - self.slept);
        self.slept += nap;
        (!nap.is_zero()).then_some(nap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn naps_start_short_and_add_up_to_the_limit() {
        let mut deadline = Deadline::after(Duration::from_secs(1));
        let naps: Vec<_> = std::iter::from_fn(|| deadline.next_nap()).collect();
        assert_eq!((naps[0], naps.iter().max()), (SHORTEST_NAP, Some(&LONGEST_NAP)));
        assert_eq!(naps.iter().sum::<Duration>(), Duration::from_secs(1));
    }

    #[test]
    fn a_limit_of_zero_still_allows_one_attempt() {
        let mut attempts = 0;
        Deadline::after(Duration::ZERO).retry(|| attempts += 1, |()| true);
        assert_eq!(attempts, 1);
    }
}
