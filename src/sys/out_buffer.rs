//! A caller's memory that is to be filled.

use std::mem::MaybeUninit;

/// Bytes that can be written but not read, since a C caller need not have initialised them.
pub struct OutBuffer<'a>(&'a mut [MaybeUninit<u8>]);

impl<'a> From<&'a mut [MaybeUninit<u8>]> for OutBuffer<'a> {
    fn from(bytes: &'a mut [MaybeUninit<u8>]) -> Self {
        Self(bytes)
    }
}

impl<'a> From<&'a mut [u8]> for OutBuffer<'a> {
    fn from(bytes: &'a mut [u8]) -> Self {
        // SAFETY: the layouts are the same, and no method stores anything uninitialised.
        Self(unsafe { &mut *(&raw mut *bytes as *mut [MaybeUninit<u8>]) })
    }
}

impl OutBuffer<'_> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    /// All but the first `count` bytes.
    pub fn skip(&mut self, count: usize) -> OutBuffer<'_> {
        OutBuffer(&mut self.0[count..])
    }

    /// Calls `read` with the rest of the buffer and the number of bytes before it, until the buffer
    /// is full or no more come. Gives the number that came.
    pub fn fill_with<E>(
        &mut self,
        mut read: impl FnMut(OutBuffer<'_>, usize) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let mut done = 0;
        while done < self.len() {
            match read(self.skip(done), done)? {
                0 => break,
                count => done += count,
            }
        }
        Ok(done)
    }

    /// Copies as many of `bytes` as fit to the start, and gives their number.
    pub fn fill_from(&mut self, bytes: &[u8]) -> usize {
        self.0.iter_mut().zip(bytes).map(|(cell, &byte)| cell.write(byte)).count()
    }
}
