//! Huge pages as the system has them: what it offers, getting some, and telling what was got.

mod backing;
mod extension;
mod source;
pub mod system;

pub use backing::Backing;
pub use extension::Extension;
pub use source::{Policy, obtain};

/// The size of huge page that is used unless another is asked for.
pub const DEFAULT_PAGE_SIZE: usize = 2 << 20;
