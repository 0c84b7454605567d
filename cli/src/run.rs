//! `mapmoor run`.
//!
//! It offers every drop-in to the program and all that it starts. Each checks, in each process, that
//! its host and version are there, since only then is that known.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fs, io};

use nix::sys::signal::{SigHandler, Signal, signal};

use crate::drop_ins::{self, GATE, MPI_LAYER};
use crate::{Failure, output};

const COMPONENT_PATH: &str = "mca_base_component_path";

/// Becomes the program, so its signals and its exit status need no passing on. The statuses of a
/// failure are those of `env`.
pub fn run<'a>(mut words: impl Iterator<Item = &'a OsString>) -> ExitCode {
    let program = words.next().expect("a program is required");
    let mut command = Command::new(program);
    if let Err(failure) = offer_drop_ins(command.args(words)) {
        return output::fail(failure, 125);
    }
    // SAFETY: the closure only sets a signal's disposition.
    let error = unsafe { command.pre_exec(restore_sigpipe) }.exec();
    let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    output::fail(format_args!("cannot run {program:?}: {error}"), status)
}

fn offer_drop_ins(command: &mut Command) -> Result<(), Failure> {
    let folder = drop_ins::folder()?;
    let has = |letters: &[u8]| {
        folder.as_os_str().as_encoded_bytes().iter().any(|byte| letters.contains(byte))
    };
    if has(b":;@") {
        return Err(format!(
            "search paths cannot hold {folder:?}; move it to where there is no : ; or @"
        )
        .into());
    }
    // LD_PRELOAD cannot hold a space either, but the path in which it searches can.
    let is_searched = has(b" ");
    if is_searched {
        command.env("LD_LIBRARY_PATH", append(env::var_os("LD_LIBRARY_PATH"), &folder));
    }
    let libraries = [GATE, MPI_LAYER].into_iter().filter(|name| folder.join(name).exists());
    let libraries = libraries.map(|name| if is_searched { name.into() } else { folder.join(name) });
    // After the user's own, some of which insist on being first.
    if let Some(list) =
        libraries.fold(env::var_os("LD_PRELOAD"), |list, library| Some(append(list, &library)))
    {
        command.env("LD_PRELOAD", list);
    }

    // AddressSanitizer refuses to start behind a preloaded library, unless it is told otherwise.
    let sanitizer = env::var_os("ASAN_OPTIONS").unwrap_or_default();
    command.env("ASAN_OPTIONS", ["verify_asan_link_order=0".into(), sanitizer].join(":".as_ref()));
    // Tells the PMPI layer whether it can count on being in the ranks of every node.
    match env::var_os("OMPI_COMM_WORLD_RANK") {
        None => command.env("MAPMOOR_LAUNCHER_ONLY", "1"),
        Some(_) => command.env_remove("MAPMOOR_LAUNCHER_ONLY"),
    };

    let own = users_component_path().unwrap_or_else(|| "SYSTEM_DEFAULT:USER_DEFAULT".into());
    command.env(format!("OMPI_MCA_{COMPONENT_PATH}"), append(Some(own), &folder));
    // Open MPI 5 would hand its own path to PMIx, which warns about every file there.
    let pmix = format!("PMIX_MCA_{COMPONENT_PATH}");
    command.env(&pmix, env::var_os(&pmix).unwrap_or_default());
    if mapmoor::settings::logging()? {
        command.env("MAPMOOR_LOG", "1");
    }
    Ok(mapmoor::settings::log(format_args!("run: offering the drop-ins in {folder:?}"))?)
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

/// Rust ignores SIGPIPE before `main`, and resets it before `exec`, so the caller's choice is noted
/// earlier still.
static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: no handler is installed.
        let before = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
        WAS_SIGPIPE_IGNORED.store(matches!(before, Ok(SigHandler::SigIgn)), Relaxed);
    }
    note
};

fn restore_sigpipe() -> io::Result<()> {
    let before =
        if WAS_SIGPIPE_IGNORED.load(Relaxed) { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: no handler is installed.
    Ok(unsafe { signal(Signal::SIGPIPE, before) }.map(drop)?)
}
