//! A queue of messages of any size, between processes that may join, leave or be killed at any
//! moment. Messages are filled and read where they lie. Linux only.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! use std::time::Duration;
//!
//! use mapmoor::queue::{Options, Queue};
//!
//! let consumer = Queue::create(None, 1 << 20, &Options::default())?;
//! let producer = Queue::attach(consumer.token().as_bytes(), &Options::default())?;
//! let mut message = producer.reserve(5, Duration::MAX)?;
//! message.write(0, b"hello")?;
//! message.commit(5)?;
//! let mut text = [0; 5];
//! consumer.receive(Duration::MAX)?.read(0, &mut text)?;
//! assert_eq!(&text, b"hello");
//! # }
//! # Ok::<(), mapmoor::Error>(())
//! ```
//!
//! The contents of its segment are the heap's lines and then the list, as `protocol.rs` describes.

mod heap;
mod message;
mod protocol;
mod waiter;

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use heap::{Heap, LINE};
pub use message::{Received, Reserved};
use protocol::Protocol;
pub use waiter::Waiter;

use crate::error::{Context, ensure, error};
use crate::liveness::Holder;
use crate::segment::transient::{Kind, Request, Transient, label};
use crate::units::Bytes;
use crate::{HugePages, Result};

/// The largest capacity, in bytes.
pub const MAX_CAPACITY: u64 = 64 << 30;

/// Options for making or attaching to a [`Queue`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Makes [`Queue::create`] fail if the name is taken, instead of attaching.
    pub exclusive: bool,
    /// Counts the handle as a producer from the start, and not only from its first reserve.
    pub producer: bool,
    /// Makes [`Queue::receive`] wait on when no producer is left, since others may come.
    pub keep_waiting: bool,
    /// Whether a new queue has huge pages. By default `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: Option<HugePages>,
    /// How long [`Queue::attach`] waits for a name to appear.
    pub timeout: Duration,
}

/// A handle on a queue, for any number of threads. Dropping it leaves the queue.
pub struct Queue {
    transient: Transient,
    holder: Holder,
    /// The length of the heap.
    lines: u32,
    is_producer: AtomicBool,
    keeps_waiting: bool,
}

/// The lines of the heap, and the bytes of the heap and the list together.
fn layout(capacity: u64) -> Result<(u32, u64)> {
    ensure!(
        capacity <= MAX_CAPACITY,
        OutOfRange,
        "a capacity of {} passes the limit of {}",
        Bytes(capacity),
        Bytes(MAX_CAPACITY)
    );
    let lines = heap::lines_for(capacity);
    Ok((lines, u64::from(lines) * LINE + u64::from(protocol::list_len(lines)) * 4))
}

impl Queue {
    /// Makes a queue whose largest message has `capacity` bytes. Messages share that space, and
    /// each after the first takes 64 bytes more than its size, rounded up to 64.
    ///
    /// If the name is taken by a queue of that capacity, this attaches instead.
    pub fn create(name: Option<&[u8]>, capacity: u64, options: &Options) -> Result<Self> {
        let create = || {
            let (lines, len) = layout(capacity)?;
            let request = Request {
                kind: Kind::Queue,
                name,
                size: capacity,
                len,
                is_exclusive: options.exclusive,
                is_lazy: false,
                huge_pages: options.huge_pages,
            };
            let made = Transient::create(&request, |it| Heap::prepare(it.slice(0, lines as usize)));
            Self::new(made?, options)
        };
        create().context(|| format!("cannot create {}", label(Kind::Queue, name)))
    }

    /// Attaches to a queue that some process of this user holds.
    pub fn attach(name_or_token: &[u8], options: &Options) -> Result<Self> {
        Transient::attach(Kind::Queue, name_or_token, options.timeout)
            .and_then(|transient| Self::new(transient, options))
            .context(|| format!("cannot attach to {}", label(Kind::Queue, Some(name_or_token))))
    }

    fn new(transient: Transient, options: &Options) -> Result<Self> {
        let fits = |&(_, len): &(u32, u64)| len <= transient.room() as u64;
        let (lines, _) = layout(transient.size()).ok().filter(fits).ok_or_else(heap::corrupt)?;
        let (holder, keeps_waiting) = (transient.new_holder()?, options.keep_waiting);
        let this = Self { transient, holder, lines, is_producer: false.into(), keeps_waiting };
        if options.producer {
            this.become_producer()?;
        }
        Ok(this)
    }

    /// Fewer than 40 characters by which another process can attach.
    pub fn token(&self) -> &str {
        self.c_token().to_str().unwrap_or_default()
    }

    pub(crate) fn c_token(&self) -> &CStr {
        self.transient.token()
    }

    /// The size of the largest message.
    pub fn capacity(&self) -> u64 {
        self.transient.size()
    }

    /// Takes room for a message of up to `size` bytes, and sleeps while there is none.
    #[inline]
    pub fn reserve(&self, size: u64, timeout: Duration) -> Result<Reserved<'_>> {
        self.waiter().reserve(size, timeout)
    }

    /// For a long wait for room that is cut into short ones.
    #[inline]
    pub fn waiter(&self) -> Waiter<'_> {
        Waiter::new(self)
    }

    /// Takes the oldest message, and sleeps while there is none. Once the queue is empty and all
    /// its producers have left or died, this fails with [`PeerGone`](crate::ErrorKind::PeerGone).
    #[inline]
    pub fn receive(&self, timeout: Duration) -> Result<Received<'_>> {
        let is_abandoned = || {
            !self.keeps_waiting
                && !self.is_producer.load(Relaxed)
                && !self.holder.is_another_a_producer()
        };
        let receive = || {
            let message = self.protocol()?.receive(timeout, is_abandoned)?;
            message.ok_or_else(|| error!(Timeout, "it is empty"))
        };
        let (at, size) = receive().context(|| format!("cannot receive from {}", self.transient))?;
        Ok(Received::new(self, at, size))
    }

    /// Publishes the reserved message whose first byte is at `data`.
    #[inline]
    pub(crate) fn commit(&self, data: *const u8, size: u64, timeout: Duration) -> Result<()> {
        let commit = || self.protocol()?.commit(self.line_of(data)?, size, timeout);
        commit().context(|| format!("cannot commit a message to {}", self.transient))
    }

    /// Frees the received or reserved message whose first byte is at `data`.
    #[inline]
    pub(crate) fn release(&self, data: *const u8) -> Result<()> {
        let release = || self.protocol()?.release(self.line_of(data)?);
        release().context(|| format!("cannot release a message of {}", self.transient))
    }

    #[cold]
    fn become_producer(&self) -> Result<()> {
        self.holder.become_producer()?;
        self.is_producer.store(true, Release);
        self.protocol().map(|protocol| protocol.note_producer())
    }

    /// Where the message of the block at a line starts.
    #[inline]
    fn offset_of(at: u32) -> usize {
        (at as usize + 1) * LINE as usize
    }

    #[inline]
    fn data_of(&self, at: u32) -> NonNull<u8> {
        self.transient.region().at(Self::offset_of(at), 0)
    }

    #[inline]
    fn line_of(&self, data: *const u8) -> Result<u32> {
        let offset = data.addr().wrapping_sub(self.data_of(0).addr().get()) as u64;
        let is_message = offset % LINE == 0 && offset / LINE < self.lines.into();
        ensure!(is_message, InvalidArgument, "{data:p} is not a message of this handle");
        Ok((offset / LINE) as u32)
    }

    #[inline(always)]
    fn protocol(&self) -> Result<Protocol<'_, Holder>> {
        self.transient.check_own()?;
        let (region, lines) = (self.transient.region(), self.lines as usize);
        Ok(Protocol {
            control: self.transient.control(),
            lines: region.slice(0, lines),
            list: region.slice(lines * LINE as usize, protocol::list_len(self.lines) as usize),
            holders: &self.holder,
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Ok(protocol) = self.protocol() {
            self.holder.leave();
            protocol.announce_leaving();
        }
    }
}
