//! The names under which groups meet.
#![forbid(unsafe_code)]

use std::fmt;
use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};

use crate::error::{Context, ensure};
use crate::{Result, sys};

/// The longest name, in bytes.
pub const MAX_NAME: usize = 255;
const PREFIX: &str = "mapmoor-group-";

/// A back end, and a checked name in it.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Anonymous(Vec<u8>),
    /// With no slash before it.
    Posix(Vec<u8>),
    SystemV(i32),
}

/// A hash that is the same in every process and release.
pub fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = SipHasher13::new();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish128().as_u128()
}

/// Random bits from the system, which forked children do not repeat.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(std::io::Error::other)
        .context(|| "cannot get random bytes")?;
    Ok(bytes)
}

/// Folds a hash into a System V key. 0 and -1 mean "none" to the system and to some hosts.
pub fn key_from(bits: u32) -> i32 {
    (bits >> 1).max(1) as i32
}

fn check(name: &[u8]) -> Result<Vec<u8>> {
    ensure!(!name.is_empty(), InvalidArgument, "the name is empty");
    let len = name.len();
    ensure!(len <= MAX_NAME, OutOfRange, "the name has {len} bytes; the limit is {MAX_NAME}");
    Ok(name.to_vec())
}

impl Place {
    pub fn anonymous(name: &[u8]) -> Result<Self> {
        check(name).map(Self::Anonymous)
    }

    pub fn posix(name: &[u8]) -> Result<Self> {
        let name = check(&name[name.iter().take_while(|&&byte| byte == b'/').count()..])?;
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
            0 => key_from(digest(&[&check(name)?]) as u32),
            key => key,
        }))
    }

    /// The form that control data stores: a letter for the back end, then the name or key.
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

    /// The name of the socket or control file at which ranks find each other. Users' text is not
    /// part of it, so it is short and safe anywhere.
    pub fn address(&self) -> Result<String> {
        let space = match self {
            Self::Anonymous(_) => sys::shared::user().into(),
            Self::Posix(_) => sys::posix::name_space()?,
            Self::SystemV(_) => sys::sysv::key_space()?,
        };
        Ok(format!("{PREFIX}{:032x}", digest(&[&space.to_le_bytes(), &self.encode()])))
    }

    /// Whether [`Self::address`] could have given `text`.
    pub fn is_address(text: &str) -> bool {
        let is_hash =
            |hash: &str| hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.strip_prefix(PREFIX).is_some_and(is_hash)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous(name) => write!(f, "group {:?}", String::from_utf8_lossy(name)),
            Self::Posix(name) => write!(f, "POSIX segment {:?}", String::from_utf8_lossy(name)),
            Self::SystemV(key) => write!(f, "System V segment {key:#010x}"),
        }
    }
}
