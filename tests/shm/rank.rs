//! A rank in a child process, which does as it is told and says what came of it.
#![allow(dead_code)]

use std::process::Command;
use std::time::Duration;

use mapmoor::Result;
use mapmoor::shm::{self, Backend, Meeting, Options, Shm};

use crate::common::{self, Arguments, Child, Role, listen, say};

/// The back ends that share memory on this platform.
#[cfg(unix)]
pub const SHARED: &[&str] = &["anonymous", "posix", "system-v"];
#[cfg(windows)]
pub const SHARED: &[&str] = &["anonymous", "posix"];

/// What each rank holds in its own memory, for peers to reach.
static mut SECRET: [u8; 8] = *b"original";

/// What a rank asks for. `backend` may end in `+table` or `+plain`.
#[derive(Clone)]
pub struct Plan {
    pub backend: String,
    pub name: String,
    pub ranks: u32,
    pub size: u64,
    pub timeout_ms: u64,
    pub mode: u32,
}

impl Plan {
    pub fn new(backend: &str, ranks: u32) -> Self {
        let name = shm::unique_name().unwrap();
        Self {
            backend: backend.into(),
            name,
            ranks,
            size: 10_000,
            timeout_ms: 120_000,
            mode: 0o600,
        }
    }

    pub fn from(arguments: &Arguments) -> (Self, u32) {
        let (backend, name, ranks, size) =
            (arguments.get(0), arguments.get(1), arguments.get(2), arguments.get(3));
        (
            Self {
                backend,
                name,
                ranks,
                size,
                timeout_ms: arguments.get(4),
                mode: arguments.get(5),
            },
            arguments.get(6),
        )
    }

    pub fn get(&self, rank: u32) -> Result<Shm> {
        let mut options = Options::default();
        let (backend, meeting) = self.backend.split_once('+').unwrap_or((&self.backend, ""));
        options.backend = match backend {
            "anonymous" => Backend::Anonymous,
            "posix" => Backend::Posix,
            "system-v" => Backend::SystemV,
            _ => Backend::Private,
        };
        options.meeting = match meeting {
            "table" => Meeting::Mpich2Table,
            "plain" => Meeting::Mpich2Plain,
            _ => Meeting::All,
        };
        options.timeout = (self.timeout_ms > 0).then(|| Duration::from_millis(self.timeout_ms));
        options.mode = Some(self.mode);
        Shm::get(&self.name, rank, self.ranks, self.size, &options)
    }

    /// For a short timeout, which can also pass while another process has the control file locked.
    /// Any process on the machine locks it for a moment, when it looks for stale segments.
    pub fn get_when_unlocked(&self, rank: u32) -> Result<Shm> {
        let mut result = None;
        common::eventually(|| {
            let error = result.insert(self.get(rank)).as_ref().err();
            !error.is_some_and(|error| error.to_string().contains("stopped or slow"))
        });
        result.unwrap()
    }

    pub fn command(&self, role: &Role, wrapper: &[&str], rank: u32) -> Command {
        role.command(
            wrapper,
            &[
                &self.backend,
                &self.name,
                &self.ranks,
                &self.size,
                &self.timeout_ms,
                &self.mode,
                &rank,
            ],
        )
    }

    /// Starts a rank, and returns when it is about to call `get`.
    pub fn start(&self, role: &Role, rank: u32) -> Child {
        started(self.command(role, &[], rank))
    }

    /// Starts a rank, and returns when it has arrived.
    pub fn arrive(&self, role: &Role, rank: u32) -> Child {
        let child = self.start(role, rank);
        // These hold the control file's lock for a while after they arrive, but not in a barrier.
        let barriers = ["posix", "system-v"].contains(&self.backend.as_str());
        child.await_arrival(&self.name, rank, barriers.into());
        child
    }

    /// Starts every rank, and returns when they have met.
    pub fn meet(&self, role: &Role) -> Vec<Child> {
        let mut ranks: Vec<_> = (0..self.ranks).map(|rank| self.start(role, rank)).collect();
        ranks.iter_mut().for_each(|rank| assert_eq!(rank.hear(), "ok"));
        ranks
    }
}

pub fn started(command: Command) -> Child {
    let mut child = Child::start(command);
    assert_eq!(child.hear(), "getting");
    child
}

pub fn bytes(segment: &Shm) -> &[std::sync::atomic::AtomicU8] {
    // SAFETY: the segment is this long, and outlives the slice.
    unsafe {
        std::slice::from_raw_parts(segment.address().as_ptr().cast(), segment.size() as usize)
    }
}

pub fn role() -> Role {
    common::role("rank", obey)
}

fn obey(arguments: Arguments) {
    use std::sync::atomic::Ordering::Relaxed;
    let (plan, rank) = Plan::from(&arguments);
    say("getting");
    let segment = plan.get_when_unlocked(rank);
    common::report(segment.as_ref().map(|_| "ok").map_err(Clone::clone));
    let Ok(segment) = segment else { return };
    while let Some(line) = listen() {
        let words: Vec<_> = line.split(' ').collect();
        let number = |index: usize| words[index].parse::<u64>().unwrap();
        let mut copy = [0; 8];
        common::report(match words[0] {
            "barrier" => segment.barrier().map(|()| "ok".into()),
            "load" => Ok(bytes(&segment)[number(1) as usize].load(Relaxed).to_string()),
            "store" => {
                Ok(bytes(&segment)[number(1) as usize].swap(number(2) as u8, Relaxed).to_string())
            }
            "secret" => Ok((&raw const SECRET).expose_provenance().to_string()),
            "peer-read" => segment
                .peer_read(number(1) as u32, number(2), &mut copy)
                .map(|()| copy.escape_ascii().to_string()),
            // SAFETY: tests pass the address of a `SECRET`.
            "peer-write" => unsafe { segment.peer_write(number(1) as u32, number(2), b"replaced") }
                .map(|()| "ok".into()),
            #[cfg(unix)]
            "fork" => Ok(common::fork_until_input_ends().to_string()),
            other => panic!("{other}"),
        });
    }
}
