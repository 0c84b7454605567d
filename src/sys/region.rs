//! Mapped memory that other processes may write at any time.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use memmap2::MmapRaw;

use super::OutBuffer;

/// A mapping, touched only through atomics and [`racy_copy`]. Going out of bounds panics.
pub struct Region {
    start: NonNull<u8>,
    len: usize,
    writable: bool,
    _mapping: Box<dyn Send + Sync>,
}

// SAFETY: the memory belongs to no thread, and no plain reference to it is ever made.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// Wraps `len` bytes at `start`.
    ///
    /// # Safety
    /// They stay readable, and writable if so marked, until `mapping` is dropped.
    pub unsafe fn new(
        start: *mut u8,
        len: usize,
        writable: bool,
        mapping: impl Send + Sync + 'static,
    ) -> Self {
        let start = NonNull::new(start).expect("nothing is mapped at address 0");
        Self { start, len, writable, _mapping: Box::new(mapping) }
    }

    /// Maps zeros that only this process sees.
    pub fn private(len: usize) -> std::io::Result<Self> {
        let mapping = MmapRaw::from(memmap2::MmapMut::map_anon(len)?);
        // SAFETY: the mapping is writable, and lasts until it is dropped.
        Ok(unsafe { Self::new(mapping.as_mut_ptr(), mapping.len(), true, mapping) })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The address of the `len` bytes at `offset`.
    #[inline(always)]
    pub fn at(&self, offset: usize, len: usize) -> NonNull<u8> {
        assert!(offset <= self.len && len <= self.len - offset, "a range outside its mapping");
        // SAFETY: the offset is inside the mapping, or at its end.
        unsafe { self.start.add(offset) }
    }

    /// Copies the bytes at `offset`. Those that another thread is writing may be old or new.
    #[inline]
    pub fn read(&self, offset: usize, mut into: OutBuffer<'_>) {
        let from = self.at(offset, into.len());
        // SAFETY: both ranges are in bounds.
        unsafe { racy_copy(from.as_ptr(), into.as_mut_ptr(), into.len()) }
    }

    #[inline(always)]
    pub fn write(&self, offset: usize, from: &[u8]) {
        assert!(self.writable);
        // SAFETY: both ranges are in bounds.
        unsafe { racy_copy(from.as_ptr(), self.at(offset, from.len()).as_ptr(), from.len()) }
    }

    /// The two little-endian words at `offset`, which is aligned for them.
    #[inline(always)]
    pub fn read_pair(&self, offset: usize) -> [u64; 2] {
        self.get::<[AtomicU64; 2]>(offset).each_ref().map(|word| u64::from_le(word.load(Relaxed)))
    }

    #[inline(always)]
    pub fn write_pair(&self, offset: usize, values: [u64; 2]) {
        let words = self.get::<[AtomicU64; 2]>(offset);
        words.iter().zip(values).for_each(|(word, value)| word.store(value.to_le(), Relaxed));
    }

    /// The `count` values at `offset`.
    #[inline(always)]
    pub fn slice<T: Atomics>(&self, offset: usize, count: usize) -> &[T] {
        let first = self.at(offset, size_of::<T>().saturating_mul(count)).cast::<T>();
        assert!(self.writable && first.is_aligned());
        // SAFETY: the range is in bounds and aligned, and `T` bears any bits and any writer.
        unsafe { slice::from_raw_parts(first.as_ptr(), count) }
    }

    /// The value at `offset`.
    #[inline(always)]
    pub fn get<T: Atomics>(&self, offset: usize) -> &T {
        &self.slice(offset, 1)[0]
    }
}

/// Copies bytes that other threads or processes may be reading or writing. The ranges may overlap.
///
/// A race with `ptr::copy` would be undefined, and Rust has no atomic copy. The C library's
/// `memmove` is machine code that behaves as one, with each byte relaxed. It is called through a
/// pointer that the compiler cannot follow, since it would treat a direct call as `ptr::copy`.
///
/// # Safety
/// Both ranges are mapped, and `to` is writable.
#[inline]
unsafe fn racy_copy(from: *const u8, to: *mut u8, len: usize) {
    type Copy = unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void;
    unsafe extern "C" {
        fn memmove(to: *mut c_void, from: *const c_void, len: usize) -> *mut c_void;
    }
    static MEMMOVE: Copy = memmove;
    // SAFETY: the static is valid, and the caller answers for the ranges.
    unsafe { ptr::read_volatile(&MEMMOVE)(to.cast(), from.cast(), len) };
}

/// A type that can lie in shared memory.
///
/// # Safety
/// It holds only atomic integers, so any bits are valid and may change under a reference.
pub unsafe trait Atomics {}

// SAFETY: an atomic integer.
unsafe impl Atomics for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Atomics for AtomicU32 {}
// SAFETY: an atomic integer, aligned to 8 bytes on every target.
unsafe impl Atomics for AtomicU64 {}
// SAFETY: an array adds nothing to its items.
unsafe impl<T: Atomics, const N: usize> Atomics for [T; N] {}

/// Declares a struct of [`Atomics`] that takes whole cache lines, and is laid out alike in 32-bit
/// and 64-bit processes. Its size is stated, since it is part of a format.
macro_rules! shared_struct {
    ($(#[$doc:meta])* $vis:vis struct $name:ident: $size:literal bytes {
        $($(#[$field_doc:meta])* $field_vis:vis $field:ident: $type:ty,)+
    }) => {
        $(#[$doc])*
        #[repr(C, align(64))]
        $vis struct $name { $($(#[$field_doc])* $field_vis $field: $type,)+ }

        // SAFETY: the bounds admit only fields that are `Atomics` themselves.
        unsafe impl $crate::sys::region::Atomics for $name
        where $($type: $crate::sys::region::Atomics,)+ {}

        const _: () = assert!(size_of::<$name>() == $size);
    };
}

pub(crate) use shared_struct;
