//! The hash that names and identities are made with.
#![forbid(unsafe_code)]

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};

/// A hash that is the same in every process and release.
pub fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = SipHasher13::new();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish128().as_u128()
}
