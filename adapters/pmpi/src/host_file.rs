//! The host's side of an open file.

use std::ffi::c_int;
use std::marker::PhantomData;

use mapmoor_mpi::{Buffer, Handle, Library, Status};
use mapmoor_mpi_io::{Direction, Failure, Host, Outcome, Payload};

/// For the length of one call, whose data lives for `'a`.
pub struct HostFile<'a> {
    mpi: &'static Library,
    handle: Handle,
    call: PhantomData<&'a ()>,
}

impl HostFile<'_> {
    /// # Safety
    /// The file stays open for as long as the result is used.
    #[inline]
    pub unsafe fn new(mpi: &'static Library, handle: Handle) -> Self {
        Self { mpi, handle, call: PhantomData }
    }
}

fn offset_from(call: impl FnOnce(*mut i64) -> c_int) -> Outcome<u64> {
    let mut offset = 0;
    Library::check(call(&mut offset)).map(|()| offset as u64)
}

impl<'a> Host for HostFile<'a> {
    type Data = Buffer<'a>;
    type Request = Handle;

    fn size(&self) -> Outcome<u64> {
        // SAFETY: see `new`.
        offset_from(|size| unsafe { (self.mpi.call.File_get_size)(self.handle, size) })
    }

    fn byte_offset(&self, index: u64) -> Outcome<u64> {
        // SAFETY: see `new`.
        offset_from(|offset| unsafe {
            (self.mpi.call.File_get_byte_offset)(self.handle, index as i64, offset)
        })
    }

    fn position(&self) -> Outcome<u64> {
        // SAFETY: see `new`.
        offset_from(|index| unsafe { (self.mpi.call.File_get_position)(self.handle, index) })
    }

    fn seek(&self, index: u64) -> Outcome {
        let start = self.mpi.constant.MPI_SEEK_SET;
        // SAFETY: see `new`.
        Library::check(unsafe { (self.mpi.call.File_seek)(self.handle, index as i64, start) })
    }

    fn transfer(
        &self,
        way: Direction,
        index: u64,
        payload: Payload<'_, Buffer<'a>>,
    ) -> Outcome<u64> {
        let (call, mut status) = (&self.mpi.call, Status::default());
        let function = if way == Direction::Read { call.File_read_at } else { call.File_write_at };
        // SAFETY: see `new`, and the payload is valid for this way.
        Buffer::lend(self.mpi, payload, |address, count, datatype| unsafe {
            Library::check(function(
                self.handle,
                index as i64,
                address,
                count,
                datatype,
                &mut status,
            ))
        })?;
        Ok(self.mpi.bytes_in(&status))
    }

    fn start_read(&self, index: u64, data: &Buffer<'a>) -> Outcome<Handle> {
        let (start, index) = (self.mpi.call.File_iread_at, index as i64);
        // SAFETY: see `new`. The program keeps the buffer until the request is complete.
        Buffer::lend(self.mpi, Payload::Data(data), |address, count, datatype| unsafe {
            let start = |request| start(self.handle, index, address, count, datatype, request);
            self.mpi.with_handle(0, start).map_err(Failure::Host)
        })
    }
}
