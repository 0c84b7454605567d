//! Sets the machine up for a test, and asks the kernel what memory really is.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::ptr::NonNull;

use mapmoor::hugepage::system;

use crate::MIB;
use crate::common::{is_emulated, role, skip};

const WITH_HUGE_PAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-huge-pages");

/// Runs `body` in a process of its own, while the pool has `count` more pages of 2 MiB.
pub fn with_pool(count: u64, body: impl FnOnce()) {
    run(&[&count.to_string(), "--"], body);
}

/// Runs `body` in a process of its own, through `scripts/with-huge-pages` with these arguments.
pub fn run(arguments: &[&str], body: impl FnOnce()) {
    let mut command =
        role("alone", |_| body()).command(&[&[WITH_HUGE_PAGES], arguments].concat(), &[]);
    let output = command.stdin(Stdio::null()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(77) {
        return skip(said.trim().trim_start_matches("skipped: "));
    }
    assert!(output.status.success(), "{}\n{said}", output.status);
    std::io::stderr().write_all(&output.stderr).unwrap();
}

/// Ends a test's process as skipped, unless the condition holds.
pub fn assume(condition: bool, otherwise: &str) {
    if !condition {
        eprintln!("{otherwise}");
        std::process::exit(77);
    }
}

/// Skips unless the test has just `count` reserved pages, and transparent ones besides.
pub fn assume_pages(count: u64) {
    assume(!is_emulated(), "an emulator hides the page tables");
    assume(free_pages() == count, "the pool has other pages, or other users");
    let transparent = system::transparent().filter(|it| it.private != "never" && !it.disabled_here);
    assume(transparent.is_some_and(|it| it.page_size == 2 * MIB), "no transparent pages of 2 MiB");
}

pub fn free_pages() -> u64 {
    let count = fs::read_to_string("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages");
    count.map_or(0, |count| count.trim().parse().unwrap())
}

pub fn forbid_transparent_pages() {
    nix::sys::prctl::set_thp_disable(true).unwrap();
}

fn step(code: u32, k: u32, jt: u8, jf: u8) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, k, jt, jf }
}

fn load(offset: u32) -> libc::sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0)
}

fn jump(test: u32, k: u32, yes: u8, no: u8) -> libc::sock_filter {
    step(libc::BPF_JMP | test, k, yes, no)
}

/// Makes this thread's kernel look like Linux 5.4: no newer `madvise`, and no PAGEMAP_SCAN.
pub fn act_as_an_old_kernel() {
    let tests = [
        load(0),
        jump(libc::BPF_JEQ, libc::SYS_ioctl as u32, 3, 0),
        jump(libc::BPF_JEQ, libc::SYS_madvise as u32, 0, 3),
        load(32),
        jump(libc::BPF_JGE, 22, 0, 1),
    ];
    fail_calls(&tests, libc::EINVAL);
}

/// Takes a system call from this thread, and from those that it starts.
pub fn refuse(call: libc::c_long) {
    assume(!is_emulated(), "an emulator cannot filter system calls");
    fail_calls(&[load(0), jump(libc::BPF_JEQ, call as u32, 0, 1)], libc::ENOSYS);
}

/// A call fails if the tests run to their end, and is allowed if they jump one step past it.
fn fail_calls(tests: &[libc::sock_filter], error: i32) {
    let verdicts = [libc::SECCOMP_RET_ERRNO | error as u32, libc::SECCOMP_RET_ALLOW];
    let mut filter = [tests, &verdicts.map(|it| step(libc::BPF_RET, it, 0, 0))].concat();
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs().unwrap();
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) }, 0);
}

/// What `/proc/self/smaps` says of one mapping.
pub struct Mapping(Vec<String>);

impl Mapping {
    pub fn at(address: NonNull<u8>) -> Self {
        let smaps = fs::read_to_string("/proc/self/smaps").unwrap();
        let holds = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
            Some((start..end).contains(&address.addr().get()))
        };
        let lines = smaps.lines().skip_while(|line| holds(line) != Some(true));
        Self(lines.take_while(|line| holds(line) != Some(false)).map(String::from).collect())
    }

    pub fn heading(&self) -> &str {
        &self.0[0]
    }

    pub fn bytes(&self, field: &str) -> u64 {
        let value = self.0.iter().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap().trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

/// Runs its arguments in a new cgroup that may use two huge pages, then undoes that.
const IN_A_CGROUP: &str = r#"
    cd "$(findmnt -fnt cgroup2 -o TARGET)" && grep -qw hugetlb cgroup.controllers &&
        mkdir mapmoor-$$ || { echo "cannot make a hugetlb cgroup" >&2; exit 77; }
    grep -qw hugetlb cgroup.subtree_control || undo="echo -hugetlb >cgroup.subtree_control"
    trap "rmdir mapmoor-$$; $undo" EXIT
    echo +hugetlb >cgroup.subtree_control && echo 4M >mapmoor-$$/hugetlb.2MB.max || exit 77
    (echo 0 >mapmoor-$$/cgroup.procs && exec "$@")"#;

/// Runs `body` with eight more pages in the pool, of which it may use two.
pub fn with_cgroup_limit(body: impl FnOnce()) {
    run(&["8", "--", "sh", "-c", IN_A_CGROUP, "sh"], body);
}
