//! Which users a segment admits.
#![forbid(unsafe_code)]

use crate::error::{ensure, error};
use crate::{Result, sys};

/// Checked permission bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode(u32);

impl Mode {
    pub const PRIVATE: Self = Self(0o600);

    pub fn new(bits: u32) -> Result<Self> {
        ensure!(
            bits & !0o066 == 0o600,
            InvalidArgument,
            "mode 0{bits:o} is not 0600 plus read or write bits for others, such as 0660"
        );
        Ok(Self(bits))
    }

    /// Reads octal digits, as `chmod` does.
    pub fn parse(text: &str) -> Result<Self> {
        let bits = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8);
        Self::new(bits.map_err(|_| error!(InvalidArgument, "{text:?} is not a mode such as 0660"))?)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// Refuses to put data where `owner` can reach it, unless this mode admits other users.
    pub fn trust(self, owner: u32) -> Result<()> {
        ensure!(
            owner == sys::shared::user() || self != Self::PRIVATE,
            Denied,
            "it belongs to user {owner}; choose another name or key, or share it with mode 0660"
        );
        Ok(())
    }
}
