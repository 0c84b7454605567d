//! What `SharedMemory` needs of a segment.

use std::sync::Arc;

use mapmoor::ErrorKind;
use mapmoor::segment::{Options, Segment};
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::buffer::{self, Access};
use crate::error::OrRaise;

/// The token, and a view that holds the segment.
type Opened<'py> = (String, Bound<'py, PyMemoryView>);

#[pyfunction]
pub fn create_segment<'py>(py: Python<'py>, name: &str, size: u64) -> PyResult<Opened<'py>> {
    let mut options = Options::default();
    options.exclusive = true;
    open(py, || Segment::create(Some(name.as_bytes()), size, &options))
}

#[pyfunction]
pub fn attach_segment<'py>(py: Python<'py>, name_or_token: &str) -> PyResult<Opened<'py>> {
    open(py, || Segment::attach(name_or_token.as_bytes(), &Options::default()))
}

/// Frees the name. A segment that has gone has freed it already.
#[pyfunction]
pub fn unlink_segment(token: &str) -> PyResult<()> {
    match Segment::attach(token.as_bytes(), &Options::default()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        segment => segment.and_then(|it| it.unlink()).or_raise(),
    }
}

fn open(
    py: Python<'_>,
    open: impl FnOnce() -> mapmoor::Result<Segment> + Send,
) -> PyResult<Opened<'_>> {
    let segment = py.detach(open).or_raise()?;
    let (token, data, size) = (segment.token().to_owned(), segment.data(), segment.size());
    // SAFETY: a segment's data lasts as long as it does, and this one is not read-only.
    Ok((token, unsafe { buffer::view(py, Arc::new(segment), data, size, Access::Write) }?))
}
