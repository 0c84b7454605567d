//! Opening a file, and meeting the other ranks that do.

use std::path::Path;
use std::sync::Arc;

use super::file::DataFile;
use super::layout::{Board, Lanes};
use super::pointer::Pointer;
use super::ring::Ring;
use super::{Handle, Options, SharedFile, exit};
use crate::error::{Context, ensure};
use crate::group::{self, Group, Patience, Request};
use crate::segment::access::Mode;
use crate::segment::control::{Purpose, Terms};
use crate::segment::place::Place;
use crate::{Result, settings};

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
        let path = path.as_ref();
        Self::meet(Some(path), format!("{path:?}"), name.as_ref(), rank, ranks, options)
    }

    /// Like [`Self::open`], for a caller that does its own I/O: a pointer from 0, with no file.
    pub fn open_pointer(
        name: impl AsRef<[u8]>,
        rank: u32,
        ranks: u32,
        options: &Options,
    ) -> Result<Self> {
        let name = name.as_ref();
        Self::meet(
            None,
            format!("pointer {:?}", String::from_utf8_lossy(name)),
            name,
            rank,
            ranks,
            options,
        )
    }

    fn meet(
        path: Option<&Path>,
        label: String,
        name: &[u8],
        rank: u32,
        ranks: u32,
        options: &Options,
    ) -> Result<Self> {
        let meet = || {
            group::check_rank(rank, ranks)?;
            ensure!(
                path.is_some()
                    || !options.append && !options.truncate && options.write_behind != Some(true),
                InvalidArgument,
                "append, truncate and write-behind need a file"
            );
            let is_behind =
                path.is_some() && settings::switch(options.write_behind, "MAPMOOR_WRITE_BEHIND")?;
            let how = if is_behind { ", with write-behind" } else { "" };
            settings::log(format_args!("sharedfp {label} as rank {rank} of {ranks}{how}"))?;

            let lanes = is_behind.then(|| Lanes::new(ranks));
            let size = lanes.map_or(size_of::<Board>() as u64, |lanes| lanes.end());
            let terms = Terms {
                place: Place::anonymous(name)?,
                ranks,
                size,
                purpose: Purpose::FilePointer,
            };
            let patience = Patience {
                timeout: settings::timeout(options.timeout)?,
                progress: options.progress.clone(),
            };
            // A rank that cannot open the file still comes to the meeting, to say so.
            let file = path.map(|path| DataFile::open(path, options)).transpose();
            let group = Group::join(Request {
                terms,
                rank,
                mode: Mode::PRIVATE,
                huge_pages: crate::HugePages::Off,
                patience,
            });
            let mut group =
                group.or_else(|error| file.as_ref().map_err(Clone::clone).and(Err(error)))?;
            let file = if is_behind { exit::prepare().and(file) } else { file };
            Pointer(&group).open(
                file.as_ref().map(Option::as_ref).map_err(Clone::clone),
                options,
                is_behind,
            )?;
            // Such a host's programs must be able to open as many files as before, and it has its own
            // ways of dealing with a death.
            if options.progress.is_some() {
                group.spare_descriptor();
            }
            Ok((group, file?, lanes.map(Ring::new)))
        };
        let (group, file, ring) =
            meet().context(|| format!("cannot open {label} as rank {rank} of {ranks}"))?;
        let handle = Arc::new(Handle { group, file, ring, label });
        if handle.ring.is_some() {
            exit::register(&handle);
        }
        Ok(Self(handle))
    }
}
