//! The size classes of small blocks, and what room any block needs.
#![forbid(unsafe_code)]

/// The default alignment, and the least that any but a tiny block has: a cache line.
const LINE: usize = 64;
/// The least size and alignment of a block.
pub const GRAIN: usize = 16;
/// Spans are multiples of this, whatever the size of the system's pages.
pub const UNIT: usize = 4096;
/// The largest small block.
const MAX_SLOT: usize = 64 << 10;
/// The most slots in a slab.
pub const MAX_SLOTS: usize = 256;
/// The classes, of which number 0 is not used.
pub const CLASSES: usize = 64;

static SIZES: [u32; CLASSES] = {
    let (mut sizes, mut class) = ([0u32; CLASSES], 1);
    while class < CLASSES {
        let last = sizes[class - 1];
        sizes[class] = last
            + match last {
                ..64 => GRAIN as u32,
                64..512 => LINE as u32,
                512..16384 => 1 << (last.ilog2() - 3),
                _ => UNIT as u32,
            };
        class += 1;
    }
    sizes
};

/// The smallest class that reaches to each grain.
static BY_GRAIN: [u8; MAX_SLOT / GRAIN] = {
    let (mut classes, mut grain, mut class) = ([0; MAX_SLOT / GRAIN], 0, 1);
    while grain < classes.len() {
        class += (grain * GRAIN == SIZES[class] as usize) as usize;
        classes[grain] = class as u8;
        grain += 1;
    }
    classes
};

/// One of the sizes of slot, by a number from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class(u8);

impl Class {
    /// The class of a block, if it is small and the request is valid. Alignment 0 is the default.
    #[inline(always)]
    pub fn of(size: u64, alignment: u64) -> Option<Self> {
        let mask = match alignment {
            0 => LINE as u64 - 1,
            _ if alignment <= UNIT as u64 && alignment & (alignment - 1) == 0 => alignment - 1,
            _ => return None,
        };
        let last = size.wrapping_sub(1) | mask;
        (last < MAX_SLOT as u64).then(|| Self(BY_GRAIN[last as usize / GRAIN]))
    }

    #[inline(always)]
    pub fn numbered(number: u8) -> Option<Self> {
        (1..CLASSES as u8).contains(&number).then_some(Self(number))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (1..CLASSES as u8).map(Self)
    }

    #[inline(always)]
    pub fn number(self) -> u8 {
        self.0
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn size(self) -> usize {
        SIZES[self.index()] as usize
    }

    /// What every slot has. A slab does not remember what was asked for.
    pub fn alignment(self) -> usize {
        UNIT.min(1 << self.size().trailing_zeros())
    }

    /// How many slots a slab has.
    pub fn slots(self) -> usize {
        match self.size() {
            ..LINE => MAX_SLOTS,
            LINE..=1024 => 64,
            1025..=16384 => 16,
            _ => 4,
        }
    }
}

/// What a new block needs. Alignments are powers of two.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Not 0.
    pub size: usize,
    pub alignment: usize,
    /// What the caller asked for, and so must be kept when the block is resized.
    pub asked_alignment: usize,
}

impl Layout {
    /// A block of whole pages also starts on one. Alignment 0 is the default.
    #[inline]
    pub fn new(size: usize, alignment: usize, page_size: usize) -> Self {
        let asked_alignment = if alignment == 0 { LINE } else { alignment };
        let natural = match size {
            _ if size & (page_size - 1) == 0 => page_size,
            _ if size <= LINE - GRAIN => GRAIN,
            _ => LINE,
        };
        Self { size, alignment: asked_alignment.max(natural), asked_alignment }
    }

    /// Another size, at the same alignment.
    pub fn with_size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    #[inline]
    pub fn class(self) -> Option<Class> {
        Class::of(self.size as u64, self.alignment as u64)
    }

    /// The bytes of a hole that it needs: for a small block, those of a whole slab.
    pub fn footprint(self) -> usize {
        self.class().map_or(self.size, |class| class.size() * class.slots()).next_multiple_of(UNIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_holds_its_block_aligned_and_wastes_little() {
        for (size, shift) in (1..=MAX_SLOT).flat_map(|size| (0..=12).map(move |it| (size, it))) {
            let class = Class::of(size as u64, 1 << shift).unwrap();
            let step = if size <= 16 << 10 { LINE.max(size / 8) } else { UNIT };
            assert!(class.alignment() >= 1 << shift, "{size}, {shift}");
            assert!((size..size + step.max(1 << shift)).contains(&class.size()), "{size}, {shift}");
        }
        assert_eq!(Class::all().last().unwrap().size(), MAX_SLOT);
    }
}
