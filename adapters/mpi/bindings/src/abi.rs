//! The three ABIs, how to tell them apart, and their numbers.
//!
//! `examples/header_checks.rs` checks these tables against each real `mpi.h`.

use std::ffi::{CStr, c_int};

use crate::library::Handle;

/// What a program and its MPI library agree on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Abi {
    /// Open MPI up to 5.0.
    OpenMpi,
    /// MPICH, and those that keep to its ABI, such as Intel MPI.
    Mpich,
    /// That of the MPI-5 standard.
    Standard,
}

impl Abi {
    /// In the order of the tables' columns.
    pub const ALL: [Self; 3] = [Self::OpenMpi, Self::Mpich, Self::Standard];

    /// Tells the ABI by what a library exports. Version texts are alike in libraries that differ.
    pub fn of(exports: impl Fn(&CStr) -> bool) -> Option<Self> {
        // The standard ABI has no Fortran conversions. A library that has both follows a draft of it,
        // with other numbers, or is MPICH's usual one.
        if exports(c"PMPI_Abi_get_version") && !exports(c"PMPI_File_c2f") {
            Some(Self::Standard)
        } else if exports(c"ompi_mpi_byte") {
            // Open MPI 6 has these, and another ABI.
            (!exports(c"PMPI_File_write_at_c")).then_some(Self::OpenMpi)
        } else {
            exports(c"MPIR_Dup_fn").then_some(Self::Mpich)
        }
    }

    /// For people.
    pub fn name(self) -> &'static str {
        ["Open MPI", "MPICH", "MPI-5"][self as usize]
    }

    /// `MPI_ERRORS_ABORT`, where that is a number.
    pub fn errors_abort(self) -> Option<Handle> {
        [None, Some(0x5400_0003), Some(0x142)][self as usize]
    }

    /// Whether its handles, but for files, are `int`s and not pointers.
    #[inline]
    pub fn has_narrow_handles(self) -> bool {
        self == Self::Mpich
    }
}

macro_rules! constants {
    ($($name:ident = $values:expr;)+) => {
        /// Each constant's name and values.
        pub const CONSTANTS: &[(&str, [c_int; 3])] = &[$((stringify!($name), $values),)+];

        #[allow(non_snake_case)]
        pub struct Constants { $(pub $name: c_int,)+ }

        impl Constants {
            pub fn of(abi: Abi) -> Self {
                Self { $($name: $values[abi as usize],)+ }
            }
        }
    };
}

constants! {
    MPI_ERR_ACCESS = [20, 20, 20];
    MPI_ERR_ARG = [13, 12, 13];
    MPI_ERR_BUFFER = [1, 1, 1];
    MPI_ERR_CONVERSION = [25, 23, 25];
    MPI_ERR_COUNT = [2, 2, 2];
    MPI_ERR_INFO_VALUE = [33, 30, 33];
    MPI_ERR_IO = [35, 32, 35];
    MPI_ERR_NO_MEM = [39, 34, 39];
    MPI_ERR_NO_SPACE = [41, 36, 41];
    MPI_ERR_NOT_SAME = [40, 35, 40];
    MPI_ERR_OTHER = [16, 15, 16];
    MPI_ERR_QUOTA = [44, 39, 44];
    MPI_ERR_READ_ONLY = [45, 40, 45];
    MPI_ERR_REQUEST = [7, 19, 7];
    MPI_ERR_TYPE = [3, 3, 3];

    MPI_ANY_SOURCE = [-1, -2, -1];
    MPI_COMBINER_NAMED = [0, 1, 101];
    MPI_DISPLACEMENT_CURRENT = [-54278278, -54278278, -1];
    MPI_MODE_APPEND = [128, 128, 1];
    MPI_MODE_NOCHECK = [1, 1024, 1024];
    MPI_MODE_RDONLY = [2, 2, 16];
    MPI_MODE_RDWR = [8, 8, 32];
    MPI_MODE_SEQUENTIAL = [256, 256, 64];
    MPI_MODE_WRONLY = [4, 4, 256];
    MPI_SEEK_CUR = [602, 602, 401];
    MPI_SEEK_END = [604, 604, 402];
    MPI_SEEK_SET = [600, 600, 403];
    MPI_STATUS_IGNORE = [0, 1, 0];
    MPI_THREAD_MULTIPLE = [3, 3, 4096];
}

macro_rules! objects {
    ($($name:ident = $symbol:literal, $values:expr;)+) => {
        /// Each predefined handle's name; the symbol whose address it is in Open MPI; and its value in
        /// the other two.
        pub const OBJECTS: &[(&str, &CStr, [Handle; 2])] = &[$((stringify!($name), $symbol, $values),)+];

        #[allow(non_snake_case)]
        pub struct Objects { $(pub $name: Handle,)+ }

        impl Objects {
            pub fn of(abi: Abi, find: impl Fn(&CStr) -> Option<Handle>) -> Option<Self> {
                Some(Self { $($name: match abi {
                    Abi::OpenMpi => find($symbol)?,
                    _ => $values[abi as usize - 1],
                },)+ })
            }
        }
    };
}

objects! {
    MPI_BYTE = c"ompi_mpi_byte", [0x4c00_010d, 0x247];
    MPI_COMM_NULL = c"ompi_mpi_comm_null", [0x0400_0000, 0x100];
    MPI_COMM_SELF = c"ompi_mpi_comm_self", [0x4400_0001, 0x102];
    MPI_COMM_WORLD = c"ompi_mpi_comm_world", [0x4400_0000, 0x101];
    MPI_DATATYPE_NULL = c"ompi_mpi_datatype_null", [0x0c00_0000, 0x200];
    MPI_ERRORS_ARE_FATAL = c"ompi_mpi_errors_are_fatal", [0x5400_0000, 0x141];
    MPI_ERRORS_RETURN = c"ompi_mpi_errors_return", [0x5400_0001, 0x143];
    MPI_FILE_NULL = c"ompi_mpi_file_null", [0, 0x118];
    MPI_INFO_NULL = c"ompi_mpi_info_null", [0x1c00_0000, 0x130];
    MPI_INT64_T = c"ompi_mpi_int64_t", [0x4c00_083a, 0x258];
    MPI_MAX = c"ompi_mpi_op_max", [0x5800_0001, 0x23];
    MPI_REPLACE = c"ompi_mpi_op_replace", [0x5800_000d, 0x3c];
    MPI_REQUEST_NULL = c"ompi_request_null", [0x2c00_0000, 0x180];
    MPI_SUM = c"ompi_mpi_op_sum", [0x5800_0003, 0x21];
}
