//! Which users a segment admits.
#![forbid(unsafe_code)]

use crate::Result;
use crate::error::{ensure, error};
use crate::sys::user;

/// The bits that let other users read or write.
const OTHERS: u32 = 0o066;

/// Checked permission bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permissions(u32);

impl Permissions {
    pub const PRIVATE: Self = Self(0o600);

    pub fn new(bits: u32) -> Result<Self> {
        ensure!(
            bits & !OTHERS == 0o600,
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

    /// Refuses to put data into an open segment that has this owner and these permission `bits`,
    /// unless it is this user's, or the caller has asked to admit everyone whom it admits.
    pub fn check_owner(self, owner: u32, bits: u32) -> Result<()> {
        let user = user::id();
        // Having opened it shows that this user is in its group, unless this user is root.
        let admits_owner = self.0 & if user == 0 { 0o006 } else { OTHERS } != 0;
        let admits_all_that_it_does = bits & OTHERS & !self.0 == 0;
        ensure!(
            certain_owner(owner, bits) == Some(user) || admits_owner && admits_all_that_it_does,
            Denied,
            "it belongs to user {owner}, with mode 0{bits:o}; choose another name or key, or ask for a mode that admits that user"
        );
        Ok(())
    }
}

/// The owner of an open file or segment, unless that id stands for several users here. Even then,
/// one that admits nobody else is this user's, or it could not have been opened.
pub fn certain_owner(owner: u32, bits: u32) -> Option<u32> {
    (bits & OTHERS == 0 || !user::is_ambiguous(owner)).then_some(owner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_and_keep_their_owner_s_rights() {
        for text in ["660", "0660", "0o660"] {
            assert_eq!(Permissions::parse(text).unwrap().bits(), 0o660);
        }
        for text in ["0400", "0700", "0668", "rw"] {
            assert!(Permissions::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn another_user_s_segment_is_used_only_if_it_admits_no_more_than_was_asked() {
        let check = |asked, bits| Permissions(asked).check_owner(user::id() + 1, bits).is_ok();
        assert!(check(0o666, 0o666) && check(0o666, 0o660));
        assert!(!check(0o600, 0o666) && !check(0o600, 0o600) && !check(0o660, 0o666));
    }
}
