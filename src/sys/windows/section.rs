//! Sections: memory that processes can map. A section's name lasts as long as a handle to it does,
//! and its memory as long as a handle or a view.

use std::fs::File;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    ERROR_ALREADY_EXISTS, ERROR_COMMITMENT_LIMIT, GetLastError, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Storage::FileSystem::READ_CONTROL;
use windows_sys::Win32::System::Memory::*;

use super::{check, code, own, user, wide};
use crate::sys::region::Region;

pub struct Section(pub OwnedHandle);

fn access(writable: bool) -> u32 {
    FILE_MAP_READ | if writable { FILE_MAP_WRITE } else { 0 }
}

impl Section {
    /// Makes zeros, which the system accounts for now, unless the name is taken.
    pub fn create(name: &str, size: u64) -> io::Result<Self> {
        let (name, high, low) = (wide(name), (size >> 32) as u32, size as u32);
        let created = user::privately(|private| {
            // SAFETY: the name ends in NUL, and the handle is new.
            let (handle, status) = unsafe {
                let handle = CreateFileMappingW(
                    INVALID_HANDLE_VALUE,
                    private,
                    PAGE_READWRITE,
                    high,
                    low,
                    name.as_ptr(),
                );
                (own(handle)?, GetLastError())
            };
            match status {
                ERROR_ALREADY_EXISTS => Err(io::ErrorKind::AlreadyExists.into()),
                _ => Ok(Self(handle)),
            }
        });
        created.map_err(|error| match code(&error) {
            ERROR_COMMITMENT_LIMIT => io::Error::new(io::ErrorKind::StorageFull, error),
            _ => error,
        })
    }

    pub fn open(name: &str, writable: bool) -> io::Result<Self> {
        // SAFETY: the name ends in NUL, and the handle is new.
        unsafe { own(OpenFileMappingW(access(writable) | READ_CONTROL, 0, wide(name).as_ptr())) }
            .map(Self)
    }

    /// The whole of a file that is open for writing.
    pub fn of_file(file: &File) -> io::Result<Self> {
        let file = file.as_raw_handle();
        // SAFETY: the handle is new.
        unsafe { own(CreateFileMappingW(file, ptr::null(), PAGE_READWRITE, 0, 0, ptr::null())) }
            .map(Self)
    }

    /// Its size, rounded up to whole pages.
    pub fn size(&self) -> io::Result<u64> {
        let (view, mut facts) = (self.view(0, false)?, MEMORY_BASIC_INFORMATION::default());
        // SAFETY: the call fills `facts`.
        check(unsafe { VirtualQuery(view.start().cast(), &mut facts, size_of_val(&facts)) } as i32)?;
        Ok(facts.RegionSize as u64)
    }

    /// Maps the first `len` bytes, or for 0 all of them.
    pub fn view(&self, len: usize, writable: bool) -> io::Result<View> {
        // SAFETY: a new view disturbs no other.
        let start =
            unsafe { MapViewOfFile(self.0.as_raw_handle(), access(writable), 0, 0, len) }.Value;
        check((!start.is_null()).into()).map(|()| View(start.expose_provenance()))
    }

    /// Maps the `len` bytes at `offset`.
    pub fn map(&self, offset: usize, len: usize, writable: bool) -> io::Result<Region> {
        let view =
            self.view(offset.checked_add(len).ok_or(io::ErrorKind::OutOfMemory)?, writable)?;
        // SAFETY: the view reaches that far, and lasts until it is dropped.
        Ok(unsafe { Region::new(view.start().add(offset), len, writable, view) })
    }
}

/// A mapping of a section, which ends when this is dropped.
pub struct View(usize);

impl View {
    pub fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view is ours, and its owner has no more use for it.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.start().cast() }) };
    }
}
