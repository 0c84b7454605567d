//! The MPIs on the search path, and whether the PMPI layer serves each.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use elf::{ElfStream, endian::AnyEndian};
use mapmoor_mpi::Abi;
use serde_json::json;

use super::Finding;

pub fn findings() -> Vec<Finding> {
    let mut findings = Vec::new();
    for (mpi, launcher) in launchers().iter().filter_map(|path| Some((identify(path)?, path))) {
        let at = launcher.to_string_lossy();
        let mut libraries: Vec<_> = libraries(launcher, &mpi).into_iter().map(Some).collect();
        libraries.resize(libraries.len().max(1), None);
        for library in libraries {
            let abi = library.as_deref().and_then(abi_of).map(Abi::name);
            let library = library.map(|path| path.to_string_lossy().into_owned());
            let verdict = match (&library, abi) {
                (None, _) => {
                    "its library was not found; `mapmoor run --report` tells of a job".into()
                }
                (Some(path), None) => format!("{path}: not served, so its calls pass through"),
                (Some(path), Some(abi)) => format!("{path}: served, with the ABI of {abi}"),
            };
            let facts = json!({
                "name": mpi, "launcher": at, "library": library, "abi": abi, "write_behind": abi.is_some()
            });
            findings.push(Finding::new("MPI", format!("{mpi}, at {at}; {verdict}"), facts));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::new("MPI", "none found", json!({})));
    }
    findings
}

/// Each different `mpiexec` on the search path.
fn launchers() -> Vec<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = ["mpiexec.openmpi", "mpiexec.mpich", "mpiexec"];
    let mut seen = HashSet::new();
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
    let names = [
        ("Open MPI", "Open MPI"),
        ("OpenRTE", "Open MPI"),
        ("HYDRA", "MPICH"),
        ("Intel(R) MPI", "Intel MPI"),
    ];
    let name =
        names.iter().find(|(sign, _)| text.contains(sign)).map_or("another MPI", |(_, name)| name);
    Some(format!("{name} {}", version.trim_end_matches(',')))
}

/// The libraries of a launcher's MPI. Debian has several MPIs in one folder.
fn libraries(launcher: &Path, mpi: &str) -> Vec<PathBuf> {
    let names: &[_] = match mpi.starts_with("Open MPI") {
        true => &["libmpi.so.40", "libmpi.so.80", "libmpi_abi.so.1"],
        false => &["libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"],
    };
    let debian = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let prefixes = [launcher.into(), fs::canonicalize(launcher).unwrap_or_default()];
    let folders = prefixes.iter().filter_map(|path: &PathBuf| path.parent()?.parent());
    let folders = folders
        .flat_map(|prefix| ["lib", "lib64", "lib/release", &debian].map(|it| prefix.join(it)));
    let mut seen = HashSet::new();
    let paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    paths.filter(|path| fs::canonicalize(path).is_ok_and(|real| seen.insert(real))).collect()
}

/// Reads its symbols, and runs none of its code.
fn abi_of(library: &Path) -> Option<Abi> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(fs::File::open(library).ok()?).ok()?;
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined());
    let exports: HashSet<_> =
        defined.filter_map(|it| names.get_raw(it.st_name as usize).ok()).collect();
    Abi::of(|name| exports.contains(name.to_bytes()))
}
