//! Stands in for the library's `sys`.

pub mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
    pub use loom::sync::{Mutex, MutexGuard};
}

pub mod file {
    pub const MAX_PIECES: usize = 4;
}

pub mod prefetch {
    pub fn for_writing<T>(_value: &T) {}
}

pub mod thread {
    pub struct SignalsBlocked;

    impl SignalsBlocked {
        pub fn new() -> Self {
            Self
        }
    }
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
    use std::any::Any;
    use std::cell::OnceCell;
    use std::ops::Range;

    use loom::cell::Cell;

    /// Shared structs, each made at its first use, and a range of plain bytes. loom fails the model
    /// if a write to a byte and another access are not ordered.
    pub struct Region {
        structs: [OnceCell<(usize, Box<dyn Any>)>; 4],
        start: usize,
        bytes: Vec<Cell<u8>>,
    }

    impl Region {
        pub fn new(bytes: Range<usize>) -> Self {
            let (structs, start) = (Default::default(), bytes.start);
            Self { structs, start, bytes: bytes.map(|_| Cell::new(0)).collect() }
        }

        pub fn get<T: Default + 'static>(&self, offset: usize) -> &T {
            let make = || (offset, Box::new(T::default()) as Box<dyn Any>);
            let mut structs = self.structs.iter().map(|cell| cell.get_or_init(make));
            structs.find(|(at, _)| *at == offset).unwrap().1.downcast_ref().unwrap()
        }

        pub fn read(&self, offset: usize, into: &mut [u8]) {
            let cells = &self.bytes[offset - self.start..][..into.len()];
            cells.iter().zip(into).for_each(|(cell, byte)| *byte = cell.get());
        }

        pub fn write(&self, offset: usize, from: &[u8]) {
            let cells = &self.bytes[offset - self.start..][..from.len()];
            cells.iter().zip(from).for_each(|(cell, &byte)| cell.set(byte));
        }

        pub fn read_pair(&self, offset: usize) -> [u64; 2] {
            let mut words = [[0; 8]; 2];
            self.read(offset, words.as_flattened_mut());
            words.map(u64::from_le_bytes)
        }

        pub fn write_pair(&self, offset: usize, values: [u64; 2]) {
            self.write(offset, values.map(u64::to_le_bytes).as_flattened());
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
