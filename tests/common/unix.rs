//! Forked children and other users.

use std::fs::File;
use std::io::Read;
use std::{env, io, panic};

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, ForkResult, Gid, Pid, Uid};

/// Set on a role's command, makes it run as the user with this id.
pub const USER: &str = "MAPMOOR_TEST_USER";

pub(super) fn become_user() {
    if let Ok(id) = env::var(USER).map(|id| id.parse().unwrap()) {
        unistd::setgid(Gid::from_raw(id)).unwrap();
        unistd::setuid(Uid::from_raw(id)).unwrap();
    }
}

/// Whether [`USER`] works. If not, says that the test is skipped.
pub fn can_be_another_user() -> bool {
    let is_root = unistd::geteuid().is_root();
    if !is_root {
        super::skip("only root can act as another user");
    }
    is_root
}

fn fork(body: impl FnOnce()) -> Pid {
    // SAFETY: tests fork only in a role or when isolated, where no other thread is at work.
    match unsafe { unistd::fork() }.unwrap() {
        ForkResult::Parent { child } => child,
        // SAFETY: ends the child without running its parent's exit handlers.
        ForkResult::Child => unsafe {
            libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(body)).is_err().into())
        },
    }
}

/// Runs `body` in a forked child, and asserts that it succeeded.
pub fn in_fork(body: impl FnOnce()) {
    let child = fork(body);
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
}

/// Forks a child that lives until the test drops this role's [`Child`](super::Child). Returns once
/// the child has run its fork handlers.
pub fn fork_until_input_ends() -> Pid {
    let (reader, writer) = unistd::pipe().unwrap();
    let child = fork(|| {
        unistd::write(&writer, b"!").unwrap();
        drop(io::copy(&mut io::stdin(), &mut io::sink()));
    });
    drop(writer);
    File::from(reader).read_exact(&mut [0]).unwrap();
    child
}
