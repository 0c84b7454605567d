//! Telling users apart, in user namespaces too.
//!
//! A namespace shows every user that it has no mapping for as one "overflow" id, usually 65534.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{fs, io};

pub fn id() -> u32 {
    nix::unistd::geteuid().as_raw()
}

pub fn is_ambiguous(id: u32) -> bool {
    let maps_everyone =
        || ranges(&table().unwrap_or_default()).any(|[_, _, count]| count == u32::MAX);
    id == overflow_id() && !maps_everyone()
}

/// Bytes that differ between any two users on this machine, as far as this process can tell.
pub(super) fn identity() -> io::Result<Vec<u8>> {
    let id = id();
    let mut identity = id.to_le_bytes().to_vec();
    // A kernel without user namespaces has no table.
    if let Some(table) = crate::sys::portable::if_found(self::table())? {
        match outside(&table, id) {
            Some(outer) if outer == id => {}
            Some(outer) => identity.extend(outer.to_le_bytes()),
            None => identity.extend(super::namespace("user")?.to_le_bytes()),
        }
    }
    Ok(identity)
}

fn overflow_id() -> u32 {
    const UNKNOWN: u32 = u32::MAX;
    static KNOWN: AtomicU32 = AtomicU32::new(UNKNOWN);
    if KNOWN.load(Relaxed) == UNKNOWN {
        let text = fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
        KNOWN.store(text.trim().parse().unwrap_or(65534), Relaxed);
    }
    KNOWN.load(Relaxed)
}

fn table() -> io::Result<String> {
    fs::read_to_string("/proc/self/uid_map")
}

/// Each line of the table: a first id inside the namespace, the same id outside, and a count.
fn ranges(table: &str) -> impl Iterator<Item = [u32; 3]> {
    table.lines().filter_map(|line| {
        let mut numbers = line.split_whitespace().map_while(|word| word.parse().ok());
        Some([numbers.next()?, numbers.next()?, numbers.next()?])
    })
}

/// What an id of this namespace is in its parent.
fn outside(table: &str, id: u32) -> Option<u32> {
    ranges(table).find_map(|[inner, outer, count]| {
        outer.checked_add(id.checked_sub(inner).filter(|&index| index < count)?)
    })
}

#[cfg(test)]
mod tests {
    use super::outside;

    #[test]
    fn ids_are_mapped_through_the_range_that_holds_them() {
        let table = "         0       1000          1\n         1     100000      65535\n";
        let found = [0, 1, 65535, 65536].map(|id| outside(table, id));
        assert_eq!(found, [Some(1000), Some(100_000), Some(165_534), None]);
        assert_eq!(outside("0 0 4294967295\n", 65534), Some(65534));
        assert_eq!(outside("", 65534), None);
    }
}
