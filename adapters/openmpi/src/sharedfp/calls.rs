//! The table of calls on an open file. The host passes its file, and its caller's arguments.

use std::ffi::{c_int, c_void};

use mapmoor_mpi::Buffer;
use mapmoor_mpi_io::{Class, Direction, Started, Whence};

use super::mirror::*;
use super::open::{self, call_on_file};

type ReadBuffer = *mut c_void;
type WriteBuffer = *const c_void;

pub static MODULE: mca_sharedfp_base_module_t = mca_sharedfp_base_module_t {
    sharedfp_module_init: open::init,
    sharedfp_module_finalize: open::nothing,
    sharedfp_seek: seek,
    sharedfp_get_position: get_position,
    sharedfp_read: blocking::<ReadBuffer, false>,
    sharedfp_read_ordered: blocking::<ReadBuffer, true>,
    sharedfp_read_ordered_begin: begin::<ReadBuffer>,
    sharedfp_read_ordered_end: end::<ReadBuffer>,
    sharedfp_iread: nonblocking::<ReadBuffer>,
    sharedfp_write: blocking::<WriteBuffer, false>,
    sharedfp_write_ordered: blocking::<WriteBuffer, true>,
    sharedfp_write_ordered_begin: begin::<WriteBuffer>,
    sharedfp_write_ordered_end: end::<WriteBuffer>,
    sharedfp_iwrite: nonblocking::<WriteBuffer>,
    sharedfp_file_open: open::open,
    sharedfp_file_close: open::close,
};

/// A user's buffer, whose type says which way the data moves.
trait Address: Copy {
    const WAY: Direction;
    fn get(self) -> *mut c_void;
}

impl Address for ReadBuffer {
    const WAY: Direction = Direction::Read;
    fn get(self) -> *mut c_void {
        self
    }
}

impl Address for WriteBuffer {
    const WAY: Direction = Direction::Write;
    fn get(self) -> *mut c_void {
        self.cast_mut()
    }
}

/// The host asks for bytes, and divides them by its own size of an etype.
unsafe extern "C" fn get_position(fh: Handle, bytes: *mut MPI_Offset) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            state.file.position().map(|index| bytes.write((index * host.etype_size()) as i64))
        })
    }
}

unsafe extern "C" fn seek(fh: Handle, etypes: MPI_Offset, whence: c_int) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            let whence = host.mpi.library.whence(whence);
            match state.own_seeks.replace(state.own_seeks.get().saturating_sub(1)) {
                1.. if whence == Some(Whence::Start) => {
                    state.file.seek_as_first_rank(host, etypes, whence)
                }
                _ => state.file.seek(host, etypes, whence),
            }
        })
    }
}

unsafe extern "C" fn blocking<A: Address, const IS_ORDERED: bool>(
    fh: Handle,
    buffer: A,
    count: c_int,
    datatype: Type,
    status: *mut Status,
) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            let library = host.mpi.library;
            let data = Buffer::new(library, buffer.get(), count.into(), datatype as usize);
            let moved = state.file.transfer(host, A::WAY, IS_ORDERED, &data);
            library.set_status(status.cast(), moved.unwrap_or(0));
            moved.map(drop)
        })
    }
}

unsafe extern "C" fn nonblocking<A: Address>(
    fh: Handle,
    buffer: A,
    count: c_int,
    datatype: Type,
    request: *mut Request,
) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            let library = host.mpi.library;
            let data = Buffer::new(library, buffer.get(), count.into(), datatype as usize);
            let started = match state.file.start(host, A::WAY, &data)? {
                Started::Done(bytes) => library.finished_request(bytes)?,
                Started::UnderWay(request) => request,
            };
            request.write(started as Request);
            Ok(())
        })
    }
}

unsafe extern "C" fn begin<A: Address>(
    fh: Handle,
    buffer: A,
    count: c_int,
    datatype: Type,
) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            if host.is_in_split() {
                return Err(Class::Split.into());
            }
            let data = Buffer::new(host.mpi.library, buffer.get(), count.into(), datatype as usize);
            state.file.begin(host, A::WAY, &data).map(|()| host.set_in_split(true))
        })
    }
}

unsafe extern "C" fn end<A: Address>(fh: Handle, _: A, status: *mut Status) -> c_int {
    // SAFETY: see the top of the file.
    unsafe {
        call_on_file(fh, |state, host| {
            host.mpi.library.set_status(status.cast(), state.file.end(A::WAY)?);
            host.set_in_split(false);
            Ok(())
        })
    }
}
