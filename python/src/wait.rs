//! Waits that let other threads run, and that a signal ends.
#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use mapmoor::ErrorKind;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The longest that a signal goes unnoticed.
const SLICE: Duration = Duration::from_millis(50);
const LONG: Duration = Duration::from_secs(1);

/// A timeout in seconds. One that has passed is 0, as in `multiprocessing`.
pub fn timeout(seconds: Option<f64>) -> PyResult<Duration> {
    match seconds {
        None => Ok(Duration::MAX),
        Some(seconds) if seconds.is_nan() => Err(PyValueError::new_err("the timeout is NaN")),
        Some(seconds) => Ok(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)),
    }
}

/// Gives `attempt` one slice of the timeout after another, without the GIL, until it does not time
/// out. `if_long` runs once that has taken a second.
#[inline]
pub fn wait<T: Send>(
    py: Python<'_>,
    timeout: Duration,
    mut attempt: impl FnMut(Duration) -> mapmoor::Result<T> + Send,
    if_long: impl FnOnce() -> PyResult<()>,
) -> PyResult<T> {
    let (start, mut waited, mut if_long) = (Instant::now(), Duration::ZERO, Some(if_long));
    loop {
        let outcome = py.detach(|| attempt(SLICE.min(timeout - waited)));
        if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout) {
            return outcome.or_raise();
        }
        py.check_signals()?;
        waited = start.elapsed();
        if waited >= timeout {
            return outcome.or_raise();
        }
        if_long.take_if(|_| waited >= LONG).map_or(Ok(()), |work| work())?;
    }
}
