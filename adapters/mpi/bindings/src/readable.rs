//! Whether the CPU can read a buffer. One in a GPU's memory is left to the host, which may know how.
//!
//! Asking the kernel costs more than holding a small record back, so pages are remembered. An
//! address that was readable once becomes a GPU's only if a GPU's runtime is there to take it. In
//! such a process nothing is remembered.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// No system has smaller ones.
const PAGE: usize = 4096;

/// Readable pages, by number. Page 0 is never one.
static KNOWN: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
static HAS_GPU: AtomicBool = AtomicBool::new(false);

/// Forgets all pages, and looks for a GPU's runtime among the loaded libraries. An MPI that can
/// reach a GPU has loaded that by the time a file is opened.
pub fn look_for_gpus() {
    unsafe extern "C" fn is_runtime(
        library: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the dynamic linker passes a library, whose name is a C string.
        let path = unsafe { CStr::from_ptr((*library).dlpi_name) }.to_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let runtimes = ["libcuda", "libamdhip", "libhsa-runtime", "libze_loader"];
        runtimes.iter().any(|runtime| name.starts_with(runtime.as_bytes())).into()
    }
    // SAFETY: the callback has the right type, and uses no context.
    if unsafe { libc::dl_iterate_phdr(Some(is_runtime), std::ptr::null_mut()) } != 0 {
        HAS_GPU.store(true, Relaxed);
    }
    KNOWN.iter().for_each(|page| page.store(0, Relaxed));
}

/// Judges by the first byte and the last: a buffer is in one kind of memory.
#[inline(always)]
pub fn is_readable(first: usize, last: usize) -> bool {
    let (first, last) = (first / PAGE, last / PAGE);
    page_is_readable(first) && (last == first || page_is_readable(last))
}

#[inline(always)]
fn page_is_readable(page: usize) -> bool {
    let entry = &KNOWN[page % KNOWN.len()];
    page != 0 && (entry.load(Relaxed) == page || ask(page, entry))
}

#[cold]
fn ask(page: usize, entry: &AtomicUsize) -> bool {
    /// The size of the kernel's set of signals.
    const SET: usize = 8;
    // SAFETY: the kernel reads the set, checking its address, and then refuses the command.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, page * PAGE, 0, SET) };
    let is_readable = io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL);
    if is_readable && !HAS_GPU.load(Relaxed) {
        entry.store(page, Relaxed);
    }
    is_readable
}
