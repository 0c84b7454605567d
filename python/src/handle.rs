//! What a Python object holds until it is closed.
#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Calls and views share the resource, so closing never takes it from under them. The lock is
/// taken only with the GIL, and so is free in a forked child.
pub struct Handle<T> {
    resource: Mutex<Option<Arc<T>>>,
    complaint: &'static str,
}

impl<T> Handle<T> {
    /// `complaint` is the `ValueError` of a use after closing.
    pub fn new(resource: impl Into<Arc<T>>, complaint: &'static str) -> Self {
        Self { resource: Mutex::new(Some(resource.into())), complaint }
    }

    pub fn get(&self) -> PyResult<Arc<T>> {
        self.lock().clone().ok_or_else(|| PyValueError::new_err(self.complaint))
    }

    pub fn replace(&self, resource: T) {
        *self.lock() = Some(Arc::new(resource));
    }

    pub fn close(&self) -> Option<Arc<T>> {
        self.lock().take()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Arc<T>>> {
        self.resource.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
