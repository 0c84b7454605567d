//! Stands in for the library's `sys`.

pub mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
}

/// Sleeps have no time limit here, so a lost wake-up shows as a deadlock.
pub mod futex {
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use loom::sync::{Condvar, Mutex};

    use super::sync::AtomicU32;

    loom::lazy_static! {
        static ref KERNEL: (Mutex<()>, Condvar) = Default::default();
    }

    /// The first use of a static orders threads, so a model makes it before it starts any.
    pub fn boot() {
        let _ = &*KERNEL;
    }

    pub fn wait(word: &AtomicU32, expected: u32, _limit: Duration) {
        let queue = KERNEL.0.lock().unwrap();
        if word.load(Relaxed) == expected {
            drop(KERNEL.1.wait(queue));
        }
    }

    pub fn wake_all(_word: &AtomicU32) {
        let _queue = KERNEL.0.lock().unwrap();
        KERNEL.1.notify_all();
    }
}

pub mod region {
    use loom::cell::Cell;

    /// Plain bytes: loom fails the model if a write and another access are not ordered.
    pub struct Region(Vec<Cell<u8>>);

    impl Region {
        pub fn new(len: usize) -> Self {
            Self((0..len).map(|_| Cell::new(0)).collect())
        }

        pub fn read(&self, offset: usize, into: &mut [u8]) {
            (offset..).zip(into).for_each(|(at, byte)| *byte = self.0[at].get());
        }

        pub fn write(&self, offset: usize, from: &[u8]) {
            (offset..).zip(from).for_each(|(at, &byte)| self.0[at].set(byte));
        }
    }

    macro_rules! shared_struct {
        ($(#[$doc:meta])* $vis:vis struct $name:ident: $size:literal bytes $fields:tt) => {
            #[derive(Default)]
            $vis struct $name $fields
        };
    }

    pub(crate) use shared_struct;
}
