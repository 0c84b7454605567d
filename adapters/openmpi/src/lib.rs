//! mapmoor's components for Open MPI 4.1 and 5.0.
//!
//! Each is a module that exports one `mca_<framework>_mapmoor_component`, and that CMake links as a
//! shared object of its own. `mca` and `host` are what they share.
#![cfg(target_os = "linux")]

mod host;
mod mca;
mod mpool;
mod sharedfp;
