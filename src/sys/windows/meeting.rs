//! Meeting at a named pipe, which vanishes with its last handle and admits only its owner.
//!
//! To pass a file, the listener puts a handle into the other process, and sends its value, or else
//! an error's number, negated.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;
use std::{ptr, thread};

use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX, SECURITY_IDENTIFICATION,
};
use windows_sys::Win32::System::Pipes::*;
use windows_sys::Win32::System::SystemInformation::{
    ComputerNamePhysicalDnsFullyQualified, GetComputerNameExW,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, PROCESS_DUP_HANDLE};

use super::futex::NAP;
use super::section::Section;
use super::{check, code, own, peer, user, wide};
use crate::sys::deadline::Deadline;
use crate::sys::shared_types::{Received, Role};

/// Makes an instance of the pipe, for one connection. No call on it blocks.
fn listen(name: &str, flags: u32) -> io::Result<File> {
    let (name, mode) = (wide(name), PIPE_NOWAIT | PIPE_REJECT_REMOTE_CLIENTS);
    let (flags, count) = (PIPE_ACCESS_DUPLEX | flags, PIPE_UNLIMITED_INSTANCES);
    // SAFETY: the name ends in NUL, and the handle is new.
    user::privately(|private| unsafe {
        own(CreateNamedPipeW(name.as_ptr(), flags, mode, count, 64, 64, 0, private))
    })
    .map(File::from)
}

pub fn listen_or_connect(name: &str) -> io::Result<Role> {
    // Wine 8 ignores FILE_FLAG_FIRST_PIPE_INSTANCE, so a section's name decides who tries.
    let (claim, name) =
        (Section::create(&format!(r"Local\{name}"), 1), format!(r"\\.\pipe\{name}"));
    match claim.and_then(|claim| Ok((claim, listen(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?))) {
        Ok((_claim, next)) => {
            return Ok(Role::Listening(Listener { name, next: next.into(), _claim }));
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        Err(error) if matches!(code(&error), ERROR_ACCESS_DENIED | ERROR_PIPE_BUSY) => {}
        Err(error) => return Err(error),
    }
    match File::options().read(true).security_qos_flags(SECURITY_IDENTIFICATION).open(&name) {
        Ok(pipe) if user::owner(&pipe)? == user::id() => {
            Ok(Role::Connected(Connection { pipe, is_receiver: true }))
        }
        Ok(_) => {
            Err(io::Error::new(io::ErrorKind::PermissionDenied, "another user holds that name"))
        }
        Err(error) if matches!(code(&error), ERROR_PIPE_BUSY | ERROR_FILE_NOT_FOUND) => {
            Ok(Role::Undecided)
        }
        Err(error) => Err(error),
    }
}

/// Holds a name until it is dropped.
pub struct Listener {
    name: String,
    next: RefCell<File>,
    _claim: Section,
}

impl Listener {
    pub fn accept(&self) -> io::Result<Option<Connection>> {
        // SAFETY: the pipe is not open for overlapped use.
        let connected =
            check(unsafe { ConnectNamedPipe(self.next.borrow().as_raw_handle(), ptr::null_mut()) });
        let Err(error) = connected else { return Ok(None) };
        let take = || listen(&self.name, 0).map(|next| self.next.replace(next));
        match code(&error) {
            ERROR_PIPE_LISTENING => Ok(None),
            ERROR_PIPE_CONNECTED => Ok(Some(Connection { pipe: take()?, is_receiver: false })),
            // It came and went.
            ERROR_NO_DATA => take().map(|_| None),
            _ => Err(error),
        }
    }

    /// Sleeps for a moment, and at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        thread::sleep(limit.min(NAP));
    }
}

pub struct Connection {
    pipe: File,
    is_receiver: bool,
}

impl Connection {
    /// Sends a file. It never has to be tried again, so this gives true.
    pub fn send(&self, file: &File) -> io::Result<bool> {
        let give = || {
            let (mut pid, mut copy) = (0, ptr::null_mut());
            // SAFETY: the call stores one number.
            check(unsafe { GetNamedPipeClientProcessId(self.pipe.as_raw_handle(), &mut pid) })?;
            let receiver = peer::open(pid, PROCESS_DUP_HANDLE)?;
            let (file, receiver) = (file.as_raw_handle(), receiver.as_raw_handle());
            // SAFETY: the call stores one handle, which is the receiver's.
            check(unsafe {
                DuplicateHandle(
                    GetCurrentProcess(),
                    file,
                    receiver,
                    &mut copy,
                    0,
                    0,
                    DUPLICATE_SAME_ACCESS,
                )
            })?;
            Ok(copy.addr() as i64)
        };
        let value = give().unwrap_or_else(|error: io::Error| -i64::from(code(&error)));
        // A receiver that is gone is no error.
        let _ = (&self.pipe).write_all(&value.to_le_bytes());
        Ok(true)
    }

    pub fn receive(&self) -> io::Result<Received> {
        let (mut value, mut waiting, none) = ([0; 8], 0, ptr::null_mut());
        // SAFETY: the call stores one number.
        match check(unsafe {
            PeekNamedPipe(self.pipe.as_raw_handle(), ptr::null_mut(), 0, none, &mut waiting, none)
        }) {
            Err(error) if matches!(code(&error), ERROR_BROKEN_PIPE | ERROR_PIPE_NOT_CONNECTED) => {
                return Ok(Received::Closed);
            }
            Ok(()) if waiting == 0 => return Ok(Received::NotYet),
            result => result?,
        }
        (&self.pipe).read_exact(&mut value)?;
        match i64::from_le_bytes(value) {
            error @ ..=0 => Err(io::Error::from_raw_os_error(error.wrapping_neg() as i32)),
            // SAFETY: the listener has just made this handle for this process.
            handle => Ok(Received::File(
                unsafe { own(ptr::without_provenance_mut(handle as usize)) }?.into(),
            )),
        }
    }

    /// Sleeps for a moment, and at most `limit`.
    pub fn sleep(&self, limit: Duration) {
        thread::sleep(limit.min(NAP));
    }
}

impl Drop for Connection {
    /// Closes the handles that this process was given but did not take. The listener hangs up once
    /// it has sent them all, so only one that is stopped takes long.
    fn drop(&mut self) {
        if self.is_receiver {
            let _ = Deadline::after(Duration::from_secs(1)).retry(
                || self.receive(),
                |received| matches!(received, Ok(Received::File(_) | Received::NotYet)),
            );
        }
    }
}

/// Facts that are equal in two processes if, and only if, they can meet by name.
pub fn scope() -> io::Result<Vec<u8>> {
    let mut machine = [0; 256];
    // SAFETY: the buffer has the stated length.
    check(unsafe {
        GetComputerNameExW(ComputerNamePhysicalDnsFullyQualified, machine.as_mut_ptr(), &mut 256)
    })?;
    let words = machine.into_iter().map(u32::from).chain(user::sid().iter().copied());
    Ok(words.flat_map(u32::to_le_bytes).collect())
}
