//! Calls at a fork and at the library's end, for state too busy for `fork::excluded`.

/// Calls `before` ahead of each fork, and `after` in both processes.
pub fn around_fork(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the hooks are safe functions, and the C library drops them at `dlclose`.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// Calls `hook` at `dlclose`, or else at exit.
pub fn at_unload(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function, and runs before its code is unmapped.
    unsafe { libc::atexit(hook) };
}
