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

/// A file that no child gets, like any other.
pub struct Withheld<T>(T);

impl<T> Withheld<T> {
    pub fn open(open: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<Self> {
        open().map(Self)
    }
}

impl<T> std::ops::Deref for Withheld<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
