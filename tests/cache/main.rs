//! The cache, through its Rust API. Each start is a process of its own, with an empty home.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod entries;
mod folder;
mod reads;

use std::fs;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use common::{Child, Role, listen, report, role};
use mapmoor::Result;
use mapmoor::cache::{self, Entry};
use mapmoor::loader::{Loader, Options};
use tempfile::TempDir;

const MIB: usize = 1 << 20;

fn open(path: impl AsRef<Path>) -> Loader {
    // SAFETY: no test changes a file while it uses a buffer of it.
    unsafe { Loader::map(path, &Options::default()) }.unwrap()
}

fn contents(entry: &Entry) -> Vec<u8> {
    let mut bytes = vec![0; entry.file().metadata().unwrap().len() as usize];
    entry.file().read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

/// What a runtime does, whose data is a copy of the model. An entry that is wrong ends the test.
fn use_cache(model: &Path, recipe: &str) -> Result<(Entry, &'static str)> {
    let mut entry = Entry::open(&[&open(model)], recipe, None)?;
    let expected = fs::read(model).unwrap();
    if entry.is_found() {
        assert!(contents(&entry) == expected, "the entry is not this model's");
        return Ok((entry, "found"));
    }
    entry.file().write_all(&expected).unwrap();
    entry.publish().map(|()| (entry, "made"))
}

/// Nothing is kept of a file that was written only a moment ago.
fn let_the_clock_tick() {
    std::thread::sleep(Duration::from_millis(50));
}

struct Home {
    path: TempDir,
    start: Role,
}

impl Home {
    /// A test calls this first. A start says what it did, and stays until its input ends.
    fn new() -> Self {
        let start = role("start", |arguments| {
            let used = use_cache(&arguments.get::<PathBuf>(0), &arguments.get::<String>(1));
            let before = used.as_ref().ok().map(|(entry, _)| contents(entry));
            report(used.as_ref().map(|(_, verb)| verb).map_err(Clone::clone));
            listen();
            assert!(before == used.ok().map(|(entry, _)| contents(&entry)));
        });
        Self { path: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), start }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.path.path().join(name)
    }

    fn folder(&self) -> PathBuf {
        self.at(".cache/mapmoor")
    }

    fn model(&self, name: &str, size: usize) -> PathBuf {
        fs::write(self.at(name), vec![name.as_bytes()[0]; size]).unwrap();
        let_the_clock_tick();
        self.at(name)
    }

    fn command(&self, wrapper: &[&str], model: &Path, recipe: &str) -> Command {
        let mut command = self.start.command(wrapper, &[&model.display(), &recipe]);
        command.env("HOME", self.path.path()).env_remove("XDG_CACHE_HOME");
        command.env_remove("MAPMOOR_CACHE_DIR").env_remove("MAPMOOR_CACHE_LIMIT");
        command
    }

    fn spawn(&self, model: &Path) -> Child {
        Child::start(self.command(&[], model, "copy"))
    }

    fn run(&self, model: &Path) -> String {
        self.run_with(model, &[])
    }

    fn run_with(&self, model: &Path, settings: &[(&str, &str)]) -> String {
        let mut command = self.command(&[], model, "copy");
        command.envs(settings.iter().copied());
        outcome(command)
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> =
            fs::read_dir(self.folder()).unwrap().map(|file| file.unwrap().path()).collect();
        files.sort();
        files
    }

    /// The names of the models that have entries, the most recently used first.
    fn kept(&self) -> Vec<String> {
        let name = |description: &str| {
            description.rsplit('/').next().unwrap().split(':').next().unwrap().to_owned()
        };
        cache::list(Some(&self.folder())).unwrap().iter().map(|it| name(&it.description)).collect()
    }
}

fn outcome(command: Command) -> String {
    let mut child = Child::start(command);
    let said = child.hear();
    child.finish();
    said
}

#[track_caller]
fn assert_says(said: String, words: &str) {
    assert!(said.contains(words), "{said:?} lacks {words:?}");
}
