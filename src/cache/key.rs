//! An entry's name: a hash of all that its data depends on.

use std::fmt;
use std::sync::Arc;

use super::stamp;
use crate::error::ensure;
use crate::loader::FilePart;
use crate::{Result, hash, sys};

/// So much of each source is hashed too. Images that are built to be reproducible give all their
/// files one time, and a model's head tells much about the rest.
const HEAD: u64 = 64 << 10;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Key(u128);

impl Key {
    pub fn of(sources: &[Arc<FilePart>], recipe: &str) -> Result<Self> {
        let cpu: Vec<_> = sys::cache::cpu_features().into_iter().map(u64::to_le_bytes).collect();
        let mut hashes = vec![
            hash::digest(&[std::env::consts::ARCH.as_bytes(), cpu.as_flattened()]),
            hash::digest(&[recipe.as_bytes()]),
        ];
        for source in sources {
            check_unchanged(source)?;
            let (extent, mut head) = (source.extent(), vec![0; source.size().min(HEAD) as usize]);
            source.read(extent.start, head.as_mut_slice().into())?;
            hashes.push(stamp::of(source.file(), &source.opened().facts)?);
            hashes.push(hash::digest(&[
                &extent.start.to_le_bytes(),
                &extent.end.to_le_bytes(),
                &head,
            ]));
        }
        let bytes: Vec<_> = hashes.into_iter().map(u128::to_le_bytes).collect();
        Ok(Self(hash::digest(&[bytes.as_flattened()])))
    }

    /// The opposite of `to_string`, and of nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self).filter(|key| key.to_string() == text)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Fails if a source's stamp has changed since its loader was opened.
pub fn check_unchanged(source: &FilePart) -> Result<()> {
    let file = source.file();
    ensure!(
        stamp::of(file, &file.metadata()?)? == stamp::of(file, &source.opened().facts)?,
        Mismatch,
        "{source} has changed since it was opened; open it again"
    );
    Ok(())
}

/// Fails if a source could change and keep its stamp, so that nothing made of it may be kept.
pub fn check_at_rest(source: &FilePart) -> Result<()> {
    let opened = source.opened();
    ensure!(
        stamp::blind_for(&opened.facts, opened.at)?.is_zero(),
        InUse,
        "{source} was written only a moment before it was opened; the next start can be kept"
    );
    // Writes through a mapping, and the rest of a long one, need not move the change time.
    ensure!(
        !sys::cache::has_writer(source.file()),
        InUse,
        "{source} is open for writing; close it, or open it only for reading"
    );
    Ok(())
}
