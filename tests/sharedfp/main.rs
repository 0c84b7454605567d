//! A shared file pointer between plain processes, with write-behind on and off.

mod behind;
#[path = "../common/mod.rs"]
mod common;
mod model;
mod pointer;

use std::path::PathBuf;
use std::thread;

use mapmoor::Result;
use mapmoor::sharedfp::{Options, SharedFile};

/// A file that a group is to open.
#[derive(Clone)]
struct Job {
    path: PathBuf,
    name: String,
    ranks: u32,
    options: Options,
}

impl Job {
    fn new(folder: &tempfile::TempDir, ranks: u32, write_behind: bool) -> Self {
        let name = mapmoor::shm::unique_name().unwrap();
        Self::of(folder.path().join(&name[1..]), name, ranks, write_behind)
    }

    fn of(path: PathBuf, name: String, ranks: u32, write_behind: bool) -> Self {
        let mut options = Options::default();
        options.write_behind = Some(write_behind);
        Self { path, name, ranks, options }
    }

    fn open(&self, rank: u32) -> Result<SharedFile> {
        SharedFile::open(&self.path, &self.name, rank, self.ranks, &self.options)
    }

    fn contents(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    /// Runs each rank in a thread.
    fn run(&self, body: impl Fn(u32) + Sync) {
        let body = &body;
        thread::scope(|scope| {
            (0..self.ranks).for_each(|rank| drop(scope.spawn(move || body(rank))))
        });
    }

    /// Starts a rank in a process, whose role gets the open file, its rank and `extra`.
    fn spawn(&self, role: &common::Role, rank: u32, extra: u64) -> common::Child {
        let behind = self.options.write_behind.unwrap();
        role.spawn(&[&self.path.display(), &self.name, &self.ranks, &behind, &rank, &extra])
    }

    fn role(name: &'static str, body: impl FnOnce(SharedFile, u32, u64)) -> common::Role {
        common::role(name, |arguments| {
            let job =
                Self::of(arguments.get(0), arguments.get(1), arguments.get(2), arguments.get(3));
            body(job.open(arguments.get(4)).unwrap(), arguments.get(4), arguments.get(5));
        })
    }
}
