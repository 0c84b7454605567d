//! A user's handle on a transient segment, with its lock and its notifications.
//!
//! A notification adds one to a count, with `Release`, and a waiter sleeps until the count differs
//! from the last that it saw. It read that one before it looked at the data, so it misses none.
//! An owner of the lock that dies may have changed the data and told nobody, so whoever notices
//! that notifies in its place: a waiter, or the next owner, after which no waiter could notice.
#![allow(unsafe_code, reason = "declares a layout")]

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::transient::{Kind, Request, Transient, label};
use crate::error::{Context, ensure, error};
use crate::liveness::Holder;
use crate::sync::{Event, Holders, Lock, Step, Taken};
use crate::sys::region::{Region, shared_struct};
use crate::sys::thread::NoCancel;
use crate::{HugePages, Result};

shared_struct! {
    struct Control: 192 bytes {
        lock: Lock,
        notified: Event,
        notifications: AtomicU64,
        /// The last dead owner of the lock in whose place a waiter has notified.
        last_dead: AtomicU32,
    }
}

/// Options for making or attaching to a [`Segment`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Makes [`Segment::create`] fail if the name is taken, instead of attaching.
    pub exclusive: bool,
    /// Maps the data so that this handle cannot write it. It can still lock, wait and notify.
    pub read_only: bool,
    /// Leaves a new segment's small pages to be taken by whoever first touches them.
    pub lazy: bool,
    /// Maps the data at exactly this address, or fails.
    pub address: Option<NonZeroUsize>,
    /// Whether a new segment has huge pages. By default `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: Option<HugePages>,
    /// How long [`Segment::attach`] waits for a name to appear.
    pub timeout: Duration,
}

/// An attached segment. Dropping it detaches.
pub struct Segment {
    transient: Transient,
    /// The data, if the user wants it read-only or at an address of their own.
    view: Option<Region>,
    /// Taken at the first lock or wait, since it costs a descriptor.
    holder: OnceLock<Holder>,
}

impl Segment {
    /// Makes `size` bytes of zeros. With no name, only the token leads to them.
    ///
    /// If the name is taken by a segment of that size, this attaches instead.
    pub fn create(name: Option<&[u8]>, size: u64, options: &Options) -> Result<Self> {
        let request = Request {
            kind: Kind::Segment,
            name,
            size,
            len: size,
            is_exclusive: options.exclusive,
            is_lazy: options.lazy,
            huge_pages: options.huge_pages,
        };
        let create = || Self::new(Transient::create(&request, |_| ())?, options);
        create().context(|| format!("cannot create {}", label(Kind::Segment, name)))
    }

    /// Attaches to a segment that some process of this user holds.
    pub fn attach(name_or_token: &[u8], options: &Options) -> Result<Self> {
        Transient::attach(Kind::Segment, name_or_token, options.timeout)
            .and_then(|transient| Self::new(transient, options))
            .context(|| format!("cannot attach to {}", label(Kind::Segment, Some(name_or_token))))
    }

    fn new(mut transient: Transient, options: &Options) -> Result<Self> {
        let view = (options.read_only || options.address.is_some())
            .then(|| transient.view(options.address.map(usize::from), !options.read_only));
        Ok(Self { view: view.transpose()?, transient, holder: OnceLock::new() })
    }

    /// The first byte, which starts a page. It lasts as long as this handle.
    pub fn data(&self) -> NonNull<u8> {
        self.view.as_ref().unwrap_or(self.transient.region()).start()
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.transient.size()
    }

    /// Fewer than 40 characters by which another process can attach.
    pub fn token(&self) -> &str {
        self.c_token().to_str().unwrap_or_default()
    }

    pub(crate) fn c_token(&self) -> &CStr {
        self.transient.token()
    }

    /// Whether the call that gave this handle made the segment.
    pub fn is_creator(&self) -> bool {
        self.transient.is_creator()
    }

    /// The process that made the segment, or 0 if that is in another PID namespace.
    pub fn creator_pid(&self) -> u32 {
        self.transient.creator_pid()
    }

    /// Whether it was given a name, and no process has unlinked that.
    pub fn has_name(&self) -> bool {
        self.transient.has_name()
    }

    /// Frees the name for another segment. Handles and the token go on working.
    pub fn unlink(&self) -> Result<()> {
        self.transient.unlink()
    }

    /// Takes the segment's lock for this handle. It excludes threads as well as processes, and does
    /// not nest.
    #[inline]
    pub fn lock(&self, timeout: Duration) -> Result<Taken> {
        let late = || error!(Timeout, "it was not unlocked within {timeout:?}");
        let lock = || self.control().lock.take(self.holder()?, timeout).ok_or_else(late);
        let taken = lock().context(|| format!("cannot lock {}", self.transient))?;
        if taken == Taken::FromTheDead {
            self.notify();
        }
        Ok(taken)
    }

    /// Gives up the lock, which this handle must have.
    #[inline]
    pub fn unlock(&self) -> Result<()> {
        let lock = &self.control().lock;
        ensure!(
            self.transient.is_own() && self.holder.get().is_some_and(|it| it.own() == lock.owner()),
            Denied,
            "cannot unlock {}: this handle does not have the lock",
            self.transient
        );
        lock.give_up();
        Ok(())
    }

    /// Ends every [`Self::wait`]. The waiters see what this thread has written.
    pub fn notify(&self) {
        self.control().notifications.fetch_add(1, Release);
        self.control().notified.notify();
    }

    /// Waits until the count of notifications differs from `seen`, and gives it. Start with 0, and
    /// do not hold the lock. The death of the lock's owner counts as a notification.
    pub fn wait(&self, seen: u64, timeout: Duration) -> Result<u64> {
        let control = self.control();
        let wait = || {
            let holder = self.holder()?;
            let count = control.notified.wait_for(timeout, |step| {
                if !matches!(step, Step::Spin | Step::Yield) {
                    self.notify_for_dead_owner(holder);
                }
                Ok(Some(control.notifications.load(Acquire)).filter(|&count| count != seen))
            });
            count?.ok_or_else(|| error!(Timeout, "nobody notified within {timeout:?}"))
        };
        wait().context(|| format!("cannot wait on {}", self.transient))
    }

    fn notify_for_dead_owner(&self, holder: &Holder) {
        let Control { lock, last_dead, .. } = self.control();
        let owner = lock.owner();
        let is_news = owner != 0 && owner != last_dead.load(Relaxed);
        // Asked again, since it may have unlocked and then left.
        if is_news && !holder.is_alive(owner) && lock.owner() == owner {
            // In this order, a death here makes one notification too many, and not one too few.
            self.notify();
            last_dead.store(owner, Release);
        }
    }

    #[inline]
    fn control(&self) -> &Control {
        self.transient.control()
    }

    #[inline]
    fn holder(&self) -> Result<&Holder> {
        self.transient.check_own()?;
        self.holder.get().map_or_else(|| self.become_holder(), Ok)
    }

    #[cold]
    fn become_holder(&self) -> Result<&Holder> {
        let _no_cancel = NoCancel::new();
        self.transient.new_holder().map(|new| self.holder.get_or_init(|| new))
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.holder.get().inspect(|holder| holder.leave());
    }
}
