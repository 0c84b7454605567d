//! Reads what Linux says about huge pages.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{HUGETLBFS_MAGIC, statfs};
use nix::unistd::{AccessFlags, access};

use crate::sys::huge_types::{CgroupLimit, Mount, Pool, Transparent};

/// Whether shared memory can have huge pages.
pub const CAN_BE_SHARED: bool = true;
/// What to add when there is no pool.
pub const NO_POOL_ADVICE: &str = "";

fn number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// The kernel's pools, empty ones too, in order of page size.
pub fn pools() -> Vec<Pool> {
    let read = |folder: fs::DirEntry| {
        let name = folder.file_name();
        let kib: u64 =
            name.to_str()?.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
        let count = |name| number(&folder.path().join(name)).unwrap_or(0);
        Some(Pool {
            page_size: kib * 1024,
            total: count("nr_hugepages"),
            free: count("free_hugepages").saturating_sub(count("resv_hugepages")),
            on_demand: count("nr_overcommit_hugepages").saturating_sub(count("surplus_hugepages")),
        })
    };
    let folders = fs::read_dir("/sys/kernel/mm/hugepages").into_iter().flatten().flatten();
    let mut pools: Vec<_> = folders.filter_map(read).collect();
    pools.sort_by_key(|pool| pool.page_size);
    pools
}

/// The hugetlbfs mounts, in order of page size.
#[allow(clippy::unnecessary_cast, reason = "the type differs between targets")]
pub fn mounts() -> Vec<Mount> {
    let mut mounts = Vec::new();
    for path in mount_points(b"hugetlbfs") {
        // The table also lists mounts that later ones hide; the path leads to what is on top.
        let Ok(found) = statfs(&path) else { continue };
        if found.filesystem_type() == HUGETLBFS_MAGIC {
            let writable = access(&path, AccessFlags::W_OK | AccessFlags::X_OK).is_ok();
            mounts.push(Mount { path, page_size: found.block_size() as u64, writable });
        }
    }
    mounts.sort_by_key(|mount| mount.page_size);
    mounts
}

fn mount_points(kind: &[u8]) -> Vec<PathBuf> {
    let table = fs::read("/proc/thread-self/mounts").unwrap_or_default();
    let point = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ');
        let path = fields.nth(1)?;
        (fields.next()? == kind).then(|| unescape(path))
    };
    table.split(|&byte| byte == b'\n').filter_map(point).collect()
}

/// In the mount table, every backslash starts three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// The limit that leaves this process the least room for reserved pages of a size, if it has one.
pub fn cgroup_limit(page_size: u64) -> Option<CgroupLimit> {
    let size = match page_size.checked_ilog2()? {
        30.. => format!("{}GB", page_size >> 30),
        20.. => format!("{}MB", page_size >> 20),
        _ => format!("{}KB", page_size >> 10),
    };
    let mut limits = Vec::new();
    for line in fs::read_to_string("/proc/self/cgroup").ok()?.lines() {
        let Some((controllers, group)) = line.split_once(":/") else { continue };
        let (kind, limit, used) = match controllers {
            "0:" => ("cgroup2", "max", "current"),
            _ if controllers.split([':', ',']).any(|name| name == "hugetlb") => {
                ("cgroup", "limit_in_bytes", "usage_in_bytes")
            }
            _ => continue,
        };
        for root in mount_points(kind.as_bytes()) {
            limits.extend(Path::new(group).ancestors().filter_map(|group| {
                let file = |name| root.join(group).join(format!("hugetlb.{size}.{name}"));
                let (path, used) = (file(limit), number(&file(used))?);
                // No limit is shown as "max", or as nearly 2^63.
                let limit = number(&path).filter(|&limit| limit < 1 << 62)?;
                Some(CgroupLimit { path, limit, used })
            }));
        }
    }
    limits.into_iter().min_by_key(|it| it.limit.saturating_sub(it.used))
}

/// The state of transparent huge pages, if the kernel has them.
pub fn transparent() -> Option<Transparent> {
    let folder = Path::new("/sys/kernel/mm/transparent_hugepage");
    let setting = |name: &str| {
        let choices = fs::read_to_string(folder.join(name)).ok()?;
        Some(choices.split(['[', ']']).nth(1)?.to_owned())
    };
    let page_size = number(&folder.join("hpage_pmd_size"))?;
    // Since Linux 6.8 each size has a setting of its own.
    let own = setting(&format!("hugepages-{}kB/enabled", page_size / 1024));
    Some(Transparent {
        page_size,
        private: own.filter(|own| own != "inherit").or_else(|| setting("enabled"))?,
        shared: setting("shmem_enabled").unwrap_or_else(|| "deny".into()),
        // SAFETY: this request only reads a flag.
        disabled_here: unsafe {
            libc::prctl(libc::PR_GET_THP_DISABLE, 0usize, 0usize, 0usize, 0usize)
        } == 1,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_in_the_mount_table_are_undone() {
        assert_eq!(unescape(br"/mnt/huge\040pages\134x"), Path::new(r"/mnt/huge pages\x"));
        assert_eq!(unescape(b"/plain"), Path::new("/plain"));
    }
}
