//! Defaults from the environment, for programs that cannot pass options, and the log.
//!
//! Letter case and surrounding spaces do not matter, and an empty variable is an unset one.
//! A setuid program ignores them all.
#![forbid(unsafe_code)]

use std::fmt;
use std::io::Write;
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

/// Reads the variable `name`, if it is set. `parse` gets it trimmed and in lower case.
pub(crate) fn get<T>(name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let Some(value) = std::env::var_os(name).filter(|_| !sys::process::is_setuid()) else {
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

/// How long a group waits for its ranks: the option, or else `MAPMOOR_TIMEOUT`, or else a minute.
pub(crate) fn timeout(option: Option<Duration>) -> Result<Duration> {
    let default = || Ok(get("MAPMOOR_TIMEOUT", parse_timeout)?.unwrap_or(Duration::from_secs(60)));
    option.map_or_else(default, Ok)
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let bad = || error!(InvalidArgument, "{text:?} is not a time such as 60, 0.5, 250ms or 2min");
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let milliseconds = match &text[number.len()..] {
        "ms" => 1,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1000,
        "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
        "h" | "hour" | "hours" => 3_600_000,
        _ => return Err(bad()),
    };
    // In integers, since reading a float would add 15 KB to the library.
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    let digits: u64 = [whole, fraction].concat().parse().map_err(|_| bad())?;
    let scale = 10u32.checked_pow(fraction.len() as u32).ok_or_else(bad)?;
    match digits {
        0 => Ok(Duration::MAX),
        _ => Ok(Duration::from_millis(digits).checked_mul(milliseconds).ok_or_else(bad)? / scale),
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
/// Whatever opens something calls this and passes its error on, so that a bad `MAPMOOR_LOG` is
/// noticed. Call it before the step that cannot be undone.
pub fn log(line: fmt::Arguments<'_>) -> Result<()> {
    if logging()? {
        print(line);
    }
    Ok(())
}

/// Prints `mapmoor: line` on standard error, in one write, so that ranks' lines do not mix.
pub(crate) fn print(line: fmt::Arguments<'_>) {
    let _ = sys::process::Stderr.write_all(format!("mapmoor: {line}\n").as_bytes());
}
