//! Groups of real processes around one segment.

#[path = "../common/mod.rs"]
mod common;
mod death;
#[cfg(target_os = "linux")]
mod isolation;
mod kills;
#[cfg(target_os = "linux")]
mod leftovers;
mod meeting;
mod rank;
#[cfg(target_os = "linux")]
mod users;
