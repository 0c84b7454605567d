//! MPI's C functions and constants, for each ABI that mapmoor serves, and the engine's traits on
//! top of them. Nothing is linked: a front end says where to look for symbols.
#![cfg(target_os = "linux")]

mod abi;
mod buffer;
mod comm;
mod datatype;
mod library;
mod readable;
pub mod report;
mod request;

pub use abi::{Abi, CONSTANTS, OBJECTS};
pub use buffer::Buffer;
pub use comm::Communicator;
pub use datatype::Datatype;
pub use library::{Handle, Library, Status};
pub use readable::look_for_gpus;
