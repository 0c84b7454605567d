//! What a system reports about huge pages.

use std::path::PathBuf;

/// The kernel's reserved pages of one size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pool {
    /// In bytes.
    pub page_size: u64,
    /// The pages in the pool.
    pub total: u64,
    /// The pages that are neither used nor promised.
    pub free: u64,
    /// How many more the kernel may add on demand.
    pub on_demand: u64,
}

impl Pool {
    /// The shell command that adds `more` pages.
    pub fn command_to_add(&self, more: u64) -> String {
        let (count, kib) = (self.total + more, self.page_size / 1024);
        format!("echo {count} | sudo tee /sys/kernel/mm/hugepages/hugepages-{kib}kB/nr_hugepages")
    }
}

/// A hugetlbfs mount that no other mount hides.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mount {
    /// Where it is mounted.
    pub path: PathBuf,
    /// In bytes.
    pub page_size: u64,
    /// Whether this user can make files there.
    pub writable: bool,
}

/// A control group's limit on reserved pages of one size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CgroupLimit {
    /// The file that sets it.
    pub path: PathBuf,
    /// In bytes.
    pub limit: u64,
    /// In bytes.
    pub used: u64,
}

/// The state of transparent huge pages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transparent {
    /// In bytes.
    pub page_size: u64,
    /// The setting for private memory: `always`, `madvise` or `never`.
    pub private: String,
    /// The setting for shared memory. Only `deny` keeps mapmoor from using them there.
    pub shared: String,
    /// Whether this process has turned them off, or inherited that.
    pub disabled_here: bool,
}

/// Which kinds of page are present in a range.
#[derive(Default)]
pub struct Residency {
    pub small: bool,
    pub huge: bool,
}
