//! Staying sound when the host forks, from any thread and at any moment.
//!
//! A child has one thread, and a copy of all state. Two things make that copy safe to use:
//!
//! - A fork first takes every [`Lock`], so the child inherits none held and nothing half changed.
//! - A [`Generation`] tells a child that a handle is its parent's, whose duties it must leave alone.
//!
//! The host's own fork handlers may run between ours, and may call the library. So both work there
//! too: the forking thread passes through the locks, all of which it holds, and for as long as a
//! fork is under way the process id tells the child from the parent.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use super::thread::NoCancel;
use super::{descriptor, process};

/// More than the library has. The lists are arrays, since a fork handler must not allocate.
const MAX_LOCKS: usize = 16;

type List = [Option<&'static Mutex<()>>; MAX_LOCKS];
type Guards = (MutexGuard<'static, List>, [Option<MutexGuard<'static, ()>>; MAX_LOCKS]);

/// Every lock that has been used.
static LIST: Mutex<List> = Mutex::new([None; MAX_LOCKS]);
/// Twice the number of forks that led to this process, plus 1 while a fork is under way.
static EPOCH: AtomicU32 = AtomicU32::new(0);
/// The process that is forking.
static PARENT: AtomicU32 = AtomicU32::new(0);

/// It has no destructor, which would keep the library from being unloaded.
struct ThisThread {
    /// The lock that it holds or waits for.
    lock: Cell<*const Mutex<()>>,
    /// How many times `before_fork` has run that no later handler has answered.
    forks: Cell<u32>,
    guards: Cell<Option<ManuallyDrop<Guards>>>,
}

thread_local! {
    static THIS: ThisThread = const {
        ThisThread { lock: Cell::new(ptr::null()), forks: Cell::new(0), guards: Cell::new(None) }
    };
}

/// The process in which something was made, as against its forked children.
#[derive(Clone, Copy, Debug)]
pub struct Generation(u32);

impl Generation {
    pub fn current() -> Self {
        register_handlers();
        Self(epoch())
    }

    /// False in a forked child.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == epoch()
    }
}

/// What `EPOCH` will be once any fork that is under way has ended.
#[inline]
fn epoch() -> u32 {
    match EPOCH.load(Acquire) {
        epoch if epoch % 2 == 0 => epoch,
        epoch if std::process::id() == PARENT.load(Relaxed) => epoch - 1,
        epoch => epoch + 1,
    }
}

/// A mutex for state that a forked child goes on using. It is a static, is held only briefly, and
/// is never taken under another.
pub struct Lock<T> {
    mutex: Mutex<()>,
    is_listed: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the mutex reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(()),
            is_listed: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// Runs `section` under the lock.
    #[inline(always)]
    pub fn with<R>(&'static self, section: impl FnOnce(&mut T) -> R) -> R {
        let mut held = self.take(|mutex| Some(lock(mutex))).expect("sections do not nest");
        section(held.value())
    }

    /// The same, unless the lock is held: by this thread too, if a signal has interrupted it.
    pub fn try_with<R>(&'static self, section: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(section(self.take(try_lock)?.value()))
    }

    #[inline(always)]
    fn take(
        &'static self,
        take: impl FnOnce(&'static Mutex<()>) -> Option<MutexGuard<'static, ()>>,
    ) -> Option<Held<T>> {
        // SAFETY: it lasts as long as this thread, and a `Held` cannot be sent to another.
        let this: &ThisThread = unsafe { &*THIS.with(ptr::from_ref) };
        let note = Note { this, before: this.lock.replace(&self.mutex) };
        if ptr::eq(note.before, &self.mutex) {
            return None;
        }
        let _guard = if this.forks.get() > 0 { None } else { Some(take(self.listed())?) };
        Some(Held { lock: self, _guard, _note: note })
    }

    #[inline]
    fn listed(&'static self) -> &'static Mutex<()> {
        if !self.is_listed.load(Acquire) {
            add_to_list(&self.mutex, &self.is_listed);
        }
        &self.mutex
    }
}

struct Held<T: 'static> {
    lock: &'static Lock<T>,
    /// `None` in a thread that is forking.
    _guard: Option<MutexGuard<'static, ()>>,
    _note: Note,
}

impl<T> Held<T> {
    fn value(&mut self) -> &mut T {
        // SAFETY: this thread holds the mutex, or else is forking. Then it holds every listed mutex,
        // and the list, without which no other thread gets to an unlisted one. It is in no other
        // section of this lock, since those do not nest.
        unsafe { &mut *self.lock.value.get() }
    }
}

/// Puts back what [`ThisThread::lock`] was.
struct Note {
    this: &'static ThisThread,
    before: *const Mutex<()>,
}

impl Drop for Note {
    #[inline]
    fn drop(&mut self) {
        self.this.lock.set(self.before);
    }
}

#[cold]
fn add_to_list(mutex: &'static Mutex<()>, is_listed: &AtomicBool) {
    register_handlers();
    // A handler that forks would wait for the list.
    let _signals = super::thread::SignalsBlocked::new();
    let mut list = lock(&LIST);
    if !is_listed.swap(true, Release) {
        *list.iter_mut().find(|entry| entry.is_none()).expect("MAX_LOCKS is enough") = Some(mutex);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Handlers that are registered during another thread's fork miss it, so this is done when the
/// library is loaded. It is repeated at first use, for a caller whose own constructor runs earlier.
extern "C" fn register_handlers() {
    #[used]
    #[cfg_attr(linux_kernel, unsafe(link_section = ".init_array"))]
    #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
    static AT_LOAD: extern "C" fn() = register_handlers;
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    // Racing threads may each register, which `ThisThread::forks` allows for.
    if !IS_DONE.load(Acquire) && process::at_fork(before_fork, in_parent, in_child) {
        IS_DONE.store(true, Release);
    }
}

extern "C" fn before_fork() {
    THIS.with(|this| {
        if this.forks.replace(this.forks.get() + 1) > 0 {
            return;
        }
        let list = lock(&LIST);
        // A signal handler may be forking in the middle of a section, and cannot wait for its end.
        let take = |mutex: &'static Mutex<()>| match ptr::eq(mutex, this.lock.get()) {
            true => try_lock(mutex),
            false => Some(lock(mutex)),
        };
        let guards = list.map(|mutex| take(mutex?));
        this.guards.set(Some(ManuallyDrop::new((list, guards))));
        PARENT.store(std::process::id(), Relaxed);
        EPOCH.fetch_add(1, Release);
    });
}

extern "C" fn in_parent() {
    after_fork(|| {
        EPOCH.fetch_sub(1, Release);
    });
}

extern "C" fn in_child() {
    after_fork(|| {
        let _no_cancel = NoCancel::new();
        descriptor::close_after_fork();
        EPOCH.fetch_add(1, Release);
    });
}

fn after_fork(finish: impl FnOnce()) {
    THIS.with(|this| {
        if this.forks.get() == 1 {
            finish();
            drop(this.guards.take().map(ManuallyDrop::into_inner));
        }
        this.forks.set(this.forks.get().saturating_sub(1));
    });
}
