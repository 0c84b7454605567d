//! `mapmoor.Queue`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmoor::queue::{self, Options};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::buffer::Source;
use crate::error::OrRaise;
use crate::handle::Handle;
use crate::message::{Attached, Received, Reserved};
use crate::wait;

/// How many forks lie between this process and the one that imported the module.
static FORKS: AtomicU64 = AtomicU64::new(0);

#[pyfunction]
pub fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// Messages of up to `capacity` bytes, between processes that may join, leave or be killed at any
/// moment. Without `keep_waiting`, `get` raises `BrokenPipeError` once no producer is left.
#[pyclass(frozen, weakref, module = "mapmoor")]
pub struct Queue {
    handle: Handle<Attached>,
    /// [`FORKS`] in the process that attached.
    forks: AtomicU64,
    keeps_waiting: bool,
    /// Text by which another process can attach.
    #[pyo3(get)]
    token: String,
    /// The size of the largest message.
    #[pyo3(get)]
    capacity: u64,
}

fn options(keep_waiting: bool) -> Options {
    let mut options = Options::default();
    (options.exclusive, options.keep_waiting) = (true, keep_waiting);
    options
}

impl Queue {
    fn open(
        py: Python<'_>,
        keeps_waiting: bool,
        open: impl FnOnce(&Options) -> mapmoor::Result<queue::Queue> + Send,
    ) -> PyResult<Self> {
        let queue = py.detach(|| open(&options(keeps_waiting))).or_raise()?;
        let (token, capacity) = (queue.token().to_owned(), queue.capacity());
        let handle = Handle::new(Attached::new(queue), "the queue is closed");
        Ok(Self { handle, forks: FORKS.load(Relaxed).into(), keeps_waiting, token, capacity })
    }

    /// A forked child cannot use its parent's handle, so it attaches at its first call.
    fn attached(&self) -> PyResult<Arc<Attached>> {
        let (attached, forks) = (self.handle.get()?, FORKS.load(Relaxed));
        if self.forks.load(Relaxed) == forks {
            return Ok(attached);
        }
        let own = queue::Queue::attach(self.token.as_bytes(), &options(self.keeps_waiting));
        self.handle.replace(Attached::new(own.or_raise()?));
        self.forks.store(forks, Relaxed);
        self.handle.get()
    }
}

#[pymethods]
impl Queue {
    #[new]
    #[pyo3(signature = (capacity, *, name = None, keep_waiting = true))]
    fn new(
        py: Python<'_>,
        capacity: u64,
        name: Option<&str>,
        keep_waiting: bool,
    ) -> PyResult<Self> {
        let name = name.map(str::as_bytes);
        Self::open(py, keep_waiting, |options| queue::Queue::create(name, capacity, options))
    }

    /// Attaches to a queue that some process of this user holds.
    #[staticmethod]
    #[pyo3(signature = (name_or_token, keep_waiting = true))]
    fn attach(py: Python<'_>, name_or_token: &str, keep_waiting: bool) -> PyResult<Self> {
        let text = name_or_token.as_bytes();
        Self::open(py, keep_waiting, |options| queue::Queue::attach(text, options))
    }

    /// Sends the bytes of anything that has the buffer protocol. Waits while the queue is full.
    #[pyo3(signature = (buffer, timeout = None))]
    fn put(&self, buffer: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        let (py, attached, timeout) = (buffer.py(), self.attached()?, wait::timeout(timeout)?);
        Source::with(buffer, |source| {
            let mut room = attached.reserve(py, source.size(), timeout)?;
            // SAFETY: the room has that size.
            unsafe { source.copy_to(room.data()?) }?;
            room.commit(py, source.size(), timeout)
        })
    }

    /// Takes room for a message, to fill in place. Waits while the queue is full.
    #[pyo3(signature = (size, timeout = None))]
    fn reserve(&self, py: Python<'_>, size: u64, timeout: Option<f64>) -> PyResult<Reserved> {
        Reserved::new(py, self.attached()?, size, wait::timeout(timeout)?)
    }

    /// Takes the oldest message. Waits while there is none.
    #[pyo3(signature = (timeout = None))]
    fn get(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Received> {
        Received::new(py, self.attached()?, wait::timeout(timeout)?)
    }

    /// Leaves the queue, once no message or view of this handle is left.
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
        let Self { handle, token, keeps_waiting, .. } = this.get();
        handle.get()?;
        (this.getattr("attach")?, (token, keeps_waiting)).into_pyobject(this.py())
    }
}
