//! Nothing forks on Windows.

/// Runs `section`.
pub fn excluded<T>(section: impl FnOnce() -> T) -> T {
    section()
}

/// The process in which something was made, which is always this one.
#[derive(Clone, Copy, Debug)]
pub struct Origin;

impl Origin {
    pub fn here() -> Self {
        Self
    }

    pub fn is_here(self) -> bool {
        true
    }
}
