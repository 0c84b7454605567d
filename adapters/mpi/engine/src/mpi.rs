//! What the engine needs from MPI.

use mapmoor::sharedfp::Progress;

use crate::error::Outcome;

/// What ranks send each other.
pub type Words = [u64; 2];

/// A communicator.
pub trait Comm: Send + Sync {
    /// This process's rank, and the number of ranks.
    fn place(&self) -> (u32, u32);
    /// A number that is equal in the processes of one node.
    fn node(&self) -> u64;
    /// Moves the program's own messages along. It outlives the communicator.
    fn progress(&self) -> Progress;
    /// Replaces each word with the greatest that any rank has there. Collective.
    fn max(&self, words: &mut [i64]) -> Outcome;
    /// A communicator of the same ranks, for the calls below. Its errors return. Collective.
    fn duplicate(&self) -> Outcome<Box<dyn Comm>>;

    /// It may wait for the receiver.
    fn send(&self, to: u32, tag: u16, words: Words) -> Outcome;
    /// Sends zeros, and does not wait.
    fn signal(&self, to: u32, tag: u16) -> Outcome;
    /// From that rank, or from any.
    fn receive(&self, from: Option<u32>, tag: u16) -> Outcome<Words>;
    /// Whether a message has come. It makes progress too.
    fn has_message(&self, tag: u16) -> bool;
    /// Makes a word in rank 0 that all can reach, if this MPI can. Collective.
    fn window(&self) -> Option<Box<dyn Window>>;
}

/// A word in one rank's memory.
pub trait Window: Send + Sync {
    /// Adds to it, and gives what it was.
    fn add(&self, amount: i64) -> Outcome<i64>;
    /// Replaces it.
    fn set(&self, value: i64) -> Outcome;
    /// Makes later calls fail. Dropping it does this too. Collective.
    fn free(&self);
}

/// Which way data moves.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Direction {
    /// From the file.
    Read = 1,
    /// To the file.
    Write,
}

/// The buffer, count and datatype of one call.
pub trait Data {
    /// Checks them, and gives the bytes of data, as they are in memory.
    fn size(&self) -> Outcome<u64>;
    /// Lends the data as one run of bytes, unless the CPU cannot read it. It is small.
    fn with_bytes<T>(&self, borrower: impl FnOnce(&[u8]) -> T) -> Option<T>;
    /// The bytes that the data takes in external32.
    fn external_size(&self) -> Outcome<u64>;
    /// Converts the data, which fills `into`.
    fn to_external(&self, into: &mut [u8]) -> Outcome;
    /// Fills the first `items` of the buffer.
    fn fill_from_external(&self, from: &[u8], items: u64) -> Outcome;
    /// The count.
    fn items(&self) -> u64;
}

/// What the host is to read or write.
pub enum Payload<'a, D> {
    /// The program's own.
    Data(&'a D),
    /// Fewer than 2 GiB.
    Bytes(&'a mut [u8]),
}

/// The host's side of an open file. An index counts etypes of the view.
pub trait Host {
    /// The data of its calls.
    type Data: Data;
    /// A nonblocking call that is under way.
    type Request;

    /// The file's size in bytes.
    fn size(&self) -> Outcome<u64>;
    /// Where an etype starts in the file.
    fn byte_offset(&self, index: u64) -> Outcome<u64>;
    /// The individual pointer.
    fn position(&self) -> Outcome<u64>;
    /// Moves the individual pointer.
    fn seek(&self, index: u64) -> Outcome;
    /// An independent read or write. Gives the bytes that were moved in the file.
    fn transfer(
        &self,
        way: Direction,
        index: u64,
        payload: Payload<'_, Self::Data>,
    ) -> Outcome<u64>;
    /// A nonblocking read.
    fn start_read(&self, index: u64, data: &Self::Data) -> Outcome<Self::Request>;
}
