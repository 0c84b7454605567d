//! Loading and unloading the library that plain `cargo build` makes, which nothing pins in memory.

use std::ffi::{CStr, CString, c_void};
use std::sync::mpsc;
use std::{env, fs, mem, ptr, thread};

use crate::common::{in_fork, is_sanitized, skip};
use crate::{held, names, prepared};

type Handle = *mut c_void;

/// Calls a function of the library, with arguments whose types are those of its declaration.
macro_rules! call {
    ($library:expr, $name:literal -> $result:ty $(, $argument:expr => $type:ty)*) => {{
        let function = libc::dlsym($library, $name.as_ptr());
        assert!(!function.is_null());
        mem::transmute::<Handle, unsafe extern "C" fn($($type),*) -> $result>(function)($($argument),*)
    }};
}

/// Uses each part in the way that leaves most behind: hooks, caches, and in mode 3 threads.
fn use_every_part<const LOADER_MODE: u32>(library: Handle) {
    type Out = *mut Handle;
    type Options = *const u32;
    type Text = *const libc::c_char;
    let (mut it, none) = (ptr::null_mut(), ptr::null());
    let (model, log) = (c"/dev/shm/files/model".as_ptr(), c"/dev/shm/files/log".as_ptr());
    let (mode, behind) = ([8, LOADER_MODE], [16, 0, 1, 0]);
    // SAFETY: each call matches `mapmoor.h`, and each handle is closed once.
    let statuses = unsafe {
        [
            call!(library, c"mapmoor_loader_open" -> i32,
                model => Text, mode.as_ptr() => Options, &mut it => Out),
            (call!(library, c"mapmoor_loader_close" -> (), it => Handle), 0).1,
            call!(library, c"mapmoor_shm_get" -> i32,
                log => Text, 0 => u32, 1 => u32, 64 => u64, none => Options, &mut it => Out),
            (call!(library, c"mapmoor_shm_release" -> (), it => Handle), 0).1,
            call!(library, c"mapmoor_arena_create" -> i32,
                0 => i32, 64 => u64, none => Options, &mut it => Out),
            (call!(library, c"mapmoor_arena_close" -> (), it => Handle), 0).1,
            call!(library, c"mapmoor_sharedfp_open" -> i32, log => Text, log => Text,
                0 => u32, 1 => u32, behind.as_ptr() => Options, &mut it => Out),
            call!(library, c"mapmoor_sharedfp_write" -> i32, it => Handle, log => Text, 4 => u64),
            call!(library, c"mapmoor_sharedfp_close" -> i32, it => Handle),
            call!(library, c"mapmoor_hugepage_alloc" -> i32,
                64 => u64, 0 => u64, none => Options, &mut it => Out),
            call!(library, c"mapmoor_hugepage_free" -> i32, it => Handle),
        ]
    };
    assert_eq!(statuses, [0; 11]);
}

/// Leaves the calling thread a message, which the library must free when that thread ends.
fn fail_a_call(library: Handle) {
    // SAFETY: the call matches `mapmoor.h`, and NULL is refused.
    let status =
        unsafe { call!(library, c"mapmoor_sharedfp_flush" -> i32, ptr::null_mut() => Handle) };
    assert_ne!(status, 0);
}

fn open(path: &CStr) -> usize {
    // SAFETY: the library's initialisers are harmless.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null());
    library as usize
}

fn close(library: usize) {
    // SAFETY: nothing calls the library through this handle again.
    assert_eq!(unsafe { libc::dlclose(library as Handle) }, 0);
}

/// Closes the library while a thread that has used it lives on, and tells whether that unloaded it.
fn outlive(path: &CStr, work: fn(Handle)) -> bool {
    let (library, (report, hear), (release, wait)) = (open(path), mpsc::channel(), mpsc::channel());
    let user = thread::spawn(move || {
        work(library as Handle);
        report.send(()).unwrap();
        wait.recv().unwrap()
    });
    hear.recv().unwrap();
    close(library);
    let is_loaded = fs::read_to_string("/proc/self/maps").unwrap().contains("libmapmoor.so");
    release.send(()).unwrap();
    user.join().unwrap();
    in_fork(|| ());
    !is_loaded
}

#[test]
fn unloading_leaves_nothing_for_a_thread_a_fork_or_the_exit_to_call() {
    let path = env::current_exe().unwrap().with_file_name("libmapmoor.so");
    if is_sanitized() {
        return skip("a library that was built with a sanitizer cannot be loaded by itself");
    }
    if !path.exists() {
        return skip("this build has no shared library");
    }
    let path = CString::new(path.into_os_string().into_encoded_bytes()).unwrap();
    prepared(|| {
        let before = held();
        for pinning in [use_every_part::<3>, fail_a_call] {
            // The C library keeps it loaded for as long as that thread has storage to free.
            outlive(&path, pinning);
            assert!(outlive(&path, use_every_part::<0>));
            assert_eq!((held(), names()), (before.clone(), vec![]));
        }
    });
}
