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

    /// Refuses to put data into another user's segment, with the permissions `bits`, unless this mode
    /// admits all that those do.
    pub fn trust(self, owner: u32, bits: u32) -> Result<()> {
        let user = sys::shared::user();
        // Having opened it shows that this user is in its group, unless this user is root.
        let asked_for = self.0 & if user == 0 { 0o006 } else { 0o066 };
        ensure!(
            owner == user || asked_for != 0 && bits & 0o066 & !self.0 == 0,
            Denied,
            "it belongs to user {owner}, with mode 0{bits:o}; choose another name or key, or ask for a mode that admits that user"
        );
        Ok(())
    }
}
