//! Opening a file, and meeting the other ranks that do.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::file::DataFile;
use super::layout::{Header, Lanes};
use super::mode::Mode;
use super::pointer::Pointer;
use super::timer::Timer;
use super::{Handle, Options, SharedFile, exit, write_behind};
use crate::error::{Context, ensure};
use crate::group::{self, Group, GroupSpec, Purpose, Request};
use crate::log::{self, log};
use crate::segment::access::Permissions;
use crate::segment::name::SegmentName;
use crate::wait::WaitPolicy;
use crate::{HugePages, Result, settings};

impl SharedFile {
    /// Opens a file, with a pointer that is shared by the ranks that give this name. Collective:
    /// it succeeds in every rank or in none.
    pub fn open(
        path: impl AsRef<Path>,
        name: impl AsRef<[u8]>,
        rank: u32,
        ranks: u32,
        options: &Options,
    ) -> Result<Self> {
        let (path, name) = (path.as_ref(), name.as_ref());
        Opening { path: Some(path), label: format!("{path:?}"), name, rank, ranks, options }.open()
    }

    /// Like [`Self::open`], for a caller that does its own I/O: a pointer from 0, with no file.
    pub fn open_pointer(
        name: impl AsRef<[u8]>,
        rank: u32,
        ranks: u32,
        options: &Options,
    ) -> Result<Self> {
        let name = name.as_ref();
        let label = format!("pointer {:?}", String::from_utf8_lossy(name));
        Opening { path: None, label, name, rank, ranks, options }.open()
    }
}

struct Opening<'a> {
    path: Option<&'a Path>,
    label: String,
    name: &'a [u8],
    rank: u32,
    ranks: u32,
    options: &'a Options,
}

impl Opening<'_> {
    fn open(&self) -> Result<SharedFile> {
        let Self { label, rank, ranks, .. } = self;
        self.meet().context(|| format!("cannot open {label} as rank {rank} of {ranks}"))
    }

    fn meet(&self) -> Result<SharedFile> {
        let Self { path, ref label, rank, ranks, options, .. } = *self;
        group::check_rank(rank, ranks)?;
        let mode = self.mode()?;
        let (lanes, interval) =
            ((mode != Mode::Off).then(|| Lanes::new(ranks)), mode.flush_interval()?);
        let request = self.request(lanes)?;
        log::check_setting()?;
        let how = if lanes.is_some() { ", with write-behind" } else { "" };
        log!("sharedfp {label} as rank {rank} of {ranks}{how}");

        let timed = Arc::new(OnceLock::new());
        // A rank that fails from here on still comes to the meeting, so that all fail at once.
        let prepare = || {
            let write_behind = lanes
                .map(|lanes| exit::prepare().and_then(|()| write_behind::State::new(lanes)))
                .transpose()?;
            let timer = interval.map(|interval| start_timer(interval, &timed)).transpose()?;
            Ok((path.map(|path| DataFile::open(path, options)).transpose()?, write_behind, timer))
        };
        let ((file, write_behind, timer), readiness): (_, Result<()>) = match prepare() {
            Ok(prepared) => (prepared, Ok(())),
            Err(error) => ((None, None, None), Err(error)),
        };
        // This rank's own failure says more than whatever follows from it.
        let mut group =
            Group::join(request).map_err(|error| readiness.clone().err().unwrap_or(error))?;
        Pointer::of(&group).open(readiness.map(|()| file.as_ref()), options, lanes.is_some())?;
        // A host must be able to open as many files with a shared pointer as without.
        group.close_file_if_scarce();
        let handle = Arc::new(Handle { group, file, write_behind, label: label.clone() });
        if lanes.is_some() {
            exit::register(&handle);
        }
        timed.get_or_init(|| Arc::downgrade(&handle));
        Ok(SharedFile(handle, timer))
    }

    fn mode(&self) -> Result<Mode> {
        let Options { append, truncate, write_behind, .. } = *self.options;
        if self.path.is_some() {
            return write_behind.map_or_else(Mode::from_settings, |is_on| Ok(is_on.into()));
        }
        let needs_file = append || truncate || write_behind == Some(true);
        ensure!(!needs_file, InvalidArgument, "append, truncate and write-behind need a file");
        Ok(Mode::Off)
    }

    fn request(&self, lanes: Option<Lanes>) -> Result<Request> {
        Ok(Request {
            spec: GroupSpec {
                name: SegmentName::anonymous(self.name)?,
                ranks: self.ranks,
                size: lanes.map_or(size_of::<Header>() as u64, |lanes| lanes.end()),
                purpose: Purpose::FilePointer,
            },
            rank: self.rank,
            permissions: Permissions::PRIVATE,
            huge_pages: HugePages::Off,
            policy: WaitPolicy {
                timeout: settings::timeout(self.options.timeout)?,
                progress: self.options.progress.clone(),
            },
            size_option: Some("write-behind"),
        })
    }
}

/// Flushes the handle that is put in `timed` later.
fn start_timer(interval: Duration, timed: &Arc<OnceLock<Weak<Handle>>>) -> Result<Timer> {
    let timed = Arc::clone(timed);
    Timer::start(interval, move || {
        if let Some(handle) = timed.get().and_then(Weak::upgrade) {
            handle.write_behind().into_iter().for_each(write_behind::WriteBehind::flush_unattended);
        }
    })
}
