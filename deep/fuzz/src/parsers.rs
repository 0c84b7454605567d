//! Gives any text to each parser: hints, sizes, settings, and the kernel's tables.
//!
//! The first byte chooses the parser.
#![no_main]

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use mapmoor::hugepage::{self, system};
use mapmoor::{ErrorKind, Result, arena, settings, shm};

/// More than any machine has, so a call with it stops once it has read its settings and tables.
const TOO_MUCH: u64 = 1 << 60;

thread_local! {
    /// What the next files to be opened hold, last first. `None` lets real files be opened.
    static FILES: RefCell<Option<Vec<Vec<u8>>>> = const { RefCell::new(None) };
}

/// Takes the place of the C library's function, to put the fuzzer's text in `/proc` and `/sys`.
#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    let text = FILES.with_borrow_mut(|files| Some(files.as_mut()?.pop().unwrap_or_default()));
    // SAFETY: the caller's arguments are passed on, or else a new file gets the bytes of a vector.
    unsafe {
        let Some(text) = text else { return libc::openat(libc::AT_FDCWD, path, flags, mode) };
        let file = libc::memfd_create(c"table".as_ptr(), libc::MFD_CLOEXEC);
        libc::pwrite(file, text.as_ptr().cast(), text.len(), 0);
        file
    }
}

/// Runs `call` while the files that it opens hold the pieces of `bytes` between NULs.
fn with_files<T>(bytes: &[u8], call: impl FnOnce() -> T) {
    FILES.set(Some(bytes.rsplit(|&byte| byte == 0).map(Vec::from).collect()));
    call();
    FILES.set(None);
}

fn with_setting(name: &str, value: &[u8], call: impl FnOnce()) {
    let Ok(entry) = CString::new([name.as_bytes(), b"=", value].concat()) else { return };
    // SAFETY: no other thread reads the environment, and the entry outlives its place in it.
    // `setenv` would keep a copy of every value for good.
    unsafe {
        libc::putenv(entry.as_ptr().cast_mut());
        call();
        std::env::remove_var(name);
    }
}

/// A refusal is a message that is safe to print.
fn check<T>(result: Result<T>) -> Result<T, ErrorKind> {
    result.map_err(|error| {
        let message = error.to_string();
        assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
        error.kind()
    })
}

fn refused<T>(result: Result<T>) {
    assert!(matches!(check(result), Err(ErrorKind::InvalidArgument | ErrorKind::NoSpace)));
}

fn get_shm() {
    refused(shm::Shm::get("fuzz", 0, 1, TOO_MUCH, &shm::Options::default()));
}

fn create_arena() {
    refused(arena::Arena::create(1, TOO_MUCH, &arena::Options::default()));
}

/// Case and surrounding spaces make no difference.
fn as_typed<T: PartialEq + std::fmt::Debug>(text: &str, parse: impl Fn(&str) -> Result<T>) {
    assert_eq!(check(parse(text)), check(parse(&format!(" {}\t", text.to_ascii_uppercase()))));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else { return };
    let (text, sizes) = (String::from_utf8_lossy(bytes), [2 << 20, 1 << 30]);
    match parser % 11 {
        0 => as_typed(&text, hugepage::parse_size),
        1 => as_typed(&text, |hints| hugepage::query_among(&sizes, hints, &Default::default())),
        2 => as_typed(&text, settings::parse_switch),
        3 => with_setting("MAPMOOR_TIMEOUT", bytes, get_shm),
        4 => with_setting("MAPMOOR_HUGE_PAGES", bytes, get_shm),
        5 => with_setting("MAPMOOR_ARENA_MODE", bytes, create_arena),
        6 => with_files(bytes, system::mounts),
        7 => with_files(bytes, || system::cgroup_limit(2 << 20)),
        8 => with_files(bytes, system::transparent),
        9 => with_files(bytes, system::pools),
        // Reads `/proc/meminfo`.
        _ => with_files(bytes, || {
            let mut options = shm::Options::default();
            options.backend = shm::Backend::Private;
            check(shm::Shm::get("fuzz", 0, 1, TOO_MUCH, &options))
        }),
    }
});
