//! Whether the layer serves this process's MPI, and where a call goes that it does not take.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::*};
use std::{env, fmt};

use mapmoor::internal::{NoCancel, print};
use mapmoor_mpi::{Abi, Library};

use crate::log;

type Address = Option<NonNull<c_void>>;

// From `adapters/preload/search.c`.
unsafe extern "C" {
    fn hidden_definition(name: *const c_char) -> Address;
    fn redirected_definition(name: *const c_char) -> Address;
}

/// What a caller would have reached without the layer.
fn hidden(name: &CStr) -> Address {
    // SAFETY: the name is a C string.
    unsafe { hidden_definition(name.as_ptr()) }
}

/// The host's own, if `mapmoor run` has pointed its name at the layer.
fn redirected(name: &CStr) -> Address {
    // SAFETY: the name is a C string.
    unsafe { redirected_definition(name.as_ptr()) }
}

fn library_of(address: Address) -> Option<libc::Dl_info> {
    let mut facts = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills it in if it succeeds.
    unsafe {
        (libc::dladdr(address?.as_ptr(), facts.as_mut_ptr()) != 0).then(|| facts.assume_init())
    }
}

fn are_in_one_library(a: Address, b: Address) -> bool {
    library_of(a).map(|it| it.dli_fbase) == library_of(b).map(|it| it.dli_fbase)
}

/// Looks in the library at `path`, or with NULL in the global scope. It stays loaded.
fn symbols_of(path: *const c_char) -> impl Fn(&CStr) -> Address + Copy {
    // SAFETY: the path is NULL or a loaded library's, and NOLOAD runs no code.
    let library = NonNull::new(unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) });
    // SAFETY: the handle is never closed, and the name is a C string.
    move |name| NonNull::new(unsafe { libc::dlsym(library?.as_ptr(), name.as_ptr()) })
}

/// A symbol of the MPI library itself, or of one that it uses, whatever comes before it.
pub fn in_host(name: &CStr) -> Address {
    let host = library_of(hidden(c"PMPI_Get_library_version"))?;
    redirected(name).or_else(|| symbols_of(host.dli_fname)(name))
}

/// The library, if the layer serves it and all its callers come through the layer.
fn served() -> Option<&'static Library> {
    static SERVED: OnceLock<Option<&Library>> = OnceLock::new();
    *SERVED.get_or_init(|| {
        let _no_cancel = NoCancel::new();
        let served = examine().map_err(|(why, remedy)| log::all_pass_through(why, remedy)).ok();
        // SAFETY: a failed lookup of ours must not become the program's.
        unsafe { libc::dlerror() };
        served
    })
}

fn examine() -> Result<&'static Library, (&'static str, &'static CStr)> {
    const SAMPLE: &CStr = c"PMPI_File_write_shared";
    let abi = Abi::of(|name| in_host(name).is_some()).ok_or((
        "this MPI has none of the ABIs of Open MPI 4 and 5, MPICH and MPI-5",
        c"use one that has; mapmoor doctor lists them",
    ))?;
    if redirected(SAMPLE).is_none() {
        // Fortran's bindings call the PMPI_ names. They miss a layer that only a plug-in links.
        if symbols_of(ptr::null())(SAMPLE).is_none_or(|first| Some(first) == in_host(SAMPLE)) {
            let why = "other libraries and Fortran would miss the layer; preload it";
            return Err((why, c"put it in LD_PRELOAD"));
        }
        // Such a tool goes on to the host, so it would see the layer's calls or the program's.
        if hidden(SAMPLE) != in_host(SAMPLE) {
            let why = "a tool that comes after the layer defines the PMPI_ names too";
            return Err((why, c"put that tool first in LD_PRELOAD, or use mapmoor run"));
        }
    }
    // `mapmoor run` sets this when it starts the launcher. Open MPI's does not pass LD_PRELOAD to
    // other nodes, and ranks with the layer would wait for those without it.
    let size = |name| env::var_os(format!("OMPI_COMM_WORLD_{name}"));
    if env::var_os("MAPMOOR_LAUNCHER_ONLY").is_some() && size("SIZE") != size("LOCAL_SIZE") {
        let why = "ranks on other nodes may lack the layer, with `mapmoor run` before the launcher";
        return Err((why, c"put `mapmoor run` after the launcher"));
    }
    wake_unwinder();
    // SAFETY: these are the symbols of that library, which is never closed.
    unsafe { Library::load(abi, in_host) }.ok_or((
        "this MPI lacks a function that the layer needs",
        c"use a build of it that has MPI-IO and one-sided calls",
    ))
}

/// The layer has its own copy of the unwinder, which sets itself up only when it starts a walk. An
/// exception that another copy has thrown would find it unprepared.
fn wake_unwinder() {
    extern "C" fn stop(_context: *mut c_void, _: *mut c_void) -> c_int {
        5 // _URC_END_OF_STACK
    }
    unsafe extern "C" {
        safe fn _Unwind_Backtrace(
            visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            _: usize,
        ) -> c_int;
    }
    // 32-bit ARM unwinds in another way.
    if cfg!(not(target_arch = "arm")) {
        _Unwind_Backtrace(stop, 0);
    }
}

/// What one exported name remembers.
pub struct Next {
    /// With a NUL.
    name: &'static str,
    function: AtomicPtr<c_void>,
    library: OnceLock<Option<&'static Library>>,
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        Self { name, function: AtomicPtr::new(ptr::null_mut()), library: OnceLock::new() }
    }

    fn find(name: impl fmt::Display) -> Address {
        hidden(CStr::from_bytes_until_nul(format!("{name}\0").as_bytes()).ok()?)
    }

    /// The library, if the layer is to take this call. A profiling tool that comes after the layer
    /// and wraps the `MPI_` name must go first; it comes back through the `PMPI_` name.
    #[inline(always)]
    pub fn library(&self) -> Option<&'static Library> {
        *self.library.get_or_init(|| {
            let profiled =
                self.name.starts_with("MPI_").then(|| Self::find(format_args!("P{}", self.name)));
            served().filter(|_| {
                profiled.is_none_or(|profiled| are_in_one_library(profiled, Self::find(self.name)))
            })
        })
    }

    /// The function that the caller would have reached. `count` is that of a large-count form.
    #[inline]
    pub fn function(&self, count: Option<i64>) -> Address {
        NonNull::new(self.function.load(Relaxed)).or_else(|| self.look_up(count))
    }

    #[cold]
    fn look_up(&self, count: Option<i64>) -> Address {
        let found =
            Self::find(self.name).inspect(|found| self.function.store(found.as_ptr(), Relaxed));
        // A program that looks for a large-count form finds the layer's, even if its MPI has none.
        let plain = || {
            c_int::try_from(count?).ok()?;
            Self::find(self.name.strip_suffix("_c\0")?)
        };
        let found = found.or_else(plain);
        if found.is_none() {
            let name = self.name.trim_end_matches('\0');
            print(format_args!("mpi: error: {name} was called, but no loaded library has it"));
        }
        found
    }
}
