//! Sizes, as users write them and as messages show them.
#![forbid(unsafe_code)]

use std::fmt;

use crate::Result;
use crate::error::error;

/// Shows a size as `100 bytes`, `2 MiB`, or, where a unit would round it, `1.5 MiB (1572865 bytes)`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(bytes) = *self;
        let Some(power) = bytes.checked_ilog(1024).filter(|&power| power > 0) else {
            return write!(f, "{bytes} bytes");
        };
        let name = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
        let unit = 1024u64.pow(power);
        match (bytes / unit, bytes % unit) {
            (whole, 0) => write!(f, "{whole} {name}"),
            (whole, rest) => write!(f, "{whole}.{} {name} ({bytes} bytes)", rest * 10 / unit),
        }
    }
}

/// Text without the spaces and quotes around it, which parameter files and scripts leave in.
pub fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}'))
}

/// Reads a size: decimal, hex (`0x`) or octal (a leading 0), then `k`, `M` or `G` if wanted.
///
/// Case and spaces do not matter, and `M`, `MB` and `MiB` all mean 2²⁰.
pub fn parse_size(text: &str) -> Result<u64> {
    let bad = || error!(InvalidArgument, "{text:?} is not a size such as 2M, 1 GiB or 0x200000");
    let whole = bare(text);
    let (radix, rest) = match whole.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &whole[2..]),
        [b'0', ..] => (8, whole),
        _ => (10, whole),
    };
    let (digits, unit) =
        rest.split_at(rest.find(|c: char| !c.is_digit(radix)).unwrap_or(rest.len()));
    let (shift, tail) = match unit.trim_start().as_bytes() {
        [b'k' | b'K', tail @ ..] => (10, tail),
        [b'm' | b'M', tail @ ..] => (20, tail),
        [b'g' | b'G', tail @ ..] => (30, tail),
        tail => (0, tail),
    };
    let is_unit =
        matches!(tail, [] | [b'b' | b'B']) || shift > 0 && tail.eq_ignore_ascii_case(b"ib");
    if digits.is_empty() || !is_unit {
        return Err(bad());
    }
    let size = u64::from_str_radix(digits, radix).ok().and_then(|n| n.checked_mul(1 << shift));
    size.ok_or_else(|| error!(OutOfRange, "the size {text:?} does not fit in 64 bits"))
}

#[cfg(test)]
mod tests {
    use super::Bytes;

    #[test]
    fn a_size_that_a_unit_would_round_is_also_given_exactly() {
        let shown = [0, 1023, 2 << 20, 1536, u64::MAX].map(|size| Bytes(size).to_string());
        let largest = "15.9 EiB (18446744073709551615 bytes)";
        assert_eq!(shown, ["0 bytes", "1023 bytes", "2 MiB", "1.5 KiB (1536 bytes)", largest]);
    }
}
