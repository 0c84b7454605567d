//! What a segment is called.
#![forbid(unsafe_code)]

use std::fmt;

use crate::error::{Context, ensure};
use crate::sys::portable;
use crate::{Result, hash};

/// The longest name, in bytes.
pub const MAX_NAME: usize = 255;

/// A back end, and a checked name in it.
#[derive(Clone, Debug, PartialEq)]
pub enum SegmentName {
    /// Known only to mapmoor: the system has no name for such a segment.
    Anonymous(Vec<u8>),
    /// With no slash before it.
    Posix(Vec<u8>),
    SystemV(i32),
}

/// A name that no other segment has, in any back end.
pub fn unique_name() -> Result<String> {
    Ok(format!("/mapmoor-{:020x}", u128::from_ne_bytes(random()?) >> 48))
}

/// A System V key that is most likely free.
pub fn random_key() -> Result<i32> {
    random().map(u32::from_ne_bytes).map(key_from)
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    portable::random().context(|| "cannot get random bytes")
}

/// Makes a positive key. 0 and -1 mean "none" to the system and to some hosts.
fn key_from(bits: u32) -> i32 {
    (bits >> 1).max(1) as i32
}

pub fn check(name: &[u8]) -> Result<Vec<u8>> {
    ensure!(!name.is_empty(), InvalidArgument, "the name is empty");
    let len = name.len();
    ensure!(len <= MAX_NAME, OutOfRange, "the name has {len} bytes; the limit is {MAX_NAME}");
    Ok(name.to_vec())
}

impl SegmentName {
    pub fn anonymous(name: &[u8]) -> Result<Self> {
        check(name).map(Self::Anonymous)
    }

    pub fn posix(name: &[u8]) -> Result<Self> {
        let slashes = name.iter().take_while(|&&byte| byte == b'/').count();
        let name = check(&name[slashes..])?;
        ensure!(
            !name.contains(&b'/') && !name.contains(&0) && name != b"." && name != b"..",
            InvalidArgument,
            "{:?} is no POSIX name, which is a file name with no folder",
            String::from_utf8_lossy(&name)
        );
        Ok(Self::Posix(name))
    }

    /// The segment with this key, or, for key 0, with one made from the name.
    pub fn system_v(name: &[u8], key: i32) -> Result<Self> {
        Ok(Self::SystemV(match key {
            0 => key_from(hash::digest(&[&check(name)?]) as u32),
            key => key,
        }))
    }

    /// The form in which it is stored: a letter for the back end, then the name or key.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Anonymous(name) => [b"a", &name[..]].concat(),
            Self::Posix(name) => [b"p", &name[..]].concat(),
            Self::SystemV(key) => [b"v", &key.to_le_bytes()[..]].concat(),
        }
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first()? {
            (b'a', name) => Self::anonymous(name).ok(),
            (b'p', name) => Self::posix(name).ok(),
            (b'v', key) => Self::system_v(b"", i32::from_le_bytes(key.try_into().ok()?)).ok(),
            _ => None,
        }
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous(name) => write!(f, "group {:?}", String::from_utf8_lossy(name)),
            Self::Posix(name) => write!(f, "POSIX segment {:?}", String::from_utf8_lossy(name)),
            Self::SystemV(key) => write!(f, "System V segment {key:#010x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_survives_being_stored(name: Vec<u8>, key: i32) {
            let names = [
                SegmentName::anonymous(&name),
                SegmentName::posix(&name),
                SegmentName::system_v(&name, key),
                SegmentName::system_v(&name, 0),
            ];
            for name in names.into_iter().flatten() {
                prop_assert_eq!(SegmentName::decode(&name.encode()), Some(name));
            }
        }
    }

    #[test]
    fn no_key_means_none() {
        assert_eq!([0, 1, u32::MAX].map(key_from), [1, 1, i32::MAX]);
    }
}
