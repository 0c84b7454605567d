//! Shared memory, locked memory, and reaching into other processes.

use std::io::IoSliceMut;
use std::{fs, process};

use mapmoor::{Bytes, inventory};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statvfs::statvfs;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use serde_json::json;

use super::{Finding, number};

/// Below this, a limit is met by everyday models and jobs.
const ROOMY: u64 = 1 << 30;

pub fn findings() -> Vec<Finding> {
    vec![dev_shm(), system_v(), stale_segments(), locked_memory(), peer_access()]
}

#[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
fn dev_shm() -> Finding {
    let Ok(system) = statvfs("/dev/shm") else {
        let remedy = "sudo mkdir -p /dev/shm && sudo mount -t tmpfs tmpfs /dev/shm";
        return Finding::new("/dev/shm", "missing", json!({})).warn_if(
            true,
            "named segments need it",
            remedy,
        );
    };
    let bytes = |blocks| u64::from(blocks) * u64::from(system.fragment_size());
    let (size, free) = (bytes(system.blocks()), bytes(system.blocks_available()));
    let summary = if size == 0 {
        "no limit".into()
    } else {
        format!("{} free of {}", Bytes(free), Bytes(size))
    };
    let wanted = (size - free).div_ceil(ROOMY) + 4;
    Finding::new("/dev/shm", summary, json!({"size": size, "free": free})).warn_if(
        size != 0 && free < ROOMY,
        "there is little room for POSIX segments; the default back end needs none",
        format!(
            "sudo mount -o remount,size={wanted}G /dev/shm  # or: docker run --shm-size={wanted}g"
        ),
    )
}

fn system_v() -> Finding {
    let limits =
        ["shmmni", "shmmax", "shmall"].map(|name| number(&format!("/proc/sys/kernel/{name}")));
    let ([Some(count), Some(each), Some(pages)], Ok(table)) =
        (limits, fs::read_to_string("/proc/sysvipc/shm"))
    else {
        return Finding::new("System V", "not in this kernel, so there are no arenas", json!({}));
    };
    let (used, total) = (table.lines().skip(1).count() as u64, pages.saturating_mul(page_size()));
    let size =
        |bytes: u64| if bytes >> 60 > 0 { "any size".into() } else { Bytes(bytes).to_string() };
    let summary =
        format!("{used} of {count} segments; each of {}, in all {}", size(each), size(total));
    Finding::new(
        "System V",
        summary,
        json!({"segments": used, "shmmni": count, "shmmax": each, "shmall": pages}),
    )
    .warn_if(
        used * 10 >= count * 9,
        "few segments are left",
        format!("sudo sysctl kernel.shmmni={}", (count * 2).clamp(4096, 32768)),
    )
    .warn_if(
        each.min(total) < ROOMY,
        "large arenas do not fit",
        format!("sudo sysctl kernel.shmmax={0} kernel.shmall={0}", isize::MAX),
    )
}

fn page_size() -> u64 {
    nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64
}

fn stale_segments() -> Finding {
    let entries = match inventory::list() {
        Ok(entries) => entries,
        Err(error) => return Finding::new("segments", error.to_string(), json!({})),
    };
    let stale = entries.iter().filter(|entry| entry.is_stale).count();
    let live = entries.len() - stale;
    Finding::new(
        "segments",
        format!("{live} live, {stale} stale"),
        json!({"live": live, "stale": stale}),
    )
    .warn_if(stale > 0, "crashed programs have left segments", "mapmoor gc")
}

#[allow(clippy::useless_conversion, reason = "32 bits wide on some targets")]
fn locked_memory() -> Finding {
    const CAP_IPC_LOCK: u32 = 14;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    let is_exempt = held.is_some_and(|capabilities| capabilities >> CAP_IPC_LOCK & 1 == 1);
    let (soft, hard) = getrlimit(Resource::RLIMIT_MEMLOCK).unwrap_or((0, 0));
    let limit = (soft != RLIM_INFINITY).then_some(u64::from(soft));
    let summary = match limit {
        None => "no limit".into(),
        Some(limit) if is_exempt => format!("{}, which does not bind this user", Bytes(limit)),
        Some(limit) => Bytes(limit).to_string(),
    };
    Finding::new("mlock limit", summary, json!({"limit": limit, "exempt": is_exempt})).warn_if(
        !is_exempt && limit.is_some_and(|limit| limit < ROOMY),
        "the loader cannot lock a larger model",
        match hard {
            RLIM_INFINITY => "ulimit -l unlimited",
            _ => "sudo prlimit --pid $$ --memlock=unlimited  # or: docker run --ulimit memlock=-1",
        },
    )
}

fn peer_access() -> Finding {
    // Reading oneself shows whether a filter blocks the call; Yama's rule is in its setting.
    let (source, mut copy) = ([1u8], [0]);
    let remote = [RemoteIoVec { base: source.as_ptr().expose_provenance(), len: 1 }];
    let is_filtered = process_vm_readv(
        Pid::from_raw(process::id() as i32),
        &mut [IoSliceMut::new(&mut copy)],
        &remote,
    )
    .is_err();
    let scope = number("/proc/sys/kernel/yama/ptrace_scope").unwrap_or(0);
    let is_allowed = !is_filtered && (scope == 0 || scope < 3 && nix::unistd::geteuid().is_root());
    let summary = if is_allowed { "allowed" } else { "forbidden" };
    Finding::new("peer access", summary, json!({"allowed": is_allowed, "ptrace_scope": scope}))
        .warn_if(is_filtered, "a filter blocks process_vm_readv", "docker run --cap-add=SYS_PTRACE")
        .warn_if(
            !is_allowed,
            "ranks cannot read each other's own memory",
            "sudo sysctl kernel.yama.ptrace_scope=0",
        )
}
