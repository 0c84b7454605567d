//! The drop-ins beside this command.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Finding;
use crate::drop_ins::{self, MPI_LAYER};

pub fn findings() -> Vec<Finding> {
    let mut findings = super::mpi::findings();
    match drop_ins::folder() {
        Ok(folder) => findings.extend(installed(&folder)),
        Err(error) => findings.push(Finding::new("drop-in", error.to_string(), json!({})).warn_if(
            true,
            "`mapmoor run` needs them",
            "cmake --install build  # in mapmoor's source",
        )),
    }
    findings
}

fn installed(folder: &Path) -> Vec<Finding> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "so"));
    paths.sort();
    let finding = |path: &PathBuf| {
        // These are built for no one version, and say so when they decline one.
        let host = match path.file_name()?.to_str()? {
            MPI_LAYER => "any MPI that is served".into(),
            name if name.starts_with("mca_") => "Open MPI".into(),
            _ => drop_ins::host_of(path)?,
        };
        let path = path.to_string_lossy();
        let facts = json!({"path": path, "host": host});
        Some(Finding::new("drop-in", format!("{path}, for {host}"), facts))
    };
    paths.iter().filter_map(finding).collect()
}
