//! The values of `MAPMOOR_WRITE_BEHIND`, and how long each lets a record wait.

use std::time::Duration;

use crate::error::error;
use crate::{Result, settings};

/// Which writes are held back. Outside MPI all but `Off` hold the same ones.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Mode {
    /// None.
    Off,
    /// Those at the shared pointer.
    On,
    /// All, where the results stay the same.
    All,
    /// All, with no more than MPI's own promises.
    Relaxed,
}

impl From<bool> for Mode {
    fn from(is_on: bool) -> Self {
        if is_on { Self::On } else { Self::Off }
    }
}

impl Mode {
    /// Reads a switch, `all` or `relaxed`.
    pub fn parse(text: &str) -> Result<Self> {
        match (text.trim().to_ascii_lowercase().as_str(), settings::parse_switch(text)) {
            ("all", _) => Ok(Self::All),
            ("relaxed", _) => Ok(Self::Relaxed),
            (_, Ok(is_on)) => Ok(is_on.into()),
            _ => Err(error!(
                InvalidArgument,
                "{text:?} is not all, relaxed, 1, true, yes, on, 0, false, no or off"
            )),
        }
    }

    /// `MAPMOOR_WRITE_BEHIND`, or else `All` under `MAPMOOR_FAST`.
    pub fn from_settings() -> Result<Self> {
        match settings::get("MAPMOOR_WRITE_BEHIND", Self::parse)? {
            Some(mode) => Ok(mode),
            None if settings::switch(None, "MAPMOOR_FAST")? => Ok(Self::All),
            None => Ok(Self::Off),
        }
    }

    /// The longest that a record waits, if there is a limit.
    pub fn flush_interval(self) -> Result<Option<Duration>> {
        if self == Self::Off {
            return Ok(None);
        }
        let set = settings::get("MAPMOOR_FLUSH_INTERVAL", settings::parse_timeout)?;
        let interval = set.or((self > Self::On).then_some(Duration::from_secs(1)));
        Ok(interval.filter(|&interval| interval != Duration::MAX))
    }
}
