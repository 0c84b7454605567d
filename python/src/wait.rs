//! Waits that let other threads run, and that a signal ends.
#![forbid(unsafe_code)]

use std::time::Duration;

use mapmoor::ErrorKind;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// The longest that a signal goes unnoticed.
const SLICE: Duration = Duration::from_millis(50);

/// A timeout in seconds. One that has passed is 0, as in `multiprocessing`.
pub fn timeout(seconds: Option<f64>) -> PyResult<Duration> {
    match seconds {
        None => Ok(Duration::MAX),
        Some(seconds) if seconds.is_nan() => Err(PyValueError::new_err("the timeout is NaN")),
        Some(seconds) => Ok(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)),
    }
}

/// Gives `attempt` one slice of the timeout after another, without the GIL, until it does not time
/// out. `between` hears how long that has taken so far.
#[inline]
pub fn wait<T: Send>(
    py: Python<'_>,
    timeout: Duration,
    mut attempt: impl FnMut(Duration) -> mapmoor::Result<T> + Send,
    mut between: impl FnMut(Duration) -> PyResult<()>,
) -> PyResult<T> {
    let mut waited = Duration::ZERO;
    loop {
        let slice = SLICE.min(timeout - waited);
        waited += slice;
        match py.detach(|| attempt(slice)) {
            Err(error) if error.kind() == ErrorKind::Timeout && waited < timeout => {
                py.check_signals()?;
                between(waited)?;
            }
            outcome => return outcome.or_raise(),
        }
    }
}
