//! Checked arithmetic on offsets and sizes that callers supply.
#![forbid(unsafe_code)]

use std::ops::Range;

use crate::Result;
use crate::error::error;
use crate::units::Bytes;

/// The `size` bytes at `offset`, if they lie within the first `limit`.
#[inline]
pub fn within(offset: u64, size: u64, limit: u64) -> Result<Range<u64>> {
    match offset.checked_add(size) {
        Some(end) if end <= limit => Ok(offset..end),
        _ => Err(error!(OutOfRange, "{size} bytes at offset {offset} pass the end, at {limit}")),
    }
}

/// `size` as a length in this process's memory.
#[inline]
pub fn addressable(size: u64) -> Result<usize> {
    isize::try_from(size).map(|size| size as usize).map_err(|_| {
        error!(OutOfRange, "{} is more than a {}-bit process can address", Bytes(size), usize::BITS)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_may_end_at_the_limit_but_not_wrap_around() {
        assert_eq!((within(4, 6, 10).unwrap(), within(10, 0, 10).unwrap()), (4..10, 10..10));
        assert!(within(11, 0, 10).is_err() && within(4, u64::MAX - 1, 10).is_err());
    }
}
