//! Makes chosen system calls of one thread fail, through a seccomp filter that asks another thread.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, Ordering::*};
use std::time::{Duration, Instant};
use std::{mem, thread};

use libc::*;

use crate::common::{is_emulated, is_sanitized, skip};

/// A system call, as its thread is about to make it.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub number: c_long,
    pub arguments: [u64; 6],
}

impl Call {
    /// Whether it is the C library's or Rust's own, which end the process if it fails.
    fn is_vital(self) -> bool {
        let [_, second, _, fourth, ..] = self.arguments.map(|it| it as c_int);
        match self.number {
            libc::SYS_futex => {
                ![FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAKE_OP | FUTEX_PRIVATE_FLAG].contains(&second)
            }
            libc::SYS_fcntl => second == F_GETFD,
            libc::SYS_mmap => fourth & (MAP_STACK | MAP_NORESERVE) != 0,
            _ => false,
        }
    }
}

/// Calls that cannot fail, or that only serve `malloc` and the start of a thread.
fn exempt() -> Vec<c_long> {
    #[rustfmt::skip]
    let mut calls = vec![
        SYS_close, SYS_munmap, SYS_shmdt, SYS_exit, SYS_getpid, SYS_gettid, SYS_geteuid,
        SYS_sched_yield, SYS_clock_gettime, SYS_clock_nanosleep, SYS_rt_sigprocmask,
        SYS_rt_sigaction, SYS_rt_sigreturn, SYS_sigaltstack, SYS_brk, SYS_mprotect, SYS_mremap,
        SYS_rseq, SYS_set_robust_list, SYS_sched_getaffinity,
    ];
    if is_sanitized() {
        // A standard library that is built for a sanitizer asserts that naming a thread works.
        calls.extend([SYS_mmap, SYS_prlimit64, SYS_prctl]);
    }
    calls
}

/// Filters this thread, and those that it starts. Gives the descriptor to answer on, or -1.
fn install() -> c_int {
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in exempt() {
        steps.push(step(BPF_JMP | BPF_JEQ, call as u32, 1));
        steps.push(step(BPF_RET, SECCOMP_RET_ALLOW, 0));
    }
    steps.push(step(BPF_RET, SECCOMP_RET_USER_NOTIF, 0));
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (set, flags) = (SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the kernel only reads the program.
    unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        syscall(SYS_seccomp, set, flags, &program) as c_int
    }
}

/// Whether [`run`] works here. If not, says that the test is skipped.
pub fn is_available() -> bool {
    // SAFETY: the descriptor is new. Once it is closed, the thread's calls just fail.
    let works = thread::spawn(|| unsafe { close(install()) }).join().unwrap() == 0;
    if !works {
        let system = if is_emulated() { "the emulator" } else { "this system" };
        skip(format!("{system} has no seccomp listeners"));
    }
    works
}

/// Runs `work` in a new thread. Each call for which `verdict` gives an error number fails with it.
///
/// `verdict` must not allocate, since the other thread may be stopped inside `malloc`.
pub fn run<T: Send>(
    mut verdict: impl FnMut(Call) -> Option<c_int>,
    work: impl FnOnce() -> T + Send,
) -> T {
    let (listener, start) = (AtomicI32::new(-1), Instant::now());
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            listener.store(install(), Release);
            work()
        });
        while listener.load(Acquire) < 0 {
            assert!(!worker.is_finished(), "the filter was refused");
            thread::yield_now();
        }
        // SAFETY: the worker has made this descriptor for this thread.
        let listener = unsafe { OwnedFd::from_raw_fd(listener.load(Acquire)) };
        let mut waiting = pollfd { fd: listener.as_raw_fd(), events: POLLIN, revents: 0 };
        // The listener hangs up once every filtered thread has ended.
        while waiting.revents & POLLHUP == 0 {
            assert!(start.elapsed() < Duration::from_secs(30), "the filtered thread hangs");
            // SAFETY: each call gets the structure that it expects, and all zeros is a valid one.
            unsafe {
                let mut asked: seccomp_notif = mem::zeroed();
                if poll(&mut waiting, 1, 1000) < 1
                    || waiting.revents & POLLIN == 0
                    || ioctl(waiting.fd, SECCOMP_IOCTL_NOTIF_RECV, &mut asked) != 0
                {
                    continue;
                }
                let call = Call { number: asked.data.nr as _, arguments: asked.data.args };
                let error = if call.is_vital() { None } else { verdict(call) };
                let flags = if error.is_none() { SECCOMP_USER_NOTIF_FLAG_CONTINUE as _ } else { 0 };
                let error = -error.unwrap_or(0);
                let mut answer = seccomp_notif_resp { id: asked.id, val: 0, error, flags };
                ioctl(waiting.fd, SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
            }
        }
        worker.join().unwrap()
    })
}
