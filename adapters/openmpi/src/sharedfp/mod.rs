//! `mca_sharedfp_mapmoor`: the engine, as Open MPI's component for shared file pointers.

mod calls;
mod host_file;
mod mirror;
mod mpi;
mod open;

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::host::Version;
use crate::mca::{self, Component, OPAL_ERR_NOT_AVAILABLE, OPAL_SUCCESS, Registry};
use mapmoor_mpi::report::Part;
use mirror::{Handle, mca_sharedfp_base_component_t, mca_sharedfp_base_module_t};

const FRAMEWORK: &str = "sharedfp";
const PART: Part = Part(c"sharedfp component");

/// `sm` bids 30.
static PRIORITY: AtomicI32 = AtomicI32::new(50);

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static mut mca_sharedfp_mapmoor_component: mca_sharedfp_base_component_t = {
    let mut head = Component::new("ompi", FRAMEWORK, [2, 0, 0]);
    head.register = Some(register);
    head.close = Some(close);
    mca_sharedfp_base_component_t {
        sharedfpm_version: head,
        sharedfpm_init_query: init_query,
        sharedfpm_file_query: query,
        sharedfpm_file_unquery: unquery,
    }
};

/// 4.1.2 and 6.0 lay a file out differently, and only the second says so in its interface's number.
fn is_known(version: Version) -> bool {
    matches!(version, Version(4, 1, 3..) | Version(5, 0, _))
}

extern "C" fn register() -> c_int {
    let registered = mca::guard(FRAMEWORK, || {
        Version::require(is_known).inspect_err(|error| {
            PART.passed_over(error, c"use Open MPI 4.1.3 or a later 4.1, or 5.0");
        })?;
        let name = [c"ompi", c"sharedfp", c"mapmoor", c"priority"];
        let help = c"Priority of the mapmoor sharedfp component";
        PRIORITY.store(Registry::find()?.int(name, help, PRIORITY.load(Relaxed)), Relaxed);
        Ok(())
    });
    registered.map_or(OPAL_ERR_NOT_AVAILABLE, |()| OPAL_SUCCESS)
}

extern "C" fn close() -> c_int {
    let _ = mca::guard(FRAMEWORK, || {
        open::PROCESS.release();
        Ok(())
    });
    OPAL_SUCCESS
}

extern "C" fn init_query(_progress_threads: bool, _mpi_threads: bool) -> c_int {
    OPAL_SUCCESS
}

unsafe extern "C" fn query(fh: Handle, priority: *mut c_int) -> *mut mca_sharedfp_base_module_t {
    // SAFETY: the host passes the file that it is opening, and a writable int.
    unsafe {
        if host_file::call(fh, open::bid) != OPAL_SUCCESS {
            return ptr::null_mut();
        }
        priority.write(PRIORITY.load(Relaxed));
    }
    (&raw const calls::MODULE).cast_mut()
}

/// The host has chosen another component.
extern "C" fn unquery(_: Handle) -> c_int {
    let _ = mca::guard(FRAMEWORK, || {
        let remedy = c"raise --mca sharedfp_mapmoor_priority";
        PART.passed_over("another component outbid it", remedy);
        open::withdraw();
        Ok(())
    });
    OPAL_SUCCESS
}
