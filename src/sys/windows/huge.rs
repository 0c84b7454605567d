//! Allocating large pages and small ones, and asking which are present.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::ERROR_COMMITMENT_LIMIT;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::ProcessStatus::{
    K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION,
};
use windows_sys::Win32::System::Threading::{
    FlushProcessWriteBuffers, GetCurrentProcess, GetNumaHighestNodeNumber,
};

use super::process::page_size;
use super::section::Section;
use super::{check, code, huge_facts};
use crate::sys::huge_types::Residency;
use crate::sys::region::Region;
use crate::sys::unsupported;

/// Addresses from `VirtualAlloc`, which go back when this is dropped.
struct Allocation(usize);

fn allocate(at: usize, length: usize, kind: u32) -> io::Result<usize> {
    // SAFETY: `at` is 0, or lies in addresses that the caller has reserved and not yet used.
    let start =
        unsafe { VirtualAlloc(ptr::with_exposed_provenance(at), length, kind, PAGE_READWRITE) };
    match check((!start.is_null()).into()) {
        Err(error) if code(&error) == ERROR_COMMITMENT_LIMIT => {
            Err(io::Error::new(io::ErrorKind::OutOfMemory, error))
        }
        result => result.map(|()| start.expose_provenance()),
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and its owner has no more use for it.
        unsafe { VirtualFree(ptr::with_exposed_provenance_mut(self.0), 0, MEM_RELEASE) };
    }
}

/// Writable memory, which ends when this is dropped.
pub struct Pages {
    range: Range<usize>,
    reserved_size: Option<usize>,
    _owner: Box<dyn Send + Sync>,
}

impl Pages {
    /// Allocates large pages. They can be aligned only to their own size.
    pub fn reserved(
        length: usize,
        alignment: usize,
        page_size: usize,
        _mount: Option<&Path>,
    ) -> io::Result<Self> {
        if alignment > page_size
            || !huge_facts::pools().iter().any(|pool| pool.page_size == page_size as u64)
        {
            return Err(unsupported("that kind of large page"));
        }
        let start = allocate(0, length, MEM_RESERVE | MEM_COMMIT | MEM_LARGE_PAGES)?;
        Ok(Self {
            range: start..start + length,
            reserved_size: Some(page_size),
            _owner: Box::new(Allocation(start)),
        })
    }

    /// Allocates small pages.
    pub fn ordinary(length: usize, alignment: usize) -> io::Result<Self> {
        let room = length.checked_add(alignment).ok_or(io::ErrorKind::OutOfMemory)?;
        let whole = Allocation(allocate(0, room, MEM_RESERVE)?);
        let start = allocate(whole.0.next_multiple_of(alignment), length, MEM_COMMIT)?;
        Ok(Self { range: start..start + length, reserved_size: None, _owner: Box::new(whole) })
    }

    pub fn of_file(file: &File, length: usize) -> io::Result<Self> {
        let view = Section::of_file(file)?.view(length, true)?;
        let start = view.start().expose_provenance();
        Ok(Self { range: start..start + length, reserved_size: None, _owner: Box::new(view) })
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub fn reserved_size(&self) -> Option<usize> {
        self.reserved_size
    }

    /// Windows takes a node only as a preference, so this succeeds only where there is no other.
    pub fn bind(&self, node: u32) -> io::Result<()> {
        let mut highest = 0;
        // SAFETY: the call stores one number.
        check(unsafe { GetNumaHighestNodeNumber(&mut highest) })?;
        match highest {
            _ if node > highest => Err(io::ErrorKind::InvalidInput.into()),
            0 => Ok(()),
            _ => Err(unsupported("binding to one of several nodes")),
        }
    }

    pub fn extend(&mut self, _length: usize, _alignment: usize) -> io::Result<()> {
        Err(unsupported("making a mapping longer"))
    }

    pub fn populate(&mut self, page_size: usize) -> io::Result<()> {
        for address in self.range().step_by(page_size) {
            // SAFETY: the memory is ours, committed, and still all zeros.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(0) };
        }
        Ok(())
    }
}

impl From<Pages> for Region {
    fn from(pages: Pages) -> Self {
        let Range { start, end } = pages.range();
        // SAFETY: all pages are writable, and last until they are dropped.
        unsafe { Self::new(ptr::with_exposed_provenance_mut(start), end - start, true, pages) }
    }
}

pub fn touch(_address: usize) -> io::Result<()> {
    Ok(())
}

pub fn populate(_: Range<usize>) -> io::Result<()> {
    Err(unsupported("making a mapping longer"))
}

pub fn collapse(_: Range<usize>) -> io::Result<()> {
    Err(unsupported("a transparent huge page"))
}

pub fn can_fence_threads() -> bool {
    true
}

pub fn fence_threads() -> io::Result<()> {
    // SAFETY: the call has no preconditions.
    unsafe { FlushProcessWriteBuffers() };
    Ok(())
}

/// Nothing forks.
pub unsafe fn wipe_at_fork(_: Range<usize>) -> io::Result<()> {
    Ok(())
}

/// Looks for a present page in memory that has no large ones.
pub fn residency(range: Range<usize>) -> io::Result<Residency> {
    let mut addresses = (range.start / page_size() * page_size()..range.end).step_by(page_size());
    let question = |address| PSAPI_WORKING_SET_EX_INFORMATION {
        VirtualAddress: ptr::without_provenance_mut(address),
        ..Default::default()
    };
    loop {
        let mut pages: Vec<_> = addresses.by_ref().take(1024).map(question).collect();
        if pages.is_empty() {
            return Ok(Residency { small: false, huge: false });
        }
        let size = size_of_val(&pages[..]) as u32;
        // SAFETY: the call fills in the list, which has that size.
        check(unsafe {
            K32QueryWorkingSetEx(GetCurrentProcess(), pages.as_mut_ptr().cast(), size)
        })?;
        // SAFETY: every form of the union is one integer, whose lowest bit means present.
        if pages.iter().any(|page| unsafe { page.VirtualAttributes.Flags } & 1 != 0) {
            return Ok(Residency { small: true, huge: false });
        }
    }
}
