//! `libmapmoor_mpi.so`: the engine, in front of any MPI's file calls.
//!
//! | File | Job |
//! |---|---|
//! | `entries` | The exported names |
//! | `open`, `calls`, `endings` | What they do in an MPI that is served |
//! | `fatal` | Flushing before a fatal error ends the job |
//! | `files`, `host_file` | The files that the layer has taken, and the host's side of each |
//! | `next` | Whether this MPI is served, and where a call goes otherwise |
//! | `log` | The log and the report |
//!
//! A program's error handler may throw a C++ exception through these calls, and catching a panic
//! would abort on that. So nothing is caught here.
#![cfg(target_os = "linux")]

mod calls;
mod endings;
mod entries;
mod fatal;
mod files;
mod host_file;
mod log;
mod next;
mod open;
