//! An MPI whose ranks are threads, and whose files are real.

use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};

use mapmoor::sharedfp::Progress;
use mapmoor_mpi_io::*;

/// The communicator, the tag, the sender and the receiver.
type Envelope = (u32, u32, u32, u32);
/// No tag of the engine's.
const COLLECTIVE: u32 = 1 << 16;

#[derive(Default)]
pub struct Network {
    messages: Mutex<Vec<(Envelope, Vec<i64>)>>,
    arrival: Condvar,
    /// Messages that the engine has sent by itself.
    pub sent: AtomicU64,
    /// Duplicates that are in use, in all ranks together.
    pub duplicates: AtomicU32,
}

pub struct FakeComm {
    pub network: Arc<Network>,
    context: u32,
    contexts: Arc<AtomicU32>,
    place: (u32, u32),
    node: u64,
}

impl FakeComm {
    fn post(&self, to: u32, tag: u32, words: Vec<i64>) {
        self.network.messages.lock().unwrap().push(((self.context, tag, self.place.0, to), words));
        self.network.arrival.notify_all();
    }

    fn matches(
        &self,
        &(context, its_tag, sender, to): &Envelope,
        from: Option<u32>,
        tag: u32,
    ) -> bool {
        (context, its_tag, to) == (self.context, tag, self.place.0)
            && from.is_none_or(|it| it == sender)
    }

    fn take(&self, from: Option<u32>, tag: u32) -> Vec<i64> {
        let mut messages = self.network.messages.lock().unwrap();
        loop {
            if let Some(index) = messages.iter().position(|(it, _)| self.matches(it, from, tag)) {
                return messages.remove(index).1;
            }
            let waited =
                self.network.arrival.wait_timeout(messages, std::time::Duration::from_secs(60));
            let timeout;
            (messages, timeout) = waited.unwrap();
            assert!(!timeout.timed_out(), "a rank waits for ever");
        }
    }

    pub fn barrier(&self) {
        self.max(&mut []).unwrap();
    }
}

impl Comm for FakeComm {
    fn place(&self) -> (u32, u32) {
        self.place
    }

    fn node(&self) -> u64 {
        self.node
    }

    fn progress(&self) -> Progress {
        Progress::new(|| ControlFlow::Continue(()))
    }

    fn max(&self, words: &mut [i64]) -> Outcome {
        (0..self.place.1).for_each(|to| self.post(to, COLLECTIVE, words.to_vec()));
        for from in 0..self.place.1 {
            let theirs = self.take(Some(from), COLLECTIVE);
            words.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = theirs.max(*own));
        }
        Ok(())
    }

    fn duplicate(&self) -> Outcome<Box<dyn Comm>> {
        self.network.duplicates.fetch_add(1, Relaxed);
        let (network, contexts) = (self.network.clone(), self.contexts.clone());
        Ok(Box::new(Self {
            network,
            context: contexts.fetch_add(1, Relaxed) + 1,
            contexts,
            ..*self
        }))
    }

    fn send(&self, to: u32, tag: u16, words: Words) -> Outcome {
        self.network.sent.fetch_add(1, Relaxed);
        self.post(to, tag.into(), words.map(|word| word as i64).into());
        Ok(())
    }

    fn signal(&self, to: u32, tag: u16) -> Outcome {
        self.send(to, tag, [0; 2])
    }

    fn receive(&self, from: Option<u32>, tag: u16) -> Outcome<Words> {
        let words = self.take(from, tag.into());
        Ok([words[0] as u64, words[1] as u64])
    }

    fn has_message(&self, tag: u16) -> bool {
        self.network
            .messages
            .lock()
            .unwrap()
            .iter()
            .any(|(it, _)| self.matches(it, None, tag.into()))
    }

    fn window(&self) -> Option<Box<dyn Window>> {
        None
    }
}

impl Drop for FakeComm {
    fn drop(&mut self) {
        self.network.duplicates.fetch_sub((self.context > 0).into(), Relaxed);
    }
}

/// Bytes, which a read replaces.
pub struct Bytes(pub Mutex<Vec<u8>>);

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Mutex::new(bytes))
    }
}

impl Data for Bytes {
    fn size(&self) -> Outcome<u64> {
        Ok(self.items())
    }

    fn with_bytes<T>(&self, borrower: impl FnOnce(&[u8]) -> T) -> Option<T> {
        Some(borrower(&self.0.lock().unwrap()))
    }

    fn external_size(&self) -> Outcome<u64> {
        Err(Class::Conversion.into())
    }

    fn to_external(&self, _: &mut [u8]) -> Outcome {
        Err(Class::Conversion.into())
    }

    fn fill_from_external(&self, _: &[u8], _: u64) -> Outcome {
        Err(Class::Conversion.into())
    }

    fn items(&self) -> u64 {
        self.0.lock().unwrap().len() as u64
    }
}

/// A file whose view is all its bytes.
pub struct FakeHost {
    file: fs::File,
    individual: AtomicU64,
}

impl Host for FakeHost {
    type Data = Bytes;
    type Request = ();

    fn size(&self) -> Outcome<u64> {
        Ok(self.file.metadata().unwrap().len())
    }

    fn byte_offset(&self, index: u64) -> Outcome<u64> {
        Ok(index)
    }

    fn position(&self) -> Outcome<u64> {
        Ok(self.individual.load(Relaxed))
    }

    fn seek(&self, index: u64) -> Outcome {
        self.individual.store(index, Relaxed);
        Ok(())
    }

    fn transfer(&self, way: Direction, index: u64, payload: Payload<'_, Bytes>) -> Outcome<u64> {
        let Payload::Data(data) = payload else { return Err(Class::Conversion.into()) };
        let mut bytes = data.0.lock().unwrap();
        Ok(match way {
            Direction::Read => self.file.read_at(&mut bytes, index),
            Direction::Write => self.file.write_at(&bytes, index),
        }
        .unwrap() as u64)
    }

    fn start_read(&self, index: u64, data: &Bytes) -> Outcome {
        self.transfer(Direction::Read, index, Payload::Data(data)).map(drop)
    }
}

/// One rank of a job.
pub struct Rank {
    pub comm: FakeComm,
    pub number: u32,
    pub process: &'static Process,
}

impl Rank {
    /// What a front end does for `MPI_File_open`.
    pub fn open(&self, path: &Path, mode: Mode) -> Result<(File, FakeHost), Refusal> {
        let access = Access::ReadWrite;
        let wish = Wish { path, access, mode: Ok(mode), may_span_nodes: true, has_threads: false };
        let prepared = self.process.prepare(&self.comm, wish)?;
        let file =
            fs::File::options().read(true).write(true).create(true).truncate(false).open(path);
        let disk =
            prepared.wants_disk().then(|| Disk::open(path, access, |_| Locking::Unneeded).ok());
        let opened = if file.is_ok() { Ok(()) } else { Err(Class::Access.into()) };
        let ours = prepared.finish(opened, disk.flatten(), Some(path))?;
        Ok((ours, FakeHost { file: file.unwrap(), individual: 0.into() }))
    }
}

/// Runs a job on one node.
pub fn job(ranks: u32, body: impl Fn(&Rank, &Path) + Sync) {
    let (network, folder) = (Arc::<Network>::default(), tempfile::tempdir().unwrap());
    std::thread::scope(|scope| {
        for number in 0..ranks {
            let (network, contexts, place) = (network.clone(), Arc::default(), (number, ranks));
            let comm = FakeComm { network, context: 0, contexts, place, node: 0 };
            let (body, path) = (&body, folder.path().join("out"));
            scope.spawn(move || {
                let rank = Rank { comm, number, process: Box::leak(Box::default()) };
                body(&rank, &path);
                rank.process.release();
            });
        }
    });
}

/// Runs a job with a node for each rank. Threads would share their file locks, so it is for what
/// needs no lock file at two ranks at once.
pub fn job_apart(ranks: u32, body: impl Fn(&Rank, &Path) + Sync) {
    job(ranks, |rank, path| {
        let (network, contexts) = (rank.comm.network.clone(), Arc::default());
        let comm = FakeComm { network, contexts, node: rank.number.into(), ..rank.comm };
        body(&Rank { comm, ..*rank }, path);
    });
}
