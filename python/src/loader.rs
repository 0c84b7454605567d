//! `mapmoor.Loader`.

use std::path::{self, PathBuf};
use std::ptr::NonNull;
use std::sync::Arc;

use mapmoor::loader::{self, Options};
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PyTuple};

use crate::buffer::{self, Access};
use crate::error::OrRaise;
use crate::handle::Handle;

/// Byte ranges of a file, without copying. Nobody may rewrite or shorten the file while they are in
/// use. With `prefetch`, threads read each range ahead of its use.
#[pyclass(frozen, weakref, module = "mapmoor")]
pub struct Loader {
    handle: Handle<loader::Loader>,
    /// Absolute, for a worker that has another folder.
    path: PathBuf,
    prefetch: Option<bool>,
    /// The length of the file when it was opened.
    #[pyo3(get)]
    size: u64,
}

#[pymethods]
impl Loader {
    #[new]
    #[pyo3(signature = (path, prefetch = None))]
    fn new(py: Python<'_>, path: PathBuf, prefetch: Option<bool>) -> PyResult<Self> {
        let mut options = Options::default();
        options.prefetch = prefetch;
        // SAFETY: the duty passes to the Python programmer, as it does with `mmap`. No Rust code
        // reads the bytes.
        let loader = py.detach(|| unsafe { loader::Loader::map(&path, &options) }).or_raise()?;
        let (size, path) = (loader.size(), path::absolute(path)?);
        Ok(Self { handle: Handle::new(loader, "the loader is closed"), path, prefetch, size })
    }

    /// A read-only view of `size` bytes at `offset`. It may outlive the loader.
    fn load<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        size: u64,
    ) -> PyResult<Bound<'py, PyMemoryView>> {
        let loader = self.handle.get()?;
        let loaded = py.detach(|| loader.load(offset, size)).or_raise()?;
        let data = NonNull::from(&*loaded).cast();
        // SAFETY: a buffer's bytes stay where they are for as long as it lives.
        unsafe { buffer::view(py, Arc::new(loaded), data, size, Access::Read) }
    }

    /// Closes the file. Views go on working.
    fn close(&self) {
        self.handle.close();
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.close();
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let Self { handle, path, prefetch, .. } = this.get();
        handle.get()?;
        (this.get_type(), (path, prefetch)).into_pyobject(this.py())
    }
}
