//! The MPIs on the search path, and the drop-ins beside this command.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::json;

use super::{Finding, quote};
use crate::drop_ins::{self, MPI_LAYER};

pub fn findings() -> Vec<Finding> {
    let folder = drop_ins::folder();
    let layer_host =
        folder.as_ref().ok().and_then(|folder| drop_ins::host_of(&folder.join(MPI_LAYER)));
    let mpis: Vec<_> =
        launchers().into_iter().filter_map(|path| Some((identify(&path)?, path))).collect();
    let serves =
        |mpi: &str| layer_host.as_ref().is_some_and(|host| mpi.starts_with(&format!("{host}.")));
    let is_any_served = mpis.iter().any(|(mpi, _)| serves(mpi));

    let mut findings = Vec::new();
    for (mpi, launcher) in &mpis {
        let (path, name) = (
            launcher.to_string_lossy(),
            launcher.file_name().unwrap_or_default().to_string_lossy(),
        );
        let compiler = launcher.with_file_name(name.replacen("mpiexec", "mpicc", 1));
        let facts = json!({"name": mpi, "launcher": path, "write_behind": serves(mpi)});
        findings.push(Finding::new("MPI", format!("{mpi}, at {path}"), facts).warn_if(
            !is_any_served,
            "write-behind needs a PMPI layer that is built for it",
            format!(
                "cmake -S . -B build -DMPI_C_COMPILER={}  # in mapmoor's source",
                quote(&compiler.to_string_lossy())
            ),
        ));
    }
    if mpis.is_empty() {
        findings.push(Finding::new("MPI", "none found", json!({})));
    }
    match folder {
        Ok(folder) => findings.extend(installed(&folder)),
        Err(error) => findings.push(Finding::new("drop-in", error.to_string(), json!({})).warn_if(
            true,
            "`mapmoor run` needs them",
            "cmake --install build  # in mapmoor's source",
        )),
    }
    findings
}

/// Each different `mpiexec` on the search path.
fn launchers() -> Vec<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = ["mpiexec.openmpi", "mpiexec.mpich", "mpiexec"];
    let mut seen = std::collections::HashSet::new();
    let paths = folders.iter().flat_map(|folder| names.map(|name| folder.join(name)));
    paths.filter(|path| fs::canonicalize(path).is_ok_and(|real| seen.insert(real))).collect()
}

/// A launcher's MPI and version, such as "Open MPI 4.1.4".
fn identify(launcher: &Path) -> Option<String> {
    let output = Command::new(launcher).arg("--version").stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text
        .split_whitespace()
        .find(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    let names = [("Open MPI", "Open MPI"), ("OpenRTE", "Open MPI"), ("HYDRA", "MPICH")];
    let name =
        names.iter().find(|(sign, _)| text.contains(sign)).map_or("another MPI", |(_, name)| name);
    Some(format!("{name} {version}"))
}

fn installed(folder: &Path) -> Vec<Finding> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "so"));
    paths.sort();
    let finding = |path: &PathBuf| {
        // The components are built for no one version, and say so when they decline one.
        let is_component = path.file_name()?.as_encoded_bytes().starts_with(b"mca_");
        let host = if is_component { "Open MPI".into() } else { drop_ins::host_of(path)? };
        let path = path.to_string_lossy();
        let facts = json!({"path": path, "host": host});
        Some(Finding::new("drop-in", format!("{path}, for {host}"), facts))
    };
    paths.iter().filter_map(finding).collect()
}
