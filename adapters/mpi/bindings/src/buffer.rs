//! The data of one call.

use std::ffi::{c_int, c_void};
use std::slice;
use std::sync::OnceLock;

use mapmoor_mpi_io::{Class, Data, Outcome, Payload, Shape};

use crate::datatype::{Datatype, EXTERNAL32};
use crate::library::{Handle, Library};
use crate::readable::is_readable;

/// A buffer, a count and a datatype, as the program gave them.
pub struct Buffer<'a> {
    mpi: &'a Library,
    address: *mut c_void,
    count: i64,
    datatype: Handle,
}

impl<'a> Buffer<'a> {
    /// # Safety
    /// They are a call's arguments, and stay valid for `'a`: wrong only in ways that MPI must detect,
    /// and writable if the call reads the file.
    #[inline]
    pub unsafe fn new(
        mpi: &'a Library,
        address: *mut c_void,
        count: i64,
        datatype: Handle,
    ) -> Self {
        Self { mpi, address, count, datatype: mpi.handle(datatype) }
    }

    /// Lends `call` the address, count and datatype with which the host is to move a payload.
    pub fn lend<T>(
        mpi: &Library,
        payload: Payload<'_, Self>,
        call: impl FnOnce(*mut c_void, c_int, Handle) -> Outcome<T>,
    ) -> Outcome<T> {
        let (address, count, datatype) = match payload {
            Payload::Data(data) => (data.address, data.count, data.datatype),
            Payload::Bytes(bytes) => {
                (bytes.as_mut_ptr().cast(), bytes.len() as i64, mpi.object.MPI_BYTE)
            }
        };
        if let Ok(count) = count.try_into() {
            return call(address, count, datatype);
        }
        // As one item of a larger type, since MPICH 4.0 aborts in its large-count file calls.
        let contiguous = mpi.call.Type_contiguous_c.ok_or(Class::Count)?;
        // SAFETY: see `new`. MPI lets a type be freed while a request still uses it.
        unsafe {
            let whole = mpi.with_handle(0, |made| match contiguous(count, datatype, made) {
                0 => (mpi.call.Type_commit)(made),
                code => code,
            });
            let whole = whole.map_err(|_| Class::Count)?;
            let outcome = call(address, 1, whole);
            let _ = mpi.with_handle(whole, |own| (mpi.call.Type_free)(own));
            outcome
        }
    }

    #[inline(always)]
    fn datatype(&self) -> Outcome<Datatype<'a>> {
        if self.datatype == 0 || self.datatype == self.mpi.object.MPI_DATATYPE_NULL {
            return Err(Class::Type.into());
        }
        // SAFETY: see `new`.
        Ok(unsafe { Datatype::new(self.mpi, self.datatype) })
    }

    fn small_count(&self) -> Outcome<c_int> {
        Ok(self.count.try_into().map_err(|_| Class::Count)?)
    }

    /// Packs `count` items. It is refused if the type is not committed.
    fn pack(&self, from: *mut c_void, count: c_int, into: &mut [u8]) -> bool {
        let Some(comm) = packing_comm(self.mpi) else { return false };
        let (to, room) = (into.as_mut_ptr().cast(), into.len() as c_int);
        // SAFETY: see `new`, and `into` has that room.
        unsafe { (self.mpi.call.Pack)(from, count, self.datatype, to, room, &mut 0, comm) == 0 }
    }

    /// Whether the CPU can read the data of a derived type. MPICH cannot pack from `MPI_BOTTOM`.
    fn is_reachable(&self, datatype: Datatype<'_>) -> bool {
        let (data, extent) = datatype.span();
        let last_item = (self.count - 1).wrapping_mul(extent.end.wrapping_sub(extent.start));
        let at = |offset: i64| self.address.addr().wrapping_add(offset as usize);
        !self.address.is_null()
            && is_readable(at(data.start), at(last_item.wrapping_add(data.end - 1)))
    }

    #[cold]
    fn packed(&self, datatype: Datatype<'_>) -> Option<Vec<u8>> {
        let mut packed = vec![0; self.count as usize * datatype.size() as usize];
        let count = self.small_count().ok()?;
        let is_done = packed.is_empty()
            || self.is_reachable(datatype) && self.pack(self.address, count, &mut packed);
        is_done.then_some(packed)
    }

    #[cold]
    fn derived_size(&self, datatype: Datatype<'_>) -> Outcome<u64> {
        // Packing nothing is how to ask whether a type is committed.
        let mut none = [0; 2];
        let is_committed =
            packing_comm(self.mpi).is_none() || self.pack(none.as_mut_ptr().cast(), 0, &mut [0]);
        if is_committed { Ok(datatype.size()) } else { Err(Class::Type.into()) }
    }
}

impl Data for Buffer<'_> {
    #[inline(always)]
    fn size(&self) -> Outcome<u64> {
        let datatype = self.datatype()?;
        let size = match datatype.raw_size() {
            Some(_) if self.address.is_null() && self.count > 0 => return Err(Class::Buffer.into()),
            Some(size) => size,
            None => self.derived_size(datatype)?,
        };
        let bytes = self.count.checked_mul(size as i64).filter(|_| self.count >= 0);
        Ok(bytes.ok_or(Class::Count)? as u64)
    }

    #[inline(always)]
    fn with_bytes<T>(&self, borrower: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (datatype, packed) = (self.datatype().ok().filter(|_| self.count >= 0)?, &mut None);
        let bytes = match datatype.raw_size().map(|size| self.count as usize * size as usize) {
            Some(0) => &[],
            Some(len) => {
                let start = self.address.addr();
                // SAFETY: see `new`, and the memory is the CPU's.
                let lend = || unsafe { slice::from_raw_parts(self.address.cast(), len) };
                is_readable(start, start.wrapping_add(len - 1)).then(lend)?
            }
            None => packed.insert(self.packed(datatype)?).as_slice(),
        };
        Some(borrower(bytes))
    }

    fn external_size(&self) -> Outcome<u64> {
        let datatype = self.datatype()?;
        let size = match datatype.raw_size() {
            // This does not touch the buffer.
            Some(_) => Some(datatype.view(Shape::Foreign, true).etype_size),
            // SAFETY: see `new`.
            None => unsafe { datatype.external_size_of(self.address) },
        };
        Ok(size.ok_or(Class::Conversion)?.checked_mul(self.items()).ok_or(Class::Count)?)
    }

    fn to_external(&self, into: &mut [u8]) -> Outcome {
        let (pack, count) = (self.mpi.call.Pack_external, self.small_count()?);
        let (to, room) = (into.as_mut_ptr().cast(), into.len() as isize);
        // SAFETY: see `new`, and `into` has that room.
        converted(unsafe {
            pack(EXTERNAL32.as_ptr(), self.address, count, self.datatype, to, room, &mut 0)
        })
    }

    fn fill_from_external(&self, from: &[u8], items: u64) -> Outcome {
        let (unpack, items) =
            (self.mpi.call.Unpack_external, self.small_count()?.min(items as c_int));
        let (from, len) = (from.as_ptr().cast_mut().cast(), from.len() as isize);
        // SAFETY: see `new`. The host only reads `from`.
        converted(unsafe {
            unpack(EXTERNAL32.as_ptr(), from, len, &mut 0, self.address, items, self.datatype)
        })
    }

    fn items(&self) -> u64 {
        self.count as u64
    }
}

/// A communicator of this process alone whose errors return, which `MPI_Pack` needs. It is made when
/// a derived type is first used. Without one, such data goes to the host.
fn packing_comm(mpi: &Library) -> Option<Handle> {
    static COMM: OnceLock<Option<Handle>> = OnceLock::new();
    *COMM.get_or_init(|| {
        mpi.has_world().then_some(())?;
        let call = &mpi.call;
        // SAFETY: MPI is initialised. Unlike a duplicate, a split calls none of the program's
        // functions for attributes.
        unsafe {
            let made =
                mpi.with_handle(0, |to| (call.Comm_split)(mpi.object.MPI_COMM_SELF, 0, 0, to)).ok();
            made.inspect(|&comm| _ = (call.Comm_set_errhandler)(comm, mpi.object.MPI_ERRORS_RETURN))
        }
    })
}

fn converted(code: c_int) -> Outcome {
    if code == 0 { Ok(()) } else { Err(Class::Conversion.into()) }
}
