//! Arenas, between real processes.

#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod lifetime;
mod records;
