//! Defaults from the environment, for programs that cannot pass options, and the log.
//!
//! Letter case and surrounding spaces do not matter, and an empty variable is an unset one.
//! A setuid program ignores them all.
#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use crate::error::{Context, error};
use crate::{Result, sys};

/// Reads a switch: `1`, `true`, `yes`, `on` or `enable`, or their opposites.
pub fn parse_switch(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" | "enable" => Ok(true),
        "0" | "false" | "no" | "off" | "disable" => Ok(false),
        _ => Err(error!(InvalidArgument, "{text:?} is not 1, true, yes, on, 0, false, no or off")),
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|_| !sys::process::is_setuid())
}

/// Reads a variable that holds a path, which is taken exactly as it is.
pub(crate) fn path(name: &str) -> Option<PathBuf> {
    variable(name).filter(|value| !value.to_string_lossy().trim().is_empty()).map(Into::into)
}

/// Reads the variable `name`, if it is set. `parse` gets it trimmed and in lower case.
pub(crate) fn get<T>(name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let Some(value) = variable(name) else {
        return Ok(None);
    };
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        text => parse(&text.to_ascii_lowercase()).map(Some).context(|| format!("bad {name}")),
    }
}

/// An option's value, or else that of the switch `name`, or else off.
pub(crate) fn switch(option: Option<bool>, name: &str) -> Result<bool> {
    option.map_or_else(|| Ok(get(name, parse_switch)?.unwrap_or(false)), Ok)
}

/// Whether the speed-up with the switch `name` is asked for: by `name`, or else by `MAPMOOR_FAST`.
pub fn speed_up(name: &str) -> Result<bool> {
    switch(get(name, parse_switch)?, "MAPMOOR_FAST")
}

/// How long a group waits for its ranks: the option, or else `MAPMOOR_TIMEOUT`, or else a minute.
pub(crate) fn timeout(option: Option<Duration>) -> Result<Duration> {
    let default = || Ok(get("MAPMOOR_TIMEOUT", parse_timeout)?.unwrap_or(Duration::from_secs(60)));
    option.map_or_else(default, Ok)
}

pub(crate) fn parse_timeout(text: &str) -> Result<Duration> {
    let bad = || error!(InvalidArgument, "{text:?} is not a time such as 60, 0.5, 250ms or 2min");
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = match &text[number.len()..] {
        "ms" => 0.001,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return Err(bad()),
    };
    match number.trim().parse::<f64>().map_err(|_| bad())? {
        0.0 => Ok(Duration::MAX),
        count => Duration::try_from_secs_f64(count * unit).map_err(|_| bad()),
    }
}

/// Whether `MAPMOOR_LOG` is on. It is read once; a value that makes no sense is an error.
pub fn logging() -> Result<bool> {
    // Not a `OnceLock`, which a fork could catch half set.
    static KNOWN: AtomicU8 = AtomicU8::new(UNKNOWN);
    const UNKNOWN: u8 = 2;
    if KNOWN.load(Relaxed) == UNKNOWN {
        KNOWN.store(switch(None, "MAPMOOR_LOG")?.into(), Relaxed);
    }
    Ok(KNOWN.load(Relaxed) == 1)
}

/// Prints `mapmoor: line` on standard error, if `MAPMOOR_LOG` is on.
///
/// It fails only if that variable makes no sense.
pub fn log(line: fmt::Arguments<'_>) -> Result<()> {
    if logging()? {
        print(line);
    }
    Ok(())
}

/// Prints `mapmoor: line` on standard error, in one write, so that ranks' lines do not mix.
pub(crate) fn print(line: fmt::Arguments<'_>) {
    let _no_cancel = sys::thread::NoCancel::new();
    sys::process::write_stderr(format!("mapmoor: {line}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_units_and_fractions_and_0_is_for_ever() {
        for (text, milliseconds) in
            [("60", 60_000), ("0.5", 500), (".25 s", 250), ("250ms", 250), ("1.5 min", 90_000)]
        {
            assert_eq!(parse_timeout(text).unwrap(), Duration::from_millis(milliseconds), "{text}");
        }
        assert_eq!(parse_timeout("0.0 h").unwrap(), Duration::MAX);
        for text in ["-1", "1,5", "inf", "nan s", "1e99", "2 days", "ms"] {
            assert!(parse_timeout(text).is_err(), "{text}");
        }
    }

    #[test]
    fn switches_ignore_case_and_spaces() {
        assert!(parse_switch(" Yes\n").unwrap() && !parse_switch("OFF").unwrap());
        assert!(parse_switch("2").is_err());
    }
}
