//! Each source of huge pages.

use mapmoor::Bytes;
use mapmoor::hugepage::system::{self, Mount, Pool};
use serde_json::json;

use super::{Finding, quote};

const SETTINGS: &str = "/sys/kernel/mm/transparent_hugepage";

pub fn findings() -> Vec<Finding> {
    let (pools, mounts) = (system::pools(), system::mounts());
    let mut findings = vec![transparent()];
    findings.extend(pools.iter().map(pool));
    findings.extend(mounts.iter().map(mount));
    if mounts.is_empty() {
        findings.push(Finding::new("hugetlbfs", "not mounted; mapmoor needs no mount", json!({})));
    }
    let limits: Vec<_> = pools.iter().filter_map(cgroup).collect();
    if limits.is_empty() {
        findings.push(Finding::new("hugetlb cgroup", "no limit", json!({})));
    }
    findings.into_iter().chain(limits).collect()
}

fn transparent() -> Finding {
    let subject = "transparent pages";
    let Some(state) = system::transparent() else {
        return Finding::new(subject, "not in this kernel", json!({}));
    };
    let (size, private, shared) = (state.page_size, &state.private, &state.shared);
    let here = if state.disabled_here { "; a parent process has turned them off" } else { "" };
    let summary =
        format!("{}; private memory: {private}, shared memory: {shared}{here}", Bytes(size));
    let facts = json!({"page_size": size, "private": private, "shared": shared, "disabled_here": state.disabled_here});
    Finding::new(subject, summary, facts)
        .warn_if(
            private == "never",
            "only reserved pages can be huge",
            format!("echo madvise | sudo tee {SETTINGS}/enabled"),
        )
        .warn_if(
            shared == "deny",
            "segments and arenas need reserved pages",
            format!("echo advise | sudo tee {SETTINGS}/shmem_enabled"),
        )
}

fn pool(pool: &Pool) -> Finding {
    let Pool { page_size, total, free, on_demand, .. } = *pool;
    let summary =
        format!("{}: {free} free of {total}, and {on_demand} on demand", Bytes(page_size));
    let facts =
        json!({"page_size": page_size, "total": total, "free": free, "on_demand": on_demand});
    // An empty pool is the usual state, and no problem while there are transparent pages.
    Finding::new("reserved pages", summary, facts).warn_if(
        total > 0 && free + on_demand == 0,
        "all are in use",
        pool.command_to_add(total),
    )
}

fn mount(mount: &Mount) -> Finding {
    let Mount { page_size, writable, .. } = *mount;
    let path = mount.path.to_string_lossy();
    let facts = json!({"path": path, "page_size": page_size, "writable": writable});
    Finding::new("hugetlbfs", format!("{path}, with pages of {}", Bytes(page_size)), facts).warn_if(
        !writable,
        "this user cannot write there, so the pool is used without it",
        format!("sudo chmod 1777 {}", quote(&path)),
    )
}

fn cgroup(pool: &Pool) -> Option<Finding> {
    let found = system::cgroup_limit(pool.page_size)?;
    let (path, limit, used) = (found.path.to_string_lossy(), found.limit, found.used);
    let summary =
        format!("pages of {}: {} used of {}", Bytes(pool.page_size), Bytes(used), Bytes(limit));
    let facts = json!({"path": path, "page_size": pool.page_size, "limit": limit, "used": used});
    let wanted = used + pool.free * pool.page_size;
    Some(Finding::new("hugetlb cgroup", summary, facts).warn_if(
        limit < wanted,
        "it allows fewer pages than are free",
        format!("echo {wanted} | sudo tee {}", quote(&path)),
    ))
}
