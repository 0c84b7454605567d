//! Python's buffer protocol, in both directions.
//!
//! The stable ABI names it only from 3.11 on, so PyO3 leaves it out of a build for 3.9. Releases
//! 3.9 and 3.10 have the same struct, functions and slot, and will never change.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyMemoryView;
use pyo3::{PyErr, ffi};

const SLOT_GET_BUFFER: c_int = 1;
/// `PyBUF_FULL_RO`: any shape, strides and format.
const ANY_BUFFER: c_int = 0x11c;

/// `Py_buffer`.
#[repr(C)]
struct RawBuffer {
    data: *mut c_void,
    exporter: *mut ffi::PyObject,
    len: isize,
    item_size: isize,
    is_read_only: c_int,
    dimensions: c_int,
    format: *const c_char,
    layout: [*mut c_void; 4],
}

unsafe extern "C" {
    fn PyObject_GetBuffer(object: *mut ffi::PyObject, view: *mut RawBuffer, flags: c_int) -> c_int;
    fn PyBuffer_Release(view: *mut RawBuffer);
    fn PyBuffer_ToContiguous(
        to: *mut u8,
        view: *const RawBuffer,
        len: isize,
        order: c_char,
    ) -> c_int;
    fn PyBuffer_FillInfo(
        view: *mut RawBuffer,
        exporter: *mut ffi::PyObject,
        data: *mut u8,
        len: isize,
        is_read_only: c_int,
        flags: c_int,
    ) -> c_int;
}

fn check(py: Python<'_>, status: c_int) -> PyResult<()> {
    if status == 0 { Ok(()) } else { Err(PyErr::fetch(py)) }
}

/// The bytes of a Python object. It is never moved, since it may point into itself.
pub struct Source<'a>(Python<'a>, &'a mut RawBuffer);

impl Source<'_> {
    /// Lends the bytes of `object` to `work`.
    pub fn with<T>(
        object: &Bound<'_, PyAny>,
        work: impl FnOnce(&Source<'_>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, mut view) = (object.py(), MaybeUninit::uninit());
        // SAFETY: the object is live, and the view is writable.
        check(py, unsafe { PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), ANY_BUFFER) })?;
        // SAFETY: that call filled it.
        let source = Source(py, unsafe { view.assume_init_mut() });
        if source.holds_objects() {
            return Err(PyTypeError::new_err(
                "its items are Python objects, which have no bytes to send",
            ));
        }
        work(&source)
    }

    fn holds_objects(&self) -> bool {
        // SAFETY: the format is NULL, or a C string that lasts as long as the view.
        let format = (!self.1.format.is_null()).then(|| unsafe { CStr::from_ptr(self.1.format) });
        // The names of fields stand between colons.
        let parts = format.unwrap_or_default().to_bytes().split(|&byte| byte == b':');
        parts.step_by(2).any(|codes| codes.contains(&b'O'))
    }

    pub fn size(&self) -> u64 {
        self.1.len as u64
    }

    /// Copies the items in C's order, however they lie.
    ///
    /// # Safety
    /// `to` is writable for [`Source::size`] bytes.
    pub unsafe fn copy_to(&self, to: NonNull<u8>) -> PyResult<()> {
        // SAFETY: the caller's promise, and the view is held.
        let status = unsafe { PyBuffer_ToContiguous(to.as_ptr(), self.1, self.1.len, b'C' as _) };
        check(self.0, status)
    }
}

impl Drop for Source<'_> {
    fn drop(&mut self) {
        // SAFETY: the view is held, and so is the GIL.
        unsafe { PyBuffer_Release(self.1) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// The Python object behind a view. Its last reference lets go of the memory.
#[repr(C)]
struct Memory {
    object: ffi::PyObject,
    data: NonNull<u8>,
    len: isize,
    access: Access,
    owner: Arc<dyn Send + Sync>,
}

/// A view of memory, which keeps its owner alive.
///
/// # Safety
/// For as long as `owner` lives, `size` bytes at `data` are mapped for that access.
pub unsafe fn view(
    py: Python<'_>,
    owner: Arc<dyn Send + Sync>,
    data: NonNull<u8>,
    size: u64,
    access: Access,
) -> PyResult<Bound<'_, PyMemoryView>> {
    static TYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let class = TYPE.get_or_try_init(py, || memory_type(py))?;
    // SAFETY: objects of that type have room for a `Memory`, and this one is not yet shared.
    let object = unsafe {
        let object = ffi::PyType_GenericAlloc(class.as_ptr().cast(), 0);
        let object = Bound::from_owned_ptr_or_err(py, object)?;
        let memory = object.as_ptr().cast::<Memory>();
        (&raw mut (*memory).data).write(data);
        (&raw mut (*memory).len).write(size as isize);
        (&raw mut (*memory).access).write(access);
        (&raw mut (*memory).owner).write(owner);
        object
    };
    PyMemoryView::from(&object)
}

fn memory_type(py: Python<'_>) -> PyResult<Py<PyAny>> {
    let slot = |slot, pfunc| ffi::PyType_Slot { slot, pfunc };
    let mut slots = [
        slot(SLOT_GET_BUFFER, get_buffer as *mut c_void),
        slot(ffi::Py_tp_dealloc, deallocate as *mut c_void),
        slot(ffi::Py_tp_new, refuse as *mut c_void),
        slot(0, ptr::null_mut()),
    ];
    let mut spec = ffi::PyType_Spec {
        name: c"mapmoor._native.Memory".as_ptr(),
        basicsize: size_of::<Memory>() as c_int,
        itemsize: 0,
        flags: ffi::Py_TPFLAGS_DEFAULT as _,
        slots: slots.as_mut_ptr(),
    };
    // SAFETY: the slots have the right signatures and end with 0, and the name is static.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpec(&mut spec)) }.map(Bound::unbind)
}

unsafe extern "C" fn get_buffer(memory: *mut Memory, view: *mut RawBuffer, flags: c_int) -> c_int {
    // SAFETY: Python passes an object that `view` made, and a writable view.
    unsafe {
        let (data, len, is_read_only) =
            ((*memory).data.as_ptr(), (*memory).len, (*memory).access == Access::Read);
        PyBuffer_FillInfo(view, memory.cast(), data, len, is_read_only.into(), flags)
    }
}

unsafe extern "C" fn deallocate(memory: *mut Memory) {
    // SAFETY: Python passes an object that `view` made, once. Each holds a reference to its type.
    unsafe {
        let class = ffi::Py_TYPE(memory.cast());
        ptr::drop_in_place(&raw mut (*memory).owner);
        ffi::PyObject_Free(memory.cast());
        ffi::Py_DECREF(class.cast());
    }
}

/// Keeps Python code from making an object with no memory.
unsafe extern "C" fn refuse(_: *mut c_void, _: *mut c_void, _: *mut c_void) -> *mut c_void {
    // SAFETY: Python calls this with the GIL.
    unsafe { ffi::PyErr_SetString(ffi::PyExc_TypeError, c"only mapmoor makes these".as_ptr()) };
    ptr::null_mut()
}
