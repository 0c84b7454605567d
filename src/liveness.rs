//! Whether another process lives. Every such question is answered here.
//!
//! A process shows that it lives by holding a [`Guard`]: a lock on its own byte of a shared file,
//! which the system lifts when it ends. A [`Monitor`] looks at those locks. That works across PID
//! namespaces, and cannot mistake a slow or stopped process for a dead one.
//!
//! A monitor that must not keep a descriptor asks instead whether the process still maps the file.
//! The answer is the same, but costs more, and needs a pid that means the same to both.
//!
//! A transient segment is no file, so each [`Holder`] of one sets a mark that the system clears in
//! the same way.
//!
//! Whenever the system gives no clear answer, a process counts as alive.
#![forbid(unsafe_code)]

use std::fs::File;

use crate::Result;
use crate::error::{Context, error};
use crate::sync::{Holders, MAX_HOLDER};
use crate::sys::lock::LivenessLock;
use crate::sys::region::Region;
use crate::sys::transient::Marks;
use crate::sys::{descriptor, peer, sysv};

/// Shows, until it is dropped, that this process lives. Forked children do not keep it up.
pub struct Guard {
    _lock: LivenessLock,
}

/// Answers for the processes that have taken a [`Guard`] on one file.
pub struct Monitor {
    file: Option<File>,
}

impl Monitor {
    pub fn of(file: File) -> Self {
        Self { file: Some(file) }
    }

    /// For memory that is no file, on which no guard can be taken.
    pub fn without_file() -> Self {
        Self { file: None }
    }

    /// The file, unless it has been closed.
    pub fn file(&self) -> Option<&File> {
        self.file.as_ref()
    }

    /// Takes the guard on `byte`, unless a living process has it.
    pub fn take_guard(&self, byte: u32) -> Result<Option<Guard>> {
        let file = self.file().expect("guards are taken before the file is closed");
        let lock = LivenessLock::take(file, byte);
        Ok(lock
            .context(|| "cannot lock its control file, through /proc")?
            .map(|_lock| Guard { _lock }))
    }

    /// Closes the file if the host is short of descriptors. The caller has a pid for each process.
    pub fn close_file_if_scarce(&mut self) {
        self.file.take_if(|file| descriptor::are_scarce(file, 16));
    }

    /// Whether the process that took the guard on `byte` lives. `pid` is that process, and
    /// `mapping` is this one's mapping of the file.
    pub fn is_alive(&self, byte: u32, pid: u32, mapping: &Region) -> bool {
        match &self.file {
            Some(file) => LivenessLock::is_held(file, byte).unwrap_or(true),
            None => maps(pid, mapping).unwrap_or(true),
        }
    }

    /// Over how many turns to spread [`Self::is_alive`] for `count` processes, so that each turn
    /// stays short. [`has_ended`] is cheap enough to ask of all at every turn.
    pub fn turns(&self, count: u32) -> u32 {
        /// The system searches a list of all the locks for each one.
        const STEPS: u32 = 512 * 512;
        if self.file.is_some() { count.pow(2).div_ceil(STEPS) } else { count }
    }
}

/// One handle on a transient segment. It shows that it lives, under a number of its own, until it
/// is dropped. Forked children do not keep it up.
pub struct Holder {
    marks: Marks,
    number: u32,
}

impl Holder {
    /// The mark that all the producers of a queue share. No holder has this number.
    const PRODUCER: u32 = 0;

    /// Takes a number from the segment's counter, which `count` advances.
    pub fn new(segment: sysv::Segment, count: impl Fn() -> u32) -> Result<Self> {
        /// Far more than can be in use in a row, unless some other program has locked them all.
        const TRIES: u32 = 1 << 16;
        let take = || {
            let marks = Marks::open(segment)?;
            for number in (0..TRIES).map(|_| count() & MAX_HOLDER) {
                // Numbers come round again after 2³¹ handles, when an early one may still be open.
                if number != Self::PRODUCER && !marks.is_set_by_another(number)? {
                    marks.set(number)?;
                    return Ok(Self { marks, number });
                }
            }
            Err(error!(InUse, "another program has locked them all; see /proc/locks"))
        };
        take().context(|| "cannot lock a byte of /proc/thread-self/ns/ipc, to show that it lives")
    }

    pub fn become_producer(&self) -> Result<()> {
        self.marks.set(Self::PRODUCER).context(|| "cannot show that it is a producer")
    }

    pub fn is_another_a_producer(&self) -> bool {
        self.marks.is_set_by_another(Self::PRODUCER).unwrap_or(true)
    }

    /// From now on it counts as dead. Closing the descriptor would not do that at once, since a
    /// child that is being spawned may share it.
    pub fn leave(&self) {
        [self.number, Self::PRODUCER].into_iter().for_each(|mark| self.marks.clear(mark));
    }
}

impl Holders for Holder {
    #[inline]
    fn own(&self) -> u32 {
        self.number
    }

    fn is_alive(&self, number: u32) -> bool {
        number == self.number || self.marks.is_set_by_another(number).unwrap_or(true)
    }
}

/// A process, as it tells others of itself.
#[derive(Clone, Copy)]
pub struct Process {
    pub pid: u32,
    /// Where `pid` has its meaning, if that is known.
    pub pid_space: Option<u64>,
}

impl Process {
    pub fn current() -> Self {
        Self { pid: std::process::id(), pid_space: peer::pid_space() }
    }

    /// Its pid, if that means the same to `asker`.
    pub fn pid_for(self, asker: Self) -> Option<u32> {
        (self.pid_space.is_some() && self.pid_space == asker.pid_space).then_some(self.pid)
    }
}

/// Whether a process has certainly ended. One that has not may be another with the same pid.
pub fn has_ended(pid: u32) -> bool {
    peer::has_ended(pid)
}

/// Whether a process maps the same segment as `region`, if the system tells. This is the only sign
/// of life from one that takes no guard.
pub fn maps(pid: u32, region: &Region) -> Option<bool> {
    peer::maps(pid, region).ok()
}
