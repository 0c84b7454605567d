//! `mapmoor cache` and `mapmoor cache clear`.

use std::time::UNIX_EPOCH;

use mapmoor::Bytes;
use mapmoor::cache::{self, Listed};
use serde_json::{Value, json};

use crate::Failure;
use crate::output::Format;

pub fn list(format: Format) -> Result<(), Failure> {
    show(format, cache::list(None)?)
}

/// Shows what it has removed.
pub fn clear(format: Format) -> Result<(), Failure> {
    show(format, cache::clear(None)?)
}

fn age(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}

fn show(format: Format, entries: Vec<Listed>) -> Result<(), Failure> {
    let mut objects = Vec::new();
    let mut rows = vec![["KEY", "SIZE", "USED", "MADE FROM"].map(String::from).to_vec()];
    for Listed { key, size, used, description, prefetched, .. } in entries {
        let seconds = used.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        objects.push(json!({"key": key, "size": size, "used": seconds, "prefetched": prefetched, "description": description}));
        let age = age(used.elapsed().unwrap_or_default().as_secs());
        rows.push(vec![key[..8].into(), Bytes(size).to_string(), age, description]);
    }
    Ok(format.print(Value::Array(objects), &rows)?)
}
