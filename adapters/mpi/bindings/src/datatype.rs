//! What the engine needs to know of a datatype.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmoor_mpi_io::{Shape, View};

use crate::library::{Handle, Library};

pub const EXTERNAL32: &CStr = c"external32";

/// Raw types that have been seen, each as its handle << 8 | its size. Only a predefined type can be
/// remembered: another's handle may come to mean something else.
static RAW: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// A datatype that lives for `'a`.
#[derive(Clone, Copy)]
pub struct Datatype<'a> {
    pub(crate) mpi: &'a Library,
    pub(crate) handle: Handle,
}

impl<'a> Datatype<'a> {
    /// # Safety
    /// The handle is a datatype's, and stays so for `'a`.
    #[inline]
    pub unsafe fn new(mpi: &'a Library, handle: Handle) -> Self {
        Self { mpi, handle }
    }

    pub(crate) fn size(self) -> u64 {
        let mut size = 0;
        // SAFETY: see `new`.
        unsafe { (self.mpi.call.Type_size_x)(self.handle, &mut size) };
        size.max(0) as u64
    }

    /// Its size, if it is predefined and without padding: an array of it is its own bytes, in order.
    #[inline(always)]
    pub fn raw_size(self) -> Option<u64> {
        let handle = self.handle as u64;
        let entry = &RAW[(handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize];
        match entry.load(Relaxed) {
            known if known >> 8 == handle => Some(known & 255),
            _ => self.find_raw_size(entry),
        }
    }

    #[cold]
    fn find_raw_size(self, entry: &AtomicU64) -> Option<u64> {
        let (call, mut kind) = (&self.mpi.call, -1);
        // SAFETY: see `new`.
        unsafe {
            match call.Type_get_envelope_c {
                Some(get) => get(self.handle, &mut 0, &mut 0, &mut 0, &mut 0, &mut kind),
                None => (call.Type_get_envelope)(self.handle, &mut 0, &mut 0, &mut 0, &mut kind),
            }
        };
        let is_raw = kind == self.mpi.constant.MPI_COMBINER_NAMED && self.is_dense();
        is_raw.then(|| self.size()).inspect(|&size| {
            if size < 256 && (self.handle as u64) < 1 << 56 {
                entry.store((self.handle as u64) << 8 | size, Relaxed);
            }
        })
    }

    /// The bytes from an item's address that hold its data, and the distance between items.
    pub(crate) fn span(self) -> (Range<i64>, Range<i64>) {
        let [mut start, mut len, mut lower, mut extent] = [0; 4];
        // SAFETY: see `new`.
        unsafe {
            (self.mpi.call.Type_get_true_extent_x)(self.handle, &mut start, &mut len);
            (self.mpi.call.Type_get_extent_x)(self.handle, &mut lower, &mut extent);
        }
        (start..start.wrapping_add(len), lower..lower.wrapping_add(extent))
    }

    /// Whether copies of it cover every byte from 0, in any order.
    pub fn is_dense(self) -> bool {
        let all = 0..self.size() as i64;
        !all.is_empty() && self.span() == (all.clone(), all)
    }

    /// The size of one item in external32. It converts one, since Open MPI's
    /// `MPI_Pack_external_size` gives the size in memory.
    ///
    /// # Safety
    /// There is an item at `item`.
    pub(crate) unsafe fn external_size_of(self, item: *mut c_void) -> Option<u64> {
        // No predefined type more than doubles.
        let (mut packed, room, mut size) = (Vec::<u8>::new(), 2 * self.size() as usize + 1, 0);
        packed.try_reserve_exact(room).ok()?;
        let (pack, into) = (self.mpi.call.Pack_external, packed.as_mut_ptr().cast());
        // SAFETY: as above, and the buffer has that room.
        let code = unsafe {
            pack(EXTERNAL32.as_ptr(), item, 1, self.handle, into, room as isize, &mut size)
        };
        (code == 0).then_some(size as u64)
    }

    /// The view that has this etype. `shape` is what the filetype makes of it.
    pub fn view(self, shape: Shape, is_external32: bool) -> View {
        let external_size = || {
            let (data, _) = self.span();
            let mut blank = vec![0u8; usize::try_from(data.end - data.start).ok()? + 1];
            // SAFETY: the item's data lies in the vector.
            unsafe {
                self.external_size_of(
                    blank.as_mut_ptr().wrapping_offset(-data.start as isize).cast(),
                )
            }
        };
        let in_memory = self.size();
        let size = if is_external32 { external_size().unwrap_or(0) } else { in_memory };
        let shape = if size == 0 { Shape::Empty } else { shape };
        View { shape, etype_size: size.max(1), is_external32, is_resized: size != in_memory }
    }

    /// The view that `MPI_File_set_view` makes of this etype and these arguments.
    pub fn view_with(self, displacement: u64, filetype: Self, representation: &CStr) -> View {
        let is = |name: &CStr| representation.to_bytes().eq_ignore_ascii_case(name.to_bytes());
        let shape = match () {
            () if filetype.size() == 0 => Shape::Empty,
            () if !is(c"native") && !is(EXTERNAL32) => Shape::Foreign,
            () if filetype.is_dense() => Shape::Solid(displacement),
            () if self.is_dense() => Shape::Holey,
            () => Shape::Foreign,
        };
        self.view(shape, is(EXTERNAL32))
    }
}
