//! The small text file that makes an entry's data count, and says what is known about it.
//!
//! Its lines are the format's name, the stamp of the data's file, the reads or `?`, and last the
//! description, which may have lines of its own.

use std::fmt;

use super::reads::Reads;

const FORMAT: &str = "mapmoor cache entry 1";

pub struct Note {
    pub stamp: u128,
    pub reads: Option<Reads>,
    pub description: String,
}

impl Note {
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.splitn(4, '\n');
        lines.next().filter(|&line| line == FORMAT)?;
        let stamp = u128::from_str_radix(lines.next()?, 16).ok()?;
        let reads = match lines.next()? {
            "?" => None,
            line => Some(Reads::parse(line)?),
        };
        Some(Self { stamp, reads, description: lines.next()?.into() })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reads = self.reads.as_ref().map_or("?".into(), Reads::to_string);
        write!(f, "{FORMAT}\n{:x}\n{reads}\n{}", self.stamp, self.description)
    }
}
