//! What `SharedMemory` needs of a segment.

use std::sync::Arc;

use mapmoor::segment::{self, Options};
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::buffer::{self, Access};
use crate::error::OrRaise;

#[pyclass(frozen, module = "mapmoor._native")]
pub struct Segment(Arc<segment::Segment>);

#[pymethods]
impl Segment {
    #[staticmethod]
    fn create(py: Python<'_>, name: &str, size: u64) -> PyResult<Self> {
        let mut options = Options::default();
        options.exclusive = true;
        let made = py.detach(|| segment::Segment::create(Some(name.as_bytes()), size, &options));
        Ok(Self(made.or_raise()?.into()))
    }

    #[staticmethod]
    fn attach(py: Python<'_>, name_or_token: &str) -> PyResult<Self> {
        let text = name_or_token.as_bytes();
        Ok(Self(
            py.detach(|| segment::Segment::attach(text, &Options::default())).or_raise()?.into(),
        ))
    }

    fn token(&self) -> &str {
        self.0.token()
    }

    fn view<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMemoryView>> {
        // SAFETY: a segment's data lasts as long as it does, and this one is not read-only.
        unsafe { buffer::view(py, self.0.clone(), self.0.data(), self.0.size(), Access::Write) }
    }

    fn has_name(&self) -> bool {
        self.0.has_name()
    }

    fn unlink(&self) -> PyResult<()> {
        self.0.unlink().or_raise()
    }
}
