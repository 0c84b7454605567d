//! `mapmoor.Arena`.

use std::path::PathBuf;

use mapmoor::arena::{self, Options};
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PyTuple};

use crate::buffer::{self, Access, Source};
use crate::error::OrRaise;
use crate::handle::Handle;

/// Append-only records in shared memory. Make one with `Arena.create`.
#[pyclass(frozen, weakref, module = "mapmoor")]
pub struct Arena {
    handle: Handle<arena::Arena>,
    is_read_only: bool,
    /// The number by which other processes attach.
    #[pyo3(get)]
    key: i32,
    /// The bytes that records may use.
    #[pyo3(get)]
    size: u64,
}

impl Arena {
    fn open(
        py: Python<'_>,
        options: Options,
        open: impl FnOnce(&Options) -> mapmoor::Result<arena::Arena> + Send,
    ) -> PyResult<Self> {
        let arena = py.detach(|| open(&options)).or_raise()?;
        let (key, size, is_read_only) = (arena.key(), arena.size(), options.read_only);
        Ok(Self { handle: Handle::new(arena, "the arena is closed"), is_read_only, key, size })
    }
}

fn creating(exclusive: bool, persistent: bool, mode: Option<u32>) -> Options {
    let mut options = Options::default();
    (options.exclusive, options.persistent, options.mode) = (exclusive, persistent, mode);
    options
}

#[pymethods]
impl Arena {
    /// Makes an arena for `size` bytes of records. Key 0 asks for any free one. If the key is in
    /// use this attaches, unless `exclusive`. A `persistent` arena stays until it is deleted.
    #[staticmethod]
    #[pyo3(signature = (size, *, key = 0, exclusive = false, persistent = false, mode = None))]
    fn create(
        py: Python<'_>,
        size: u64,
        key: i32,
        exclusive: bool,
        persistent: bool,
        mode: Option<u32>,
    ) -> PyResult<Self> {
        let options = creating(exclusive, persistent, mode);
        Self::open(py, options, |options| arena::Arena::create(key, size, options))
    }

    /// Makes an arena whose key is `ftok(path, 65)`, or any free one if that is in use.
    #[staticmethod]
    #[pyo3(signature = (path, size, *, persistent = false, mode = None))]
    fn create_for_file(
        py: Python<'_>,
        path: PathBuf,
        size: u64,
        persistent: bool,
        mode: Option<u32>,
    ) -> PyResult<Self> {
        let options = creating(false, persistent, mode);
        Self::open(py, options, |options| arena::Arena::create_for_file(path, size, options))
    }

    /// Attaches to the first `size` bytes of an arena, or for 0 to all of it.
    #[staticmethod]
    #[pyo3(signature = (key, size = 0, read_only = false))]
    fn attach(py: Python<'_>, key: i32, size: u64, read_only: bool) -> PyResult<Self> {
        let mut options = Options::default();
        options.read_only = read_only;
        Self::open(py, options, |options| arena::Arena::attach(key, size, options))
    }

    /// The bytes that all writers have taken.
    #[getter]
    fn used(&self) -> PyResult<u64> {
        self.handle.get()?.used().or_raise()
    }

    /// Appends the bytes of anything that has the buffer protocol, and gives their offset.
    #[pyo3(signature = (buffer, alignment = 1))]
    fn insert(&self, buffer: &Bound<'_, PyAny>, alignment: u64) -> PyResult<u64> {
        let arena = self.handle.get()?;
        Source::with(buffer, |source| {
            let (offset, room) = arena.reserve(source.size(), alignment).or_raise()?;
            // SAFETY: the room has that size, and the arena is held.
            unsafe { source.copy_to(room) }.map(|()| offset)
        })
    }

    /// Takes room for a record, to fill in place.
    #[pyo3(signature = (size, alignment = 1))]
    fn reserve(&self, size: u64, alignment: u64) -> PyResult<Record> {
        let arena = self.handle.get()?;
        let (offset, _) = arena.reserve(size, alignment).or_raise()?;
        Ok(Record { arena: Handle::new(arena, "the record is committed"), offset, size })
    }

    /// A copy of `size` bytes at `offset`.
    fn get<'py>(&self, py: Python<'py>, offset: u64, size: u64) -> PyResult<Bound<'py, PyAny>> {
        self.view(py, offset, size)?.call_method0("tobytes")
    }

    /// A read-only view of `size` bytes at `offset`. It keeps the arena attached.
    fn view<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        size: u64,
    ) -> PyResult<Bound<'py, PyMemoryView>> {
        let arena = self.handle.get()?;
        let data = arena.view(offset, size).or_raise()?;
        // SAFETY: the range lies in the arena, which stays mapped for as long as it lives.
        unsafe { buffer::view(py, arena, data, size, Access::Read) }
    }

    /// Frees the key. Only the creator may, or any writer of a persistent arena.
    fn delete(&self) -> PyResult<()> {
        self.handle.get()?.delete().or_raise()
    }

    /// Detaches, once no view is left. In the creator that also deletes, unless `persistent`.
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
        let Self { handle, key, size, is_read_only } = this.get();
        handle.get()?;
        (this.getattr("attach")?, (key, size, is_read_only)).into_pyobject(this.py())
    }
}

/// Room in an arena. Leaving its `with` block commits all of it, or after an exception none.
#[pyclass(frozen, module = "mapmoor")]
pub struct Record {
    arena: Handle<arena::Arena>,
    /// Where the record starts.
    #[pyo3(get)]
    offset: u64,
    size: u64,
}

#[pymethods]
impl Record {
    /// A writable view of the room.
    #[getter]
    fn buf<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        let arena = self.arena.get()?;
        let data = arena.view(self.offset, self.size).or_raise()?;
        // SAFETY: the range lies in the arena, which gave room and so is not read-only.
        unsafe { buffer::view(py, arena, data, self.size, Access::Write) }
    }

    /// Keeps the first `size` bytes, or all, and gives the rest back.
    #[pyo3(signature = (size = None))]
    fn commit(&self, size: Option<u64>) -> PyResult<()> {
        self.arena.get()?.commit(self.offset, self.size, size.unwrap_or(self.size)).or_raise()?;
        self.arena.close();
        Ok(())
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (kind, _value, _traceback, /))]
    fn __exit__(
        &self,
        kind: &Bound<'_, PyAny>,
        _value: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let size = if kind.is_none() { self.size } else { 0 };
        self.arena.close().map_or(Ok(()), |it| it.commit(self.offset, self.size, size)).or_raise()
    }
}
