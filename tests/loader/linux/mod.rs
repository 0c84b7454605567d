//! What loads do to the process, as `/proc` shows it.

mod files;
mod locking;
mod memory;
mod prefetch;

use std::fs;
use std::ops::Range;

use crate::Sample;
use crate::common::{is_emulated, role, skip};

/// Runs `body` in a process of its own, whose limits, threads and memory no other test changes.
fn alone(body: impl FnOnce()) {
    if is_emulated() {
        return skip("an emulator's own memory and limits hide the program's");
    }
    role("alone", |_| body()).spawn(&[]).finish();
}

fn page_size() -> u64 {
    nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).unwrap().unwrap() as u64
}

/// One of this process's mappings of a sample.
#[derive(Debug, Default)]
struct Mapping {
    /// Offsets in the file.
    range: Range<u64>,
    resident: u64,
    locked: bool,
}

fn mappings(sample: &Sample) -> Vec<Mapping> {
    let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
    let (mut found, mut current) = (Vec::new(), None);
    for line in fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        match (&line.split_whitespace().collect::<Vec<_>>()[..], &mut current) {
            ([addresses, _, offset, ..], _)
                if line.ends_with(sample.file.path().to_str().unwrap()) =>
            {
                let (start, end) = addresses.split_once('-').unwrap();
                let range = hex(offset)..hex(offset) + hex(end) - hex(start);
                current = Some(Mapping { range, ..Mapping::default() });
            }
            (["Rss:", kib, _], Some(mapping)) => {
                mapping.resident = kib.parse::<u64>().unwrap() << 10
            }
            (["VmFlags:", flags @ ..], Some(mapping)) => {
                mapping.locked = flags.contains(&"lo");
                found.extend(current.take());
            }
            _ => {}
        }
    }
    found
}

fn resident(sample: &Sample) -> u64 {
    mappings(sample).iter().map(|mapping| mapping.resident).sum()
}

/// The number after `name` in this process's status.
fn status(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}
