//! What outlasts a file, in one process.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use mapmoor::internal::{Journal, Mode, Node};

use crate::channel::Channel;

/// Making a node costs about as much as all the rest of an open, and programs open file after file
/// with the same ranks. So this many are kept. Each holds one descriptor.
const SPARES: usize = 4;
/// The most files with write-behind, which takes up to 640 KiB for each.
const JOURNALS: usize = 64;
/// The most files with a window, each of which takes one of MPI's communicators.
const WINDOWS: usize = 64;

/// The device and the inode of a file.
pub type Identity = (u64, u64);

/// An open file.
pub struct Opened {
    pub identity: Option<Identity>,
    pub journal: Weak<Journal>,
    /// The write-behind that is in force.
    pub mode: Mode,
}

/// A front end has one.
#[derive(Default)]
pub struct Process(Mutex<State>);

#[derive(Default)]
struct State {
    /// The latest comes last, as in `channels`. Each has a number that is equal in its ranks.
    spares: Vec<(Arc<Node>, i64)>,
    channels: Vec<Weak<Channel>>,
    /// Kept for the next open, to which a new one would add several messages.
    last_channel: Option<Arc<Channel>>,
    files: Vec<Weak<Opened>>,
    journals: Vec<Weak<Journal>>,
    windows: Vec<Weak<u128>>,
}

impl Process {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes all records that can be written without waiting for another rank.
    pub fn flush_what_is_ready(&self) {
        let journals: Vec<_> = self.state().journals.iter().filter_map(Weak::upgrade).collect();
        journals.iter().for_each(|journal| drop(journal.flush_what_is_ready()));
    }

    /// Gives up what was kept for later opens, while MPI can still be called.
    pub fn release(&self) {
        let state = &mut *self.state();
        (state.spares, state.last_channel) = Default::default();
    }

    /// The ranks of an open must check that they all drew the same one.
    pub(crate) fn draw_spare(
        &self,
        place: (u32, u32),
        has_lanes: bool,
    ) -> Option<(Arc<Node>, i64)> {
        let spares = &mut self.state().spares;
        let fits =
            |node: &Node| (node.rank(), node.ranks()) == place && node.has_lanes() == has_lanes;
        Some(spares.remove(spares.iter().rposition(|(node, _)| fits(node))?))
    }

    pub(crate) fn keep_spare(&self, node: Arc<Node>, id: i64) {
        let spares = &mut self.state().spares;
        if spares.len() == SPARES {
            spares.remove(0);
        }
        spares.push((node, id));
    }

    /// Here too they must check.
    pub(crate) fn channel(&self, place: (u32, u32)) -> Option<Arc<Channel>> {
        let channels = &mut self.state().channels;
        channels.retain(|channel| channel.strong_count() > 0);
        channels.iter().rev().filter_map(Weak::upgrade).find(|channel| channel.place() == place)
    }

    pub(crate) fn add_channel(&self, channel: &Arc<Channel>) {
        let mut state = self.state();
        state.channels.push(Arc::downgrade(channel));
        state.last_channel = Some(Arc::clone(channel));
    }

    pub(crate) fn has_room_for_window(&self) -> bool {
        let windows = &mut self.state().windows;
        windows.retain(|window| window.strong_count() > 0);
        windows.len() < WINDOWS
    }

    /// Counts a window, until the result is dropped.
    pub(crate) fn add_window(&self, id: u128) -> Arc<u128> {
        let id = Arc::new(id);
        self.state().windows.push(Arc::downgrade(&id));
        id
    }

    /// How many more files may have write-behind, and whether any has.
    pub(crate) fn journals(&self) -> (usize, bool) {
        let journals = &mut self.state().journals;
        journals.retain(|journal| journal.strong_count() > 0);
        (JOURNALS.saturating_sub(journals.len()), !journals.is_empty())
    }

    /// Lists a file, until the result is dropped.
    pub(crate) fn add_file(&self, file: Opened) -> Arc<Opened> {
        let (file, mut state) = (Arc::new(file), self.state());
        if file.journal.strong_count() > 0 {
            state.journals.push(file.journal.clone());
        }
        // Only when the list is full, so that each open costs alike.
        if state.files.len() == state.files.capacity() {
            state.files.retain(|file| file.strong_count() > 0);
        }
        state.files.push(Arc::downgrade(&file));
        file
    }

    /// Another open of the same file: the one with write-behind, if there is such a one.
    pub(crate) fn twin(&self, identity: Option<Identity>) -> Option<Arc<Opened>> {
        identity?;
        let state = self.state();
        let twins =
            state.files.iter().filter_map(Weak::upgrade).filter(|it| it.identity == identity);
        twins.max_by_key(|twin| twin.mode)
    }
}
