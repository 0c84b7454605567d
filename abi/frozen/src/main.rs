//! Runs the checks that `build.rs` generated.
#![allow(warnings, reason = "all the code is generated")]

mod released;

use released::*;
use std::ffi::*;

include!(concat!(env!("OUT_DIR"), "/checks.rs"));
