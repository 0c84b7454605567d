//! Waiting for an event itself, so that no test depends on how fast the machine is.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::Child;

/// Waits until `condition` holds. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(100), "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

impl Child {
    /// Waits until this process is `rank` of a group, and has entered so many barriers.
    ///
    /// A rank cannot say so from inside its call, so this reads the group's control file.
    /// `formats.rs` spells out the layout.
    #[track_caller]
    pub fn await_arrival(&self, name: &str, rank: u32, barriers: u32) {
        let shows_arrival = |path: PathBuf| {
            // Not from the start, where the locks are: Windows refuses to read a locked byte.
            let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
            file.seek(SeekFrom::Start(64)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
            let slot = bytes.get(384 + 64 * rank as usize..)?.get(..64)?;
            let word = |at: usize| u32::from_ne_bytes(slot[at..at + 4].try_into().unwrap());
            // Windows soon uses a pid again, and a killed group's file stays in the folder.
            let is_ours = cfg!(unix) || String::from_utf8_lossy(&bytes).contains(&name[1..]);
            Some(is_ours && word(0) == 1 && word(4) == self.id() && word(16) >= barriers)
        };
        eventually(|| self.control_files().any(|path| shows_arrival(path) == Some(true)));
    }

    /// The control files that this process has open, or on Windows those of all processes.
    fn control_files(&self) -> impl Iterator<Item = PathBuf> {
        let folder = match std::env::var("USERPROFILE") {
            Ok(home) if cfg!(windows) => format!(r"{home}\AppData\Local\Temp\mapmoor"),
            _ => format!("/proc/{}/fd", self.id()),
        };
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| {
            let target = if cfg!(windows) { Ok(path.clone()) } else { fs::read_link(path) };
            target.is_ok_and(|target| target.to_string_lossy().contains("mapmoor-group"))
        })
    }
}
