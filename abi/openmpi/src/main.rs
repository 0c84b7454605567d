//! Runs the checks that `build.rs` generated.
#![allow(warnings, reason = "all the code is generated")]

use std::ffi::*;

/// These two stand for what the mirrors import. Only pointers are compared.
pub enum iovec {}
type Hook = Option<unsafe extern "C" fn()>;

include!(concat!(env!("OUT_DIR"), "/mirror.rs"));
include!(concat!(env!("OUT_DIR"), "/checks.rs"));
