//! Every exported function. Each has its `MPI_` name, and its `PMPI_` name for Fortran's bindings.
//!
//! The caller may belong to any MPI, so handles are taken as whole words, and reach it as they came.

use std::ffi::{c_char, c_int, c_void};

use mapmoor_mpi::{Buffer, Handle, Status};
use mapmoor_mpi_io::Call::{Collective, Independent, NonblockingCollective};
use mapmoor_mpi_io::Direction::{Read, Write};
use mapmoor_mpi_io::Mode;
use mapmoor_mpi_io::Place::{At, Individual};

use crate::calls::{self, Reply};
use crate::fatal::{self, Object};
use crate::next::Next;
use crate::{endings, open};

/// What a call gives if there is no MPI to take it. It is an error in every ABI.
const NO_FUNCTION: c_int = 16;

/// Defines one symbol. In an MPI that the layer serves it runs the body, which is given the library
/// and the call as the host would get it. If that gives `None`, the host gets it.
macro_rules! symbol {
    ($name:expr, ($($argument:ident: $type:ty),*), $count:expr, |$mpi:pat_param, $host:pat_param| $body:expr) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn entry($($argument: $type),*) -> c_int {
                static NEXT: Next = Next::new(concat!($name, "\0"));
                type Function = unsafe extern "C-unwind" fn($($type),*) -> c_int;
                // SAFETY: the function of that name has these parameters, and the program has given
                // them as MPI asks.
                unsafe {
                    let host = move || match NEXT.function($count) {
                        Some(it) => std::mem::transmute::<*mut c_void, Function>(it.as_ptr())($($argument),*),
                        None => NO_FUNCTION,
                    };
                    let taken = NEXT.library().and_then(|$mpi| {
                        let $host = &host;
                        $body
                    });
                    taken.unwrap_or_else(host)
                }
            }
        };
    };
}

macro_rules! entry {
    ($name:expr, $parameters:tt, $($rest:tt)+) => {
        symbol!(concat!("MPI_", $name), $parameters, $($rest)+);
        symbol!(concat!("PMPI_", $name), $parameters, $($rest)+);
    };
}

/// A call that moves data, in its plain form and its large-count form. `before` and `after` are its
/// parameters around the buffer, the count and the datatype, which the body gets as one.
macro_rules! data_entry {
    ($name:expr, ($($before:tt)*), ($($after:tt)*), |$mpi:ident, $data:pat_param| $body:expr) => {
        data_entry!(@ concat!("File_", $name), c_int, ($($before)*), ($($after)*), |$mpi, $data| $body);
        data_entry!(@ concat!("File_", $name, "_c"), i64, ($($before)*), ($($after)*), |$mpi, $data| $body);
    };
    (@ $name:expr, $count:ty, ($($before:tt)*), ($($after:tt)*), |$mpi:ident, $data:pat_param| $body:expr) => {
        entry!($name, ($($before)*, buffer: *mut c_void, count: $count, datatype: Handle $($after)*),
            Some(count as i64), |$mpi, _| {
                let $data = Buffer::new($mpi, buffer, count as i64, datatype);
                $body
            });
    };
}

/// A call at the individual pointer, and its form with an offset.
macro_rules! placed_entries {
    ($verb:literal, $form:literal, ($($after:tt)*), |$mpi:ident, $file:ident, $place:ident, $data:pat_param| $body:expr) => {
        data_entry!(concat!($verb, $form), ($file: Handle), ($($after)*), |$mpi, $data| {
            let $place = Individual;
            $body
        });
        data_entry!(concat!($verb, "_at", $form), ($file: Handle, offset: i64), ($($after)*), |$mpi, $data| {
            let $place = At(offset);
            $body
        });
    };
}

macro_rules! shared_entries {
    ($verb:literal, $way:ident) => {
        data_entry!(concat!($verb, "_shared"), (file: Handle), (, status: *mut Status),
            |mpi, data| calls::shared(mpi, file, $way, false, data, Reply::Status(status)));
        data_entry!(concat!($verb, "_ordered"), (file: Handle), (, status: *mut Status),
            |mpi, data| calls::shared(mpi, file, $way, true, data, Reply::Status(status)));
        data_entry!(concat!("i", $verb, "_shared"), (file: Handle), (, request: *mut Handle),
            |mpi, data| calls::shared(mpi, file, $way, false, data, Reply::Request(request)));
        data_entry!(concat!($verb, "_ordered_begin"), (file: Handle), (),
            |mpi, data| calls::begin(mpi, file, $way, data));
        entry!(concat!("File_", $verb, "_ordered_end"), (file: Handle, buffer: *mut c_void, status: *mut Status),
            None, |mpi, _| calls::end(mpi, file, $way, status));
    };
}

shared_entries!("read", Read);
shared_entries!("write", Write);

placed_entries!("write", "", (, status: *mut Status),
    |mpi, file, place, data| calls::write(mpi, file, Independent, place, data, Reply::Status(status)));
placed_entries!("write", "_all", (, status: *mut Status),
    |mpi, file, place, data| calls::write(mpi, file, Collective, place, data, Reply::Status(status)));
placed_entries!("iwrite", "", (, request: *mut Handle),
    |mpi, file, place, data| calls::write(mpi, file, Independent, place, data, Reply::Request(request)));
placed_entries!("iwrite", "_all", (, request: *mut Handle),
    |mpi, file, place, data| calls::write(mpi, file, NonblockingCollective, place, data, Reply::Request(request)));

placed_entries!("write", "_all_begin", (), |mpi, file, place, _| calls::flush_first(
    mpi, file, place
));
placed_entries!("read", "_all_begin", (), |mpi, file, place, _| calls::flush_first(
    mpi, file, place
));
placed_entries!("read", "", (, result: usize), |mpi, file, place, _| calls::flush_first(mpi, file, place));
placed_entries!("read", "_all", (, result: usize), |mpi, file, place, _| calls::flush_first(mpi, file, place));
placed_entries!("iread", "", (, result: usize), |mpi, file, place, _| calls::flush_first(mpi, file, place));
placed_entries!("iread", "_all", (, result: usize), |mpi, file, place, _| calls::flush_first(mpi, file, place));

entry!("File_get_size", (file: Handle, size: usize), None, |mpi, _| calls::flush_first(mpi, file, At(0)));
entry!("File_set_size", (file: Handle, size: i64), None, |mpi, _| calls::flush_first(mpi, file, At(0)));
entry!("File_preallocate", (file: Handle, size: i64), None, |mpi, _| calls::flush_first(mpi, file, At(0)));
entry!("File_seek", (file: Handle, offset: i64, whence: c_int), None,
    |mpi, _| calls::use_pointer(mpi, file, Some(whence)));
entry!("File_get_position", (file: Handle, offset: usize), None, |mpi, _| calls::use_pointer(mpi, file, None));
entry!("File_seek_shared", (file: Handle, offset: i64, whence: c_int), None,
    |mpi, _| calls::seek_shared(mpi, file, offset, whence));
entry!("File_get_position_shared", (file: Handle, offset: *mut i64), None,
    |mpi, _| calls::get_position_shared(mpi, file, offset));
entry!("File_set_view",
    (file: Handle, displacement: i64, etype: Handle, filetype: Handle, form: *const c_char, info: Handle),
    None, |mpi, _| calls::set_view(mpi, file, displacement, [etype, filetype, info], form));
entry!("File_sync", (file: Handle), None, |mpi, host| calls::sync(mpi, file, host));
entry!("File_set_atomicity", (file: Handle, flag: c_int), None,
    |mpi, host| calls::set_atomicity(mpi, file, flag, host));
entry!("File_get_amode", (file: Handle, mode: *mut c_int), None, |mpi, _| calls::get_amode(mpi, file, mode));
entry!("File_get_info", (file: Handle, info: *mut Handle), None, |mpi, host| calls::get_info(mpi, file, info, host));

entry!("File_open", (comm: Handle, name: *const c_char, mode: c_int, info: Handle, file: *mut Handle), None,
    |mpi, _| open::open(mpi, comm, name, mode, info, file));
entry!("File_close", (file: *mut Handle), None, |mpi, _| open::close(mpi, file));

entry!("Init", (count: usize, arguments: usize), None, |mpi, host| Some(after_init(mpi, host())));
entry!("Init_thread", (count: usize, arguments: usize, wanted: c_int, given: usize), None,
    |mpi, host| Some(after_init(mpi, host())));
entry!("Finalize", (), None, |mpi, host| Some(endings::finalize(mpi, host)));
entry!("Session_finalize", (session: usize), None, |_, _| endings::end_session());
entry!("Abort", (comm: Handle, code: c_int), None, |_, _| before_abort());
// Open MPI's fatal errors end here.
symbol!("ompi_mpi_abort", (comm: Handle, code: c_int), None, |_, _| before_abort());

entry!("Comm_set_errhandler", (comm: Handle, handler: Handle), None,
    |mpi, _| fatal::set(mpi, Object::Comm, comm, handler));
entry!("File_set_errhandler", (file: Handle, handler: Handle), None,
    |mpi, _| fatal::set(mpi, Object::File, file, handler));
entry!("Comm_get_errhandler", (comm: Handle, handler: *mut Handle), None,
    |mpi, host| fatal::get(mpi, handler, host));
entry!("File_get_errhandler", (file: Handle, handler: *mut Handle), None,
    |mpi, host| fatal::get(mpi, handler, host));

fn after_init(mpi: calls::Mpi, code: c_int) -> c_int {
    if code == 0 {
        endings::prepare(mpi);
        if Mode::from_settings().is_ok_and(|mode| mode > Mode::On) {
            // SAFETY: it is given no file.
            unsafe { fatal::guard(mpi, None) };
        }
    }
    code
}

fn before_abort() -> Option<c_int> {
    endings::flush_for_abort();
    None
}
