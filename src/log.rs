//! The library's own use of the log, which never makes a call fail.
#![forbid(unsafe_code)]

use crate::{Result, settings};

/// `log!("format", ...)` prints a line if `MAPMOOR_LOG` is on.
macro_rules! log {
    ($($line:tt)+) => {
        if $crate::log::is_on() {
            $crate::settings::print(format_args!($($line)+));
        }
    };
}

pub(crate) use log;

pub fn is_on() -> bool {
    settings::logging().unwrap_or(false)
}

/// Fails if `MAPMOOR_LOG` makes no sense. Whatever opens something calls this first, since the user
/// would otherwise wonder why the log is empty.
pub fn check_setting() -> Result<()> {
    settings::logging().map(drop)
}
