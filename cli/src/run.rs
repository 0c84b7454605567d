//! `mapmoor run`.
//!
//! It sets the environment so that the program, and all that it starts, preloads one small library.
//! That loads a drop-in into each process that loads its host, since only then is the host known.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use crate::drop_ins::{self, RUN_LIBRARY};
use crate::{Failure, huge_pages, inherited, output};

const COMPONENT_PATH: &str = "mca_base_component_path";

/// Becomes the program, so its signals and its exit status need no passing on. The statuses of a
/// failure are those of `env`.
pub fn run<'a>(
    mut words: impl Iterator<Item = &'a OsString>,
    wants_fast: bool,
    wants_huge_pages: bool,
    wants_report: bool,
) -> ExitCode {
    let program = words.next().expect("a program is required");
    let mut command = Command::new(program);
    let mut libraries = Vec::new();
    if wants_huge_pages {
        huge_pages::turn_on(&mut command);
        libraries.extend(huge_pages::libraries(wants_report));
    }
    libraries.push(RUN_LIBRARY);
    if let Err(failure) = offer_drop_ins(command.args(words), &libraries) {
        return output::fail(failure, 125);
    }
    if wants_fast {
        command.env("MAPMOOR_FAST", "1");
    }
    // With no standard error, its number may go to one of the program's own files.
    if wants_report && inherited::has_stderr() {
        command.env("MAPMOOR_REPORT", "1");
    }
    // SAFETY: the closure only sets a signal's disposition.
    let error = unsafe { command.pre_exec(inherited::restore_sigpipe) }.exec();
    let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    output::fail(format_args!("cannot run {program:?}: {error}"), status)
}

fn offer_drop_ins(command: &mut Command, libraries: &[&str]) -> Result<(), Failure> {
    let folder = drop_ins::folder()?;
    if holds_any(&folder, b":;@") {
        return Err(format!(
            "search paths cannot hold {folder:?}; move it to where there is no : ; or @"
        )
        .into());
    }
    preload(command, &folder, libraries)?;
    offer_components(command, &folder);
    if mapmoor::settings::logging()? {
        command.env("MAPMOOR_LOG", "1");
    }
    Ok(mapmoor::settings::log(format_args!("run: offering the drop-ins in {folder:?}"))?)
}

fn holds_any(path: &Path, letters: &[u8]) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| letters.contains(byte))
}

fn preload(command: &mut Command, drop_ins: &Path, libraries: &[&str]) -> Result<(), Failure> {
    let mut natives = libraries.iter().map(|name| drop_ins.join("run/native").join(name));
    if let Some(native) = natives.find(|native| !native.exists()) {
        return Err(format!("{native:?} is missing; install mapmoor again").into());
    }
    let mut folder = drop_ins::run_folder(drop_ins);
    // LD_PRELOAD cannot hold a space, but the path in which it searches can.
    if holds_any(&folder, b" ") {
        command.env("LD_LIBRARY_PATH", append(env::var_os("LD_LIBRARY_PATH"), &folder));
        folder.clear();
    }
    // After the user's own, some of which insist on being first. In this order, even if an outer
    // `mapmoor run` has added some.
    let ours: Vec<_> = libraries.iter().map(|name| folder.join(name)).collect();
    let before = env::var_os("LD_PRELOAD").unwrap_or_default();
    let others = env::split_paths(&before).filter(|it| it != Path::new("") && !ours.contains(it));
    command.env("LD_PRELOAD", env::join_paths(others.chain(ours.clone()))?);

    // AddressSanitizer refuses to start behind a preloaded library, unless it is told otherwise.
    let sanitizer = env::var_os("ASAN_OPTIONS").unwrap_or_default();
    command.env("ASAN_OPTIONS", ["verify_asan_link_order=0".into(), sanitizer].join(":".as_ref()));
    // Tells the PMPI layer whether it can count on being in the ranks of every node.
    match env::var_os("OMPI_COMM_WORLD_RANK") {
        None => command.env("MAPMOOR_LAUNCHER_ONLY", "1"),
        Some(_) => command.env_remove("MAPMOOR_LAUNCHER_ONLY"),
    };
    Ok(())
}

fn offer_components(command: &mut Command, folder: &Path) {
    let mut path = users_component_path().unwrap_or_else(|| "SYSTEM_DEFAULT:USER_DEFAULT".into());
    // First, because Open MPI stops at a folder that does not exist, as the user's seldom does.
    if env::split_paths(&path).next().is_none_or(|first| first != folder) {
        path = [folder.into(), path].join(":".as_ref());
    }
    command.env(format!("OMPI_MCA_{COMPONENT_PATH}"), path);
    // Open MPI 5 would hand its own path to PMIx, which warns about every file there.
    let pmix = format!("PMIX_MCA_{COMPONENT_PATH}");
    command.env(&pmix, env::var_os(&pmix).unwrap_or_default());
}

/// Adds an item to a list with colons, unless an outer `mapmoor run` has.
fn append(list: Option<OsString>, item: &Path) -> OsString {
    match list.filter(|list| !list.is_empty()) {
        None => item.into(),
        Some(list) if env::split_paths(&list).any(|listed| listed == item) => list,
        Some(list) => [list, item.into()].join(":".as_ref()),
    }
}

/// Where the user has told Open MPI to look. Our variable would hide a setting in their file.
fn users_component_path() -> Option<OsString> {
    let names = [COMPONENT_PATH, "mca_component_path"];
    names.iter().find_map(|name| env::var_os(format!("OMPI_MCA_{name}"))).or_else(|| {
        let file = Path::new(&env::var_os("HOME")?).join(".openmpi/mca-params.conf");
        let settings = fs::read_to_string(file).ok()?;
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        Some(pairs.rfind(|(name, _)| names.contains(&name.trim()))?.1.trim().into())
    })
}
