//! `mapmoor ls` and `mapmoor gc`.

use mapmoor::Bytes;
use mapmoor::inventory::{self, Entry, Kind};
use nix::unistd::User;
use serde_json::{Value, json};

use crate::Failure;
use crate::output::Format;

pub fn list(format: Format) -> Result<(), Failure> {
    let state = |entry: &Entry| if entry.is_stale { "stale" } else { "live" };
    show(format, inventory::list()?.into_iter().map(|entry| (state(&entry), entry)))
}

pub fn collect(format: Format, is_dry_run: bool) -> Result<(), Failure> {
    if is_dry_run {
        let stale = inventory::list()?.into_iter().filter(|entry| entry.is_stale);
        return show(format, stale.map(|entry| ("stale", entry)));
    }
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    for (entry, outcome) in inventory::remove_stale()? {
        let state = if outcome.is_ok() { "removed" } else { "stale" };
        errors.extend(outcome.err().map(|error| format!("{:?}: {error}", name(&entry))));
        entries.push((state, entry));
    }
    show(format, entries.into_iter())?;
    if errors.is_empty() { Ok(()) } else { Err(errors.join("\nmapmoor: ").into()) }
}

fn name(entry: &Entry) -> String {
    String::from_utf8_lossy(&entry.name).into_owned()
}

fn show(
    format: Format,
    entries: impl Iterator<Item = (&'static str, Entry)>,
) -> Result<(), Failure> {
    let mut objects = Vec::new();
    let mut rows = vec![["KIND", "SIZE", "OWNER", "STATE", "NAME"].map(String::from).to_vec()];
    for (state, entry) in entries {
        let kind = match entry.kind {
            Kind::Anonymous => "anonymous",
            Kind::Posix => "posix",
            Kind::SystemV => "system-v",
            Kind::Arena => "arena",
            Kind::FilePointer => "sharedfp",
            Kind::Segment => "segment",
            Kind::Queue => "queue",
            _ => "other",
        };
        let user = User::from_uid(entry.owner.into()).ok().flatten();
        let owner = user.map_or_else(|| entry.owner.to_string(), |user| user.name);
        let (name, size) = (name(&entry), entry.size);
        objects.push(json!({"kind": kind, "size": size, "uid": entry.owner, "owner": owner, "state": state, "name": name}));
        rows.push(vec![kind.into(), Bytes(size).to_string(), owner, state.into(), name]);
    }
    Ok(format.print(Value::Array(objects), &rows)?)
}
