//! Sizes, as messages show them.
#![forbid(unsafe_code)]

use std::fmt;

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
