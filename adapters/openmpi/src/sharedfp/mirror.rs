//! Open MPI's structs and constants, under its own names, as they are from 4.1.3 to 5.0.
//!
//! `abi/openmpi` checks this file against the real headers, with a parser that knows only old Rust.
#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_int, c_longlong, c_void};

use libc::iovec;

use crate::mca::Component;

pub const MPI_SUCCESS: c_int = 0;
pub const MPI_ERR_OTHER: c_int = 16;

pub const OMPIO_LOCK_ENTIRE_FILE: i32 = 0x80;
pub const OMPIO_LOCK_NEVER: i32 = 0x100;
pub const OMPIO_DATAREP_NATIVE: i32 = 0x400;

pub type MPI_Offset = c_longlong;

pub enum ompi_communicator_t {}
pub enum ompi_datatype_t {}
pub enum ompi_request_t {}
pub enum opal_info_t {}

#[repr(C)]
pub struct ompi_status_public_t {
    pub MPI_SOURCE: c_int,
    pub MPI_TAG: c_int,
    pub MPI_ERROR: c_int,
    pub _cancelled: c_int,
    pub _ucount: usize,
}

/// The start of any component.
#[repr(C)]
pub struct mca_base_component_t {
    _versions: [c_int; 21],
    pub mca_component_name: [c_char; 64],
}

/// The start of an open file.
#[repr(C)]
pub struct ompio_file_t {
    pub fd: c_int,
    pub f_fh: *mut c_void,
    pub f_offset: MPI_Offset,
    pub f_disp: MPI_Offset,
    pub f_rank: c_int,
    pub f_size: c_int,
    pub f_amode: c_int,
    pub f_perm: c_int,
    pub f_comm: *mut ompi_communicator_t,
    pub f_filename: *const c_char,
    pub f_fullfilename: *mut c_char,
    pub f_datarep: *mut c_char,
    pub f_mem_convertor: *mut c_void,
    pub f_file_convertor: *mut c_void,
    pub f_info: *mut opal_info_t,
    pub f_flags: i32,
    pub f_fs_ptr: *mut c_void,
    pub f_fs_block_size: c_int,
    pub f_atomicity: c_int,
    pub f_stripe_size: usize,
    pub f_stripe_count: c_int,
    pub f_cc_size: usize,
    pub f_avg_view_size: usize,
    pub f_bytes_per_agg: c_int,
    pub f_fstype: u32,
    pub f_split_coll_req: *mut ompi_request_t,
    pub f_split_coll_in_use: bool,
    pub f_sharedfp_data: *mut c_void,
    pub f_decoded_iov: *mut iovec,
    pub f_iov_count: u32,
    pub f_iov_type: *mut ompi_datatype_t,
    pub f_position_in_file_view: usize,
    pub f_total_bytes: usize,
    pub f_index_in_file_view: c_int,
    pub f_view_extent: isize,
    pub f_view_size: usize,
    pub f_etype: *mut ompi_datatype_t,
    pub f_filetype: *mut ompi_datatype_t,
    pub f_orig_filetype: *mut ompi_datatype_t,
    pub f_etype_size: usize,
    pub f_io_array: *mut c_void,
    pub f_num_of_io_entries: c_int,
    pub f_fs_component: *mut mca_base_component_t,
    pub f_fcoll_component: *mut mca_base_component_t,
    pub f_fbtl_component: *mut mca_base_component_t,
    pub f_sharedfp_component: *mut mca_base_component_t,
    pub f_fs: *mut mca_fs_base_module_t,
}

pub type Handle = *mut ompio_file_t;
pub type Comm = *mut ompi_communicator_t;
pub type Type = *mut ompi_datatype_t;
pub type Info = *mut opal_info_t;
pub type Request = *mut ompi_request_t;
pub type Status = ompi_status_public_t;

/// The start of a file system's table.
#[repr(C)]
pub struct mca_fs_base_module_t {
    pub fs_module_init: unsafe extern "C" fn(Handle) -> c_int,
    pub fs_module_finalize: unsafe extern "C" fn(Handle) -> c_int,
    pub fs_file_open: unsafe extern "C" fn(Comm, *const c_char, c_int, Info, Handle) -> c_int,
}

#[repr(C)]
pub struct mca_sharedfp_base_module_t {
    pub sharedfp_module_init: unsafe extern "C" fn(Handle) -> c_int,
    pub sharedfp_module_finalize: unsafe extern "C" fn(Handle) -> c_int,
    pub sharedfp_seek: unsafe extern "C" fn(Handle, MPI_Offset, c_int) -> c_int,
    pub sharedfp_get_position: unsafe extern "C" fn(Handle, *mut MPI_Offset) -> c_int,
    pub sharedfp_read: unsafe extern "C" fn(Handle, *mut c_void, c_int, Type, *mut Status) -> c_int,
    pub sharedfp_read_ordered:
        unsafe extern "C" fn(Handle, *mut c_void, c_int, Type, *mut Status) -> c_int,
    pub sharedfp_read_ordered_begin:
        unsafe extern "C" fn(Handle, *mut c_void, c_int, Type) -> c_int,
    pub sharedfp_read_ordered_end: unsafe extern "C" fn(Handle, *mut c_void, *mut Status) -> c_int,
    pub sharedfp_iread:
        unsafe extern "C" fn(Handle, *mut c_void, c_int, Type, *mut Request) -> c_int,
    pub sharedfp_write:
        unsafe extern "C" fn(Handle, *const c_void, c_int, Type, *mut Status) -> c_int,
    pub sharedfp_write_ordered:
        unsafe extern "C" fn(Handle, *const c_void, c_int, Type, *mut Status) -> c_int,
    pub sharedfp_write_ordered_begin:
        unsafe extern "C" fn(Handle, *const c_void, c_int, Type) -> c_int,
    pub sharedfp_write_ordered_end:
        unsafe extern "C" fn(Handle, *const c_void, *mut Status) -> c_int,
    pub sharedfp_iwrite:
        unsafe extern "C" fn(Handle, *const c_void, c_int, Type, *mut Request) -> c_int,
    pub sharedfp_file_open: unsafe extern "C" fn(Comm, *const c_char, c_int, Info, Handle) -> c_int,
    pub sharedfp_file_close: unsafe extern "C" fn(Handle) -> c_int,
}

#[repr(C)]
pub struct mca_sharedfp_base_component_t {
    pub sharedfpm_version: Component,
    pub sharedfpm_init_query: unsafe extern "C" fn(bool, bool) -> c_int,
    pub sharedfpm_file_query:
        unsafe extern "C" fn(Handle, *mut c_int) -> *mut mca_sharedfp_base_module_t,
    pub sharedfpm_file_unquery: unsafe extern "C" fn(Handle) -> c_int,
}
