//! Shared memory: its back ends, reserving its space, and reclaiming what crashes leave.

pub mod access;
pub mod control;
pub mod huge;
pub mod keyed;
pub mod named;
pub mod place;
pub mod record;
pub mod space;
pub mod sweep;

use std::io;

/// Turns "no such file or segment" into `None`.
fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
