//! The calls on an open file. Each gives `None` to have the host carry it out.
//!
//! # Safety
//! Each function takes the arguments of an MPI call, as the program gave them.
#![allow(clippy::missing_safety_doc, reason = "it is the same for all")]

use std::ffi::{CStr, c_char, c_int};
use std::sync::PoisonError;

use mapmoor::internal::NoCancel;
use mapmoor_mpi::{Buffer, Datatype, Handle, Library, Status};
use mapmoor_mpi_io::{Call, Class, Direction, File, Intent, Mode, Outcome, Place, Started, Whence};

use crate::files::{self, Taken, raise};
use crate::host_file::HostFile;

pub type Mpi = &'static Library;

/// How a call tells its result.
#[derive(Clone, Copy)]
pub enum Reply {
    Status(*mut Status),
    Request(*mut Handle),
}

impl Reply {
    #[inline(always)]
    unsafe fn give(self, mpi: Mpi, handle: Handle, outcome: Outcome<Started<Handle>>) -> c_int {
        // SAFETY: see the top of the file.
        unsafe {
            let outcome = match self {
                Self::Status(status) => {
                    mpi.set_status(
                        status,
                        if let Ok(Started::Done(bytes)) = outcome { bytes } else { 0 },
                    );
                    outcome.map(drop)
                }
                Self::Request(to) => {
                    let request = outcome.and_then(|started| match started {
                        Started::Done(bytes) => mpi.finished_request(bytes),
                        Started::UnderWay(request) => Ok(request),
                    });
                    mpi.write_handle(to, request.unwrap_or(mpi.object.MPI_REQUEST_NULL));
                    request.map(drop)
                }
            };
            raise(mpi, handle, outcome)
        }
    }

    #[inline(always)]
    fn is_missing(self) -> bool {
        matches!(self, Self::Request(to) if to.is_null())
    }
}

/// Runs a call that may reach the system, where `pthread_cancel` would otherwise act.
unsafe fn on_file<'a, T>(
    mpi: Mpi,
    handle: Handle,
    call: impl FnOnce(&Taken, &HostFile<'a>) -> T,
) -> Option<T> {
    // SAFETY: see the top of the file.
    unsafe {
        files::with(mpi, handle, |taken, host| {
            let _no_cancel = NoCancel::new();
            call(taken, host)
        })
    }
}

/// The same for a call that has no more to give than its code.
unsafe fn simply<'a>(
    mpi: Mpi,
    handle: Handle,
    call: impl FnOnce(&File, &HostFile<'a>) -> Outcome,
) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        on_file(mpi, handle, |taken, host| call(&taken.file, host)).map(|it| raise(mpi, handle, it))
    }
}

/// A call of the host's that needs the file to be current, and perhaps its individual pointer.
#[inline(never)]
pub unsafe fn flush_first(mpi: Mpi, handle: Handle, place: Place) -> Option<c_int> {
    let prepare = |taken: &Taken, host: &HostFile<'_>| {
        let flushed = taken.file.flush();
        if let Place::Individual = place {
            flushed.and(taken.file.yield_pointer(host))
        } else {
            flushed
        }
    };
    // SAFETY: see the top of the file.
    unsafe {
        files::with(mpi, handle, prepare)?.err().map(|failure| raise(mpi, handle, Err(failure)))
    }
}

#[inline(always)]
pub unsafe fn write(
    mpi: Mpi,
    handle: Handle,
    call: Call,
    place: Place,
    data: Buffer<'_>,
    reply: Reply,
) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        let written = files::with(
            mpi,
            handle,
            #[inline(always)]
            |taken, host| {
                if reply.is_missing() { None } else { taken.file.write(host, call, place, &data) }
            },
        );
        match written? {
            Some(written) => Some(reply.give(mpi, handle, written.map(Started::Done))),
            None => flush_first(mpi, handle, place),
        }
    }
}

#[inline(always)]
pub unsafe fn shared(
    mpi: Mpi,
    handle: Handle,
    way: Direction,
    is_ordered: bool,
    data: Buffer<'_>,
    reply: Reply,
) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        if way == Direction::Write && !reply.is_missing() {
            let held = files::with(
                mpi,
                handle,
                #[inline(always)]
                |taken, _| taken.file.hold_shared(is_ordered, &data),
            );
            if let Some(held) = held? {
                return Some(reply.give(mpi, handle, held.map(Started::Done)));
            }
        }
        shared_now(mpi, handle, way, is_ordered, data, reply)
    }
}

#[inline(never)]
unsafe fn shared_now(
    mpi: Mpi,
    handle: Handle,
    way: Direction,
    is_ordered: bool,
    data: Buffer<'_>,
    reply: Reply,
) -> Option<c_int> {
    let transfer = |Taken { file, .. }: &Taken, host: &_| match reply {
        Reply::Status(_) => file.transfer(host, way, is_ordered, &data).map(Started::Done),
        Reply::Request(_) => file.start(host, way, &data),
    };
    // SAFETY: see the top of the file.
    unsafe {
        if reply.is_missing() {
            return simply(mpi, handle, |_, _| Err(Class::Request.into()));
        }
        on_file(mpi, handle, transfer).map(|outcome| reply.give(mpi, handle, outcome))
    }
}

pub unsafe fn begin(mpi: Mpi, handle: Handle, way: Direction, data: Buffer<'_>) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe { simply(mpi, handle, |file, host| file.begin(host, way, &data)) }
}

pub unsafe fn end(mpi: Mpi, handle: Handle, way: Direction, status: *mut Status) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        simply(mpi, handle, |file, _| file.end(way).map(|bytes| mpi.set_status(status, bytes)))
    }
}

pub unsafe fn seek_shared(mpi: Mpi, handle: Handle, offset: i64, whence: c_int) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe { simply(mpi, handle, |file, host| file.seek(host, offset, mpi.whence(whence))) }
}

pub unsafe fn get_position_shared(mpi: Mpi, handle: Handle, offset: *mut i64) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        simply(mpi, handle, |file, _| {
            *offset.as_mut().ok_or(Class::Arg)? = file.position()? as i64;
            Ok(())
        })
    }
}

/// `MPI_File_seek` and `MPI_File_get_position`, which have no `whence`.
pub unsafe fn use_pointer(mpi: Mpi, handle: Handle, whence: Option<c_int>) -> Option<c_int> {
    let prepare = |file: &File, host: &HostFile<'_>| {
        let is_from_end = whence.and_then(|whence| mpi.whence(whence)) == Some(Whence::End);
        if is_from_end || whence.is_some() && file.service().mode == Mode::On {
            file.flush()?;
        }
        file.yield_pointer(host)
    };
    // SAFETY: see the top of the file.
    unsafe { simply(mpi, handle, prepare).filter(|&code| code != 0) }
}

pub unsafe fn set_view(
    mpi: Mpi,
    handle: Handle,
    mut displacement: i64,
    [etype, filetype, info]: [Handle; 3],
    representation: *const c_char,
) -> Option<c_int> {
    let ([etype, filetype, info], numbers) =
        ([etype, filetype, info].map(|it| mpi.handle(it)), &mpi.constant);
    // SAFETY: see the top of the file.
    unsafe {
        let is_native = !representation.is_null() && CStr::from_ptr(representation) == c"native";
        let set = |taken: &Taken, host: &HostFile<'_>| {
            let is_sequential = taken.mode & numbers.MPI_MODE_SEQUENTIAL != 0;
            if is_sequential && displacement == numbers.MPI_DISPLACEMENT_CURRENT.into() {
                displacement = taken.file.current_displacement(host)? as i64;
            }
            let plain = is_native.then_some((displacement, [etype, filetype, info]));
            let last = || taken.view.lock().unwrap_or_else(PoisonError::into_inner);
            let is_type = |it| it != 0 && it != mpi.object.MPI_DATATYPE_NULL;
            let intent = match plain {
                Some(_) if plain == *last() => Intent::Unchanged,
                Some(_) if is_type(filetype) && Datatype::new(mpi, filetype).is_dense() => {
                    Intent::Plain
                }
                _ => Intent::Other,
            };
            taken.file.set_view(host, intent, || {
                Library::check((mpi.call.File_set_view)(
                    handle,
                    displacement,
                    etype,
                    filetype,
                    representation,
                    info,
                ))?;
                let [etype, filetype] = [etype, filetype].map(|it| Datatype::new(mpi, it));
                *last() = plain.filter(|_| etype.raw_size().and(filetype.raw_size()).is_some());
                Ok(etype.view_with(displacement as u64, filetype, CStr::from_ptr(representation)))
            })
        };
        on_file(mpi, handle, set).map(|outcome| raise(mpi, handle, outcome))
    }
}

pub unsafe fn sync(mpi: Mpi, handle: Handle, host: &dyn Fn() -> c_int) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe { simply(mpi, handle, |file, _| file.sync().and(Library::check(host()))) }
}

pub unsafe fn set_atomicity(
    mpi: Mpi,
    handle: Handle,
    flag: c_int,
    host: &dyn Fn() -> c_int,
) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe {
        simply(mpi, handle, |file, _| file.set_atomicity(flag != 0, || Library::check(host())))
    }
}

/// The host was not told of `MPI_MODE_SEQUENTIAL`.
pub unsafe fn get_amode(mpi: Mpi, handle: Handle, mode: *mut c_int) -> Option<c_int> {
    // SAFETY: see the top of the file.
    unsafe { *mode.as_mut()? = files::with(mpi, handle, |taken, _| taken.mode)? };
    Some(0)
}

pub unsafe fn get_info(
    mpi: Mpi,
    handle: Handle,
    info: *mut Handle,
    host: &dyn Fn() -> c_int,
) -> Option<c_int> {
    // SAFETY: see the top of the file. The host has made the hints if it succeeds.
    unsafe {
        let mode = files::with(mpi, handle, |taken, _| taken.file.service().mode)?;
        let code = host();
        if code == 0 {
            crate::open::report_hint(mpi, mode, mpi.read_handle(info));
        }
        Some(code)
    }
}
