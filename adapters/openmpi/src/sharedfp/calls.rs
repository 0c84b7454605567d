//! The table of calls on an open file.

use std::ffi::c_int;

use mapmoor::sharedfp::Whence;

use super::code::{Code, Outcome, call};
use super::file::File;
use super::mirror::*;
use super::mpi::{ReadBuffer, WriteBuffer};
use super::open;
use super::transfer::{Buffer, Transfer};

pub static MODULE: mca_sharedfp_base_module_t = mca_sharedfp_base_module_t {
    sharedfp_module_init: open::init,
    sharedfp_module_finalize: nothing,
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

pub extern "C" fn nothing(_: Handle) -> c_int {
    MPI_SUCCESS
}

unsafe extern "C" fn get_position(fh: Handle, bytes: *mut MPI_Offset) -> c_int {
    // SAFETY: the host passes its file, and a writable offset.
    unsafe { call(fh, |file| file.pointer().map(|pointer| bytes.write(pointer.position() as i64))) }
}

unsafe extern "C" fn seek(fh: Handle, etypes: MPI_Offset, whence: c_int) -> c_int {
    // SAFETY: the host passes its file.
    unsafe { call(fh, |file| move_pointer(file, etypes, whence)) }
}

/// Rank 0 decides. The host gives each rank its own idea of where a growing file ends.
fn move_pointer(file: File, etypes: i64, whence: c_int) -> Outcome {
    let (ranks, unit) = (file.ranks(), file.view().etype_size);
    let (base, whence) = match whence {
        MPI_SEEK_SET => (Ok(0), Whence::Start),
        MPI_SEEK_CUR => (Ok(0), Whence::Current),
        // The size counts only once every rank has finished its earlier writes.
        MPI_SEEK_END => (ranks.barrier().and_then(|()| file.end()), Whence::Start),
        _ => return Err(Code(MPI_ERR_ARG)),
    };
    // A part of an etype at the end of the file counts as a whole one.
    let in_bytes = |base: u64| {
        let target = etypes.checked_add_unsigned(base.div_ceil(unit))?;
        target.checked_mul(unit as i64)
    };
    // If rank 0 has failed, it sends an offset that is always out of range, so every rank fails.
    const OUT_OF_RANGE: i64 = i64::MIN;
    let bytes = base.ok().and_then(in_bytes).unwrap_or(OUT_OF_RANGE);
    let bytes = i64::from_ne_bytes(ranks.broadcast(bytes.to_ne_bytes())?);
    Ok(file.pointer()?.seek(bytes, whence)?)
}

/// Fills in a status, unless it is `MPI_STATUS_IGNORE`.
///
/// # Safety
/// `status` is NULL or writable.
unsafe fn report(status: *mut Status, moved: usize) {
    // SAFETY: the caller passes NULL or a writable status.
    if let Some(status) = unsafe { status.as_mut() } {
        status._ucount = moved;
    }
}

unsafe extern "C" fn blocking<B: Buffer, const IS_ORDERED: bool>(
    fh: Handle,
    buffer: B,
    count: c_int,
    datatype: Type,
    status: *mut Status,
) -> c_int {
    let mut moved = 0;
    // SAFETY: the host passes its file, and its caller's arguments.
    unsafe {
        let code = call(fh, |file| {
            let transfer = Transfer::new(file, buffer, count, datatype)?;
            if IS_ORDERED {
                B::run_ordered(transfer, &mut moved)
            } else {
                B::run(&transfer.claim()?, &mut moved)
            }
        });
        report(status, moved);
        code
    }
}

unsafe extern "C" fn nonblocking<B: Buffer>(
    fh: Handle,
    buffer: B,
    count: c_int,
    datatype: Type,
    request: *mut Request,
) -> c_int {
    // SAFETY: the host passes its file, and its caller's arguments.
    unsafe {
        call(fh, |file| {
            let transfer = Transfer::new(file, buffer, count, datatype)?.claim()?;
            B::start(&transfer).map(|started| request.write(started))
        })
    }
}

/// MPI lets the first half of a split call do all the work.
unsafe extern "C" fn begin<B: Buffer>(
    fh: Handle,
    buffer: B,
    count: c_int,
    datatype: Type,
) -> c_int {
    let body = |file: File| {
        if file.fields().f_split_coll_in_use {
            return Err(Code(MPI_ERR_REQUEST));
        }
        let mut moved = 0;
        // SAFETY: the host passes its caller's arguments.
        let transfer = unsafe { Transfer::new(file, buffer, count, datatype) }?;
        B::run_ordered(transfer, &mut moved)?;
        file.swap_split(Some(moved)).map(drop)
    };
    // SAFETY: the host passes its file.
    unsafe { call(fh, body) }
}

unsafe extern "C" fn end<B>(fh: Handle, _: B, status: *mut Status) -> c_int {
    // SAFETY: the host passes its file, and its caller's status.
    unsafe {
        call(fh, |file| {
            let moved = file.swap_split(None)?.ok_or(Code(MPI_ERR_REQUEST));
            moved.map(|moved| report(status, moved))
        })
    }
}
