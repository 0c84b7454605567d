//! The MPI library of this process.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use mapmoor_mpi_io::{Access, Class, Failure, Outcome, Whence};

use crate::abi::{Abi, Constants, Objects};

/// A handle of any kind, in a whole register. An `int` is passed in the same one.
pub type Handle = usize;

/// Room for any ABI's status. Only MPI looks inside.
#[derive(Default)]
#[repr(C)]
pub struct Status([u64; 4]);

type Int = *mut c_int;
type Count = *mut i64;
type Bytes = *mut c_void;
type Text = *const c_char;
/// Where MPI puts a handle, which may be narrower.
type Made = *mut Handle;
type Callback = *const ();

/// Declares the table of functions. An error handler may throw through any of them.
macro_rules! functions {
    (required { $($name:ident($($type:ty),*);)+ } optional { $($maybe:ident($($maybe_type:ty),*);)+ }) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C-unwind" fn($($type),*) -> c_int,)+
            $(pub $maybe: Option<unsafe extern "C-unwind" fn($($maybe_type),*) -> c_int>,)+
        }

        impl Functions {
            #[allow(clippy::missing_transmute_annotations, reason = "each is its field's type")]
            unsafe fn find(find: impl Fn(&CStr) -> Option<NonNull<c_void>>) -> Option<Self> {
                let find = |name: &str| find(CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
                // SAFETY: each field has the type that MPI declares.
                unsafe { Some(Self {
                    $($name: std::mem::transmute(find(concat!("PMPI_", stringify!($name), "\0"))?),)+
                    $($maybe: std::mem::transmute(find(concat!("PMPI_", stringify!($maybe), "\0"))),)+
                }) }
            }
        }
    };
}

functions! {
    required {
        Abort(Handle, c_int);
        Allreduce(Bytes, Bytes, c_int, Handle, Handle, Handle);
        Comm_call_errhandler(Handle, c_int);
        Comm_create_errhandler(Callback, Made);
        Comm_create_keyval(Callback, Callback, Int, Bytes);
        Comm_dup(Handle, Made);
        Comm_free(Made);
        Comm_get_errhandler(Handle, Made);
        Comm_rank(Handle, Int);
        Comm_set_attr(Handle, c_int, Bytes);
        Comm_set_errhandler(Handle, Handle);
        Comm_size(Handle, Int);
        Comm_split(Handle, c_int, c_int, Made);
        Comm_test_inter(Handle, Int);
        Errhandler_free(Made);
        Fetch_and_op(Bytes, Bytes, Handle, c_int, isize, Handle, Handle);
        File_call_errhandler(Handle, c_int);
        File_close(Made);
        File_create_errhandler(Callback, Made);
        File_get_byte_offset(Handle, i64, Count);
        File_get_errhandler(Handle, Made);
        File_get_position(Handle, Count);
        File_get_size(Handle, Count);
        File_iread_at(Handle, i64, Bytes, c_int, Handle, Made);
        File_open(Handle, Text, c_int, Handle, Made);
        File_read_at(Handle, i64, Bytes, c_int, Handle, *mut Status);
        File_seek(Handle, i64, c_int);
        File_set_errhandler(Handle, Handle);
        File_set_view(Handle, i64, Handle, Handle, Text, Handle);
        File_write_at(Handle, i64, Bytes, c_int, Handle, *mut Status);
        Get_elements_x(*const Status, Handle, Count);
        Get_processor_name(*mut c_char, Int);
        Get_version(Int, Int);
        Grequest_complete(Handle);
        Grequest_start(Callback, Callback, Callback, Bytes, Made);
        Info_delete(Handle, Text);
        Info_get(Handle, Text, c_int, *mut c_char, Int);
        Info_set(Handle, Text, Text);
        Initialized(Int);
        Iprobe(c_int, c_int, Handle, Int, *mut Status);
        Isend(Bytes, c_int, Handle, c_int, c_int, Handle, Made);
        Pack(Bytes, c_int, Handle, Bytes, c_int, Int, Handle);
        Pack_external(Text, Bytes, c_int, Handle, Bytes, isize, *mut isize);
        Query_thread(Int);
        Recv(Bytes, c_int, Handle, c_int, c_int, Handle, *mut Status);
        Request_free(Made);
        Send(Bytes, c_int, Handle, c_int, c_int, Handle);
        Status_set_cancelled(*mut Status, c_int);
        Status_set_elements_x(*mut Status, Handle, i64);
        Test(Made, Int, *mut Status);
        Type_commit(Made);
        Type_free(Made);
        Type_get_envelope(Handle, Int, Int, Int, Int);
        Type_get_extent_x(Handle, Count, Count);
        Type_get_true_extent_x(Handle, Count, Count);
        Type_size_x(Handle, Count);
        Unpack_external(Text, Bytes, isize, *mut isize, Bytes, c_int, Handle);
        Win_allocate(isize, c_int, Handle, Handle, *mut Bytes, Made);
        Win_flush(c_int, Handle);
        Win_free(Made);
        Win_lock_all(c_int, Handle);
        Win_set_errhandler(Handle, Handle);
        Win_unlock_all(Handle);
    }
    optional {
        Abi_get_version(Int, Int);
        Session_finalize(Made);
        Type_contiguous_c(i64, Handle, Made);
        Type_get_envelope_c(Handle, Count, Count, Count, Count, Int);
    }
}

/// A library's functions and numbers.
pub struct Library {
    /// Which it has.
    pub abi: Abi,
    /// Its `PMPI_` functions.
    pub call: Functions,
    /// Its numbers.
    pub constant: Constants,
    /// Its predefined handles.
    pub object: Objects,
    /// Whether it is Intel MPI, which has today's version numbers and MPICH 3's ways.
    pub is_intel: bool,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

impl Library {
    /// Finds the process's one library, unless it lacks something.
    ///
    /// # Safety
    /// `find` gives the symbols of an MPI library with this ABI, which stays loaded.
    pub unsafe fn load(
        abi: Abi,
        find: impl Fn(&CStr) -> Option<NonNull<c_void>>,
    ) -> Option<&'static Self> {
        // The program may have its own copy of an object, and then that is the one in use.
        let object = |name: &CStr| {
            // SAFETY: the name is a C string.
            let global = NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
            Some(global.or_else(|| find(name))?.as_ptr() as Handle)
        };
        // SAFETY: as above.
        let (call, object) = (unsafe { Functions::find(&find) }?, Objects::of(abi, object)?);
        let mut major = 1;
        if let (Abi::Standard, Some(get_version)) = (abi, call.Abi_get_version) {
            // SAFETY: it may be called at any time.
            unsafe { get_version(&mut major, &mut 0) };
        }
        let (constant, is_intel) =
            (Constants::of(abi), find(c"I_MPI_Check_image_status").is_some());
        (major == 1).then(|| LIBRARY.get_or_init(|| Self { abi, call, constant, object, is_intel }))
    }

    /// The one that was loaded.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        LIBRARY.get()
    }

    /// Clears what a caller left in the rest of a narrow handle's register.
    #[inline]
    pub fn handle(&self, word: Handle) -> Handle {
        if self.abi.has_narrow_handles() { word as c_int as Handle } else { word }
    }

    /// # Safety
    /// `from` points to a handle that is not a file's.
    pub unsafe fn read_handle(&self, from: *const Handle) -> Handle {
        // SAFETY: as above.
        unsafe {
            if self.abi.has_narrow_handles() { *from.cast::<c_int>() as Handle } else { *from }
        }
    }

    /// # Safety
    /// `to` points to room for a handle that is not a file's.
    pub unsafe fn write_handle(&self, to: *mut Handle, handle: Handle) {
        // SAFETY: as above.
        unsafe {
            if self.abi.has_narrow_handles() { *to.cast() = handle as c_int } else { *to = handle }
        }
    }

    /// Lends `call` a handle to replace, and gives the new one, or else the call's code.
    pub fn with_handle(
        &self,
        handle: Handle,
        call: impl FnOnce(Made) -> c_int,
    ) -> Result<Handle, c_int> {
        let mut room = 0;
        // SAFETY: a whole word has room for any handle.
        unsafe {
            self.write_handle(&mut room, handle);
            let code = call(&mut room);
            if code == 0 { Ok(self.read_handle(&room)) } else { Err(code) }
        }
    }

    /// `MPI_STATUS_IGNORE`.
    #[inline]
    pub fn no_status(&self) -> *mut Status {
        ptr::without_provenance_mut(self.constant.MPI_STATUS_IGNORE as usize)
    }

    /// The outcome of a call on a file, whose handler has been told of any error.
    #[inline]
    pub fn check(code: c_int) -> Outcome {
        if code == 0 { Ok(()) } else { Err(Failure::Host(code)) }
    }

    /// The code to give a caller.
    pub fn code(&self, failure: Failure) -> c_int {
        let (class, numbers) = match failure {
            Failure::Own(class) => (class, &self.constant),
            Failure::Host(code) => return code,
        };
        match class {
            Class::Access => numbers.MPI_ERR_ACCESS,
            Class::Arg => numbers.MPI_ERR_ARG,
            Class::Buffer => numbers.MPI_ERR_BUFFER,
            Class::Conversion => numbers.MPI_ERR_CONVERSION,
            Class::Count => numbers.MPI_ERR_COUNT,
            Class::InfoValue => numbers.MPI_ERR_INFO_VALUE,
            Class::Split if self.abi == Abi::OpenMpi => numbers.MPI_ERR_REQUEST,
            Class::Io | Class::Split => numbers.MPI_ERR_IO,
            Class::NoMem => numbers.MPI_ERR_NO_MEM,
            Class::NoSpace => numbers.MPI_ERR_NO_SPACE,
            Class::NotSame => numbers.MPI_ERR_NOT_SAME,
            Class::Other => numbers.MPI_ERR_OTHER,
            Class::Quota => numbers.MPI_ERR_QUOTA,
            Class::ReadOnly => numbers.MPI_ERR_READ_ONLY,
            Class::Request => numbers.MPI_ERR_REQUEST,
            Class::Type => numbers.MPI_ERR_TYPE,
        }
    }

    /// What a file's mode allows.
    pub fn access(&self, mode: c_int) -> Access {
        match (mode & self.constant.MPI_MODE_RDONLY, mode & self.constant.MPI_MODE_WRONLY) {
            (0, 0) => Access::ReadWrite,
            (0, _) => Access::WriteOnly,
            _ => Access::ReadOnly,
        }
    }

    /// What a seek counts from.
    pub fn whence(&self, number: c_int) -> Option<Whence> {
        let Constants { MPI_SEEK_SET, MPI_SEEK_CUR, MPI_SEEK_END, .. } = self.constant;
        let all = [
            (MPI_SEEK_SET, Whence::Start),
            (MPI_SEEK_CUR, Whence::Current),
            (MPI_SEEK_END, Whence::End),
        ];
        all.into_iter().find_map(|(its, whence)| (its == number).then_some(whence))
    }

    /// Whether `MPI_Init` has been called. A program that uses only sessions never does.
    pub fn has_world(&self) -> bool {
        let mut flag = 0;
        // SAFETY: it may be called at any time.
        unsafe { (self.call.Initialized)(&mut flag) };
        flag != 0
    }
}
