//! Shared memory by itself: its names, its back ends, who may use it, and taking its pages.
//!
//! Nothing here knows what a segment holds, or which processes hold it.

pub mod access;
pub mod huge;
pub mod name;
pub mod named;
pub mod reserve;
pub mod throttle;
