//! Whether to bid for a file. All its ranks reach the same answer.
//!
//! A bid can be withheld, but a failed open fails the program's call. So the pointer is made here,
//! before the bid, and where that cannot be done the host's own components get the file.

use std::cell::Cell;
use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use mapmoor::sharedfp::{Options, Progress, SharedFile};
use mapmoor::{Error, ErrorKind, Result, settings, shm};

use super::code::Outcome;
use super::file::File;
use super::ranks::Ranks;
use super::spares::{self, Pointer};
use super::{FRAMEWORK, PART};

thread_local! {
    /// From the bid until the host, in the same call of the program's, opens or passes it over.
    static PREPARED: Cell<Option<Pointer>> = const { Cell::new(None) };
}

/// The pointer of this thread's last bid. There is none if the open must fail.
pub fn take_pointer() -> Option<Pointer> {
    PREPARED.try_with(Cell::take).ok()?
}

/// What to do about a rank's failure. The greatest of the ranks' counts.
const DECLINE: i64 = 1;
const FAIL_THE_OPEN: i64 = 2;

/// Succeeds if the component bids.
pub fn prepare(file: File) -> Outcome {
    let decline = |why, remedy: &CStr| {
        PART.passed_over(format_args!("a file is left to Open MPI: {why}"), remedy);
        let message = format!("{:?} is left to Open MPI: {why}", file.name());
        Err(Error::new(ErrorKind::Unsupported, message).into())
    };
    let ranks = file.ranks();
    // These need no messages: another node may not have the component.
    if ranks.span_nodes()? {
        return decline("its ranks are on several nodes", c"open a file for each node");
    }
    if ranks.count > shm::MAX_RANKS {
        return decline("it has too many ranks", c"open it with fewer");
    }

    let scope = settings::logging().and_then(|_| shm::scope());
    let (own_scope, own_failure) = (*scope.as_ref().unwrap_or(&0) as i64, judge(file, &scope));
    // The greatest complement is that of the least number.
    let [mut failure, greatest, complement] = ranks.max([own_failure, own_scope, !own_scope])?;
    if failure == 0 && greatest != !complement {
        let why = "its ranks are not all of one user and network namespace";
        return decline(why, c"start them in one");
    }
    let mut pointer = if failure == 0 { spares::draw(ranks)? } else { None };
    if failure == 0 && pointer.is_none() {
        (pointer, failure) = make_pointer(file)?;
    }
    if failure == DECLINE {
        let remedy =
            c"allow /proc, memfd_create, Unix sockets and OFD locks; MAPMOOR_LOG=1 names the cause";
        return decline("a rank cannot make a pointer in shared memory", remedy);
    }
    // A thread that is ending has no such variable, and then the open fails.
    let _ = PREPARED.try_with(|prepared| prepared.set(pointer));
    Ok(())
}

/// Gives 0 for a success, and otherwise says what failed and what to do about it.
fn judge<T>(file: File, result: &Result<T>) -> i64 {
    let Err(error) = result else { return 0 };
    // A bad setting must not go unnoticed. With no descriptors, the host's components would hang.
    if settings::logging().is_err() || matches!(error.os_error(), Some(libc::EMFILE | libc::ENFILE))
    {
        // As the host's components do: a code cannot say what went wrong, and the log may be off.
        let line = format!("mapmoor: {FRAMEWORK}: {:?}: {error}\n", file.name());
        let _ = io::stderr().write_all(line.as_bytes());
        return FAIL_THE_OPEN;
    }
    let _ = settings::log(format_args!("{FRAMEWORK}: {error}"));
    DECLINE
}

/// Gives all ranks a new pointer and 0, or none and what to do about that.
fn make_pointer(file: File) -> Outcome<(Option<Pointer>, i64)> {
    let ranks = file.ranks();
    let own_name = if ranks.own == 0 { shm::unique_name() } else { Ok(String::new()) };
    let mut name = [0; 64];
    let _ = name.as_mut_slice().write(own_name.as_deref().unwrap_or("").as_bytes());
    let name = ranks.broadcast(name)?;
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();

    let shared = own_name.and_then(|_| meet(ranks, name));
    if ranks.exchange_failures(shared.is_err())? {
        let [failure] = ranks.max([judge(file, &shared)])?;
        return Ok((None, failure));
    }
    let id = (BuildHasherDefault::<DefaultHasher>::new().hash_one(name) >> 1) as i64;
    Ok((Some(Pointer { shared: shared?, id, rank_and_count: (ranks.own, ranks.count) }), 0))
}

/// Waits without limit, unless a rank says that it cannot come.
fn meet(ranks: Ranks, name: &[u8]) -> Result<SharedFile> {
    let has_met = Arc::new(AtomicBool::new(false));
    let progress = Progress::new({
        let has_met = Arc::clone(&has_met);
        move || {
            if has_met.load(Relaxed) {
                ranks.progress();
            } else if ranks.must_give_up() {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        }
    });
    let mut options = Options::default();
    (options.timeout, options.progress) = (Some(Duration::MAX), Some(progress));
    let pointer = SharedFile::open_pointer(name, ranks.own, ranks.count, &options);
    has_met.store(true, Relaxed);
    pointer
}
