//! `mapmoor._native`: the Rust API in Python's terms. `mapmoor/_native.pyi` has its types.
#![cfg(target_os = "linux")]

mod arena;
mod buffer;
mod error;
mod handle;
mod loader;
mod message;
mod queue;
mod segment;
mod wait;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<arena::Arena>()?;
    module.add_class::<arena::Record>()?;
    module.add_class::<loader::Loader>()?;
    module.add_class::<message::Received>()?;
    module.add_class::<message::Reserved>()?;
    module.add_class::<queue::Queue>()?;
    module.add_class::<segment::Segment>()?;

    let hook = [("after_in_child", wrap_pyfunction!(queue::count_fork, module)?)];
    py.import("os")?.call_method("register_at_fork", (), Some(&hook.into_py_dict(py)?))?;
    Ok(())
}
