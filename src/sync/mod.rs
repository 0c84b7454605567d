//! Locking and waiting among processes that come and go, and may die at any step.

mod event;
mod lock;
mod timer;

pub use event::Event;
pub use lock::{Holders, Lock, MAX_HOLDER, Taken};
pub use timer::{Step, Timer};
