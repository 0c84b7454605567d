//! A queue's messages, while this process has them.

use std::ffi::CString;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use mapmoor::{Bytes, Error, ErrorKind, queue};
use pyo3::exceptions::{PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PyTuple};
use self_cell::self_cell;

use crate::buffer::{self, Access};
use crate::handle::Handle;
use crate::wait::wait;

/// This process's handle on a queue.
pub struct Attached {
    queue: queue::Queue,
    /// The bytes of the messages that it has received and not yet freed.
    kept: AtomicU64,
}

impl Attached {
    pub fn new(queue: queue::Queue) -> Self {
        Self { queue, kept: 0.into() }
    }

    pub fn reserve(&self, py: Python<'_>, size: u64, timeout: Duration) -> PyResult<Room<'_>> {
        let mut waiter = self.queue.waiter();
        wait(py, timeout, |slice| waiter.reserve(size, slice), || self.warn(py))
            .map(|room| Room(Some(room)))
    }

    fn receive(&self, py: Python<'_>, timeout: Duration) -> PyResult<Kept<'_>> {
        let attempt = |slice| self.queue.receive(slice);
        let message = wait(py, timeout, attempt, || self.warn(py))?;
        self.kept.fetch_add(message.size(), Relaxed);
        Ok(Kept(message, &self.kept))
    }

    /// A forgotten array keeps its message, and so can leave producers no room for the next. With
    /// a third of the capacity kept in one piece, there is still room for as much again.
    fn warn(&self, py: Python<'_>) -> PyResult<()> {
        let (kept, capacity) = (self.kept.load(Relaxed), self.queue.capacity());
        if kept <= capacity / 3 {
            return Ok(());
        }
        let text = format!(
            "this process still has messages, or views of them, that take {} of the queue's {}; \
             if it waits for that room, delete them first, or enlarge the queue",
            Bytes(kept),
            Bytes(capacity)
        );
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(text)?, 1)
    }
}

fn finished() -> PyErr {
    PyValueError::new_err("the message is committed or abandoned")
}

/// Reserved room, until it is committed.
pub struct Room<'a>(Option<queue::Reserved<'a>>);

impl Room<'_> {
    pub fn data(&self) -> PyResult<NonNull<u8>> {
        self.0.as_ref().map(queue::Reserved::data).ok_or_else(finished)
    }

    pub fn commit(&mut self, py: Python<'_>, size: u64, timeout: Duration) -> PyResult<()> {
        let attempt = |slice| {
            self.0 = self.0.take().map_or(Ok(None), |room| room.commit_within(size, slice))?;
            let complaint = "cannot commit a message: another producer is stopped in a call";
            self.0.as_ref().map_or(Ok(()), |_| Err(Error::new(ErrorKind::Timeout, complaint)))
        };
        wait(py, timeout, attempt, || Ok(()))
    }
}

self_cell!(
    struct OwnedRoom {
        owner: Arc<Attached>,
        #[covariant]
        dependent: Room,
    }
);

/// Room for a message. Leaving its `with` block commits it, or after an exception abandons it.
#[pyclass(module = "mapmoor")]
pub struct Reserved {
    /// `None` once it is finished, so that a variable which lingers does not hold the queue.
    room: Option<OwnedRoom>,
    size: u64,
    timeout: Duration,
}

impl Reserved {
    pub fn new(
        py: Python<'_>,
        queue: Arc<Attached>,
        size: u64,
        timeout: Duration,
    ) -> PyResult<Self> {
        let room = OwnedRoom::try_new(queue, |queue| queue.reserve(py, size, timeout))?;
        Ok(Self { room: Some(room), size, timeout })
    }
}

#[pymethods]
impl Reserved {
    /// A writable view of the room, which holds whatever was there before. Once the message is
    /// committed, a write through the view would spoil another.
    #[getter]
    fn buf<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        let room = self.room.as_ref().ok_or_else(finished)?;
        let (queue, data) = (room.borrow_owner().clone(), room.borrow_dependent().data()?);
        // SAFETY: the room lies in the queue, which stays mapped for as long as it lives.
        unsafe { buffer::view(py, queue, data, self.size, Access::Write) }
    }

    /// Sends the first `size` bytes, or all. If this fails, the message is abandoned.
    #[pyo3(signature = (size = None))]
    fn commit(&mut self, py: Python<'_>, size: Option<u64>) -> PyResult<()> {
        let mut room = self.room.take().ok_or_else(finished)?;
        room.with_dependent_mut(|_, room| room.commit(py, size.unwrap_or(self.size), self.timeout))
    }

    /// Abandons the message, unless it is committed.
    fn release(&mut self) {
        self.room = None;
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (kind, _value, _traceback, /))]
    fn __exit__(
        &mut self,
        kind: &Bound<'_, PyAny>,
        _value: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        if kind.is_none() && self.room.is_some() {
            return self.commit(kind.py(), None);
        }
        self.release();
        Ok(())
    }
}

/// A received message, which counts in [`Attached::kept`].
struct Kept<'a>(queue::Received<'a>, &'a AtomicU64);

impl Drop for Kept<'_> {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.size(), Relaxed);
    }
}

self_cell!(
    struct OwnedMessage {
        owner: Arc<Attached>,
        #[covariant]
        dependent: Kept,
    }
);

/// A message from a queue. Leaving its `with` block releases it.
#[pyclass(frozen, module = "mapmoor")]
pub struct Received(Handle<OwnedMessage>);

impl Received {
    pub fn new(py: Python<'_>, queue: Arc<Attached>, timeout: Duration) -> PyResult<Self> {
        let message = OwnedMessage::try_new(queue, |queue| queue.receive(py, timeout))?;
        Ok(Self(Handle::new(message, "the message is released")))
    }
}

#[pymethods]
impl Received {
    /// A read-only view of the message. It keeps the message in the queue's memory.
    #[getter]
    fn buf<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        let owner = self.0.get()?;
        let Kept(message, _) = owner.borrow_dependent();
        let (data, size) = (message.data(), message.size());
        // SAFETY: the message lies in the queue, which its owner holds.
        unsafe { buffer::view(py, owner, data, size, Access::Read) }
    }

    /// Frees the message's space, once no view of it is left.
    fn release(&self) {
        self.0.close();
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.release();
    }
}
