//! Calls at the library's end.

/// Nothing forks.
pub fn around_fork(_before: extern "C" fn(), _after: extern "C" fn()) {}

/// Calls `hook` when the library is unloaded, or else at exit.
pub fn at_unload(hook: extern "C" fn()) {
    let _ = super::data_file::at_exit(hook);
}
