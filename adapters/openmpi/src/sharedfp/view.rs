//! Where a view's bytes lie in the file.

use libc::iovec;

/// Blocks that repeat every `extent` bytes from `displacement`. Their bases are offsets.
pub struct View<'a> {
    pub displacement: u64,
    pub blocks: &'a [iovec],
    pub extent: u64,
    pub etype_size: u64,
}

impl View<'_> {
    /// The offset in the file of the view's first byte, if the view has no holes.
    #[inline]
    pub fn start_if_solid(&self) -> Option<u64> {
        let [block] = self.blocks else { return None };
        let start = self.displacement.checked_add(block.iov_base as u64);
        start.filter(|_| block.iov_len as u64 == self.extent)
    }

    /// The start of the etype at a position. The host can address nothing finer.
    #[inline]
    pub fn align(&self, position: u64) -> u64 {
        position - position % self.etype_size
    }

    /// How many of the view's bytes lie before an offset in the file.
    pub fn bytes_before(&self, offset: u64) -> u64 {
        let (offset, extent) = (offset.saturating_sub(self.displacement), self.extent.max(1));
        let share = |block: &iovec| {
            let (span, len) = (offset.saturating_sub(block.iov_base as u64), block.iov_len as u64);
            (span / extent).saturating_mul(len).saturating_add(len.min(span % extent))
        };
        self.blocks.iter().map(share).fold(0, u64::saturating_add)
    }
}
