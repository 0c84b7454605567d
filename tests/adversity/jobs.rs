//! Jobs that between them make every operation of every part, and check each result.
//!
//! They make no system call of their own, so that whatever fails is the library's to handle.

use std::any::Any;
use std::time::Duration;
use std::{fs, slice};

use mapmoor::arena::{self, Arena};
use mapmoor::loader::{self, Loader, Mode};
use mapmoor::queue::{self, Queue};
use mapmoor::segment::{self, Segment};
use mapmoor::sharedfp::{self, SharedFile, Whence};
use mapmoor::shm::{self, Backend, Meeting, Shm};
use mapmoor::{ErrorKind, HugePages, Result, hugepage};

pub const FOLDER: &str = "/dev/shm/files";
const MODEL: &str = "/dev/shm/files/model";
const MIB: u64 = 1 << 20;

/// What a job still holds. Dropping it is the job's last step, which cannot report a failure.
pub type Handles = Box<dyn Any>;

#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    pub ranks: u32,
    pub work: fn(Task) -> Result<Handles>,
}

/// One rank's share of one run of a job.
#[derive(Clone, Copy)]
pub struct Task {
    /// Tells the run from others that go on meanwhile.
    pub run: u32,
    pub rank: u32,
    pub ranks: u32,
    pub timeout: Duration,
}

impl Job {
    pub fn task(self, run: u32, rank: u32) -> Task {
        Task { run, rank, ranks: self.ranks, timeout: Duration::from_secs(60) }
    }
}

impl Task {
    pub fn name(self) -> String {
        format!("job-{}", self.run)
    }
}

pub fn make_model() {
    fs::create_dir(FOLDER).unwrap();
    fs::write(MODEL, b"0123456789abcdef".repeat(3 << 16)).unwrap();
}

fn load(loader: Loader, start: u64) -> Result<Handles> {
    let (small, large) = (loader.load(16 - start, 4)?, loader.load(MIB - start, 128 << 10)?);
    let mut copy = [0; 3];
    loader.load_into(26 - start, &mut copy)?;
    assert_eq!((&*small, &large[large.len() - 2..], &copy), (&b"0123"[..], &b"ef"[..], b"abc"));
    Ok(Box::new((loader, small, large)))
}

fn loading(mode: Mode) -> loader::Options {
    let mut options = loader::Options::default();
    options.mode = mode;
    options
}

pub fn loader_locked(_: Task) -> Result<Handles> {
    // SAFETY: nothing changes the model.
    load(unsafe { Loader::map(MODEL, &loading(Mode::Lock)) }?, 0)
}

pub fn loader_copies(_: Task) -> Result<Handles> {
    let file = fs::File::open(MODEL).map_err(|_| mapmoor::Error::new(ErrorKind::Io, "cannot open"));
    // SAFETY: nothing changes the model.
    load(unsafe { Loader::map_file(file?, 3, None, &loading(Mode::TryLock)) }?, 3)
}

pub fn loader_prefetch(_: Task) -> Result<Handles> {
    // SAFETY: nothing changes the model.
    load(unsafe { Loader::map(MODEL, &loading(Mode::Prefetch)) }?, 0)
}

fn get(task: Task, size: u64, choose: impl FnOnce(&mut shm::Options)) -> Result<Shm> {
    let mut options = shm::Options::default();
    options.timeout = Some(task.timeout);
    choose(&mut options);
    Shm::get(task.name(), task.rank, task.ranks, size, &options)
}

/// Each rank writes a byte, which the next one reads.
fn share(task: Task, shm: Shm) -> Result<Handles> {
    let (cell, next) =
        (|rank: u32| shm.address().as_ptr().wrapping_add(rank as usize), task.rank + 1);
    // SAFETY: the byte is in the segment, and is this rank's until the barrier.
    unsafe { cell(task.rank).write(7) };
    shm.barrier()?;
    // SAFETY: the barrier has ended all writing.
    assert_eq!(unsafe { cell(next % task.ranks).read() }, 7);
    Ok(Box::new(shm))
}

pub fn shm_anonymous(task: Task) -> Result<Handles> {
    assert_ne!(shm::unique_name()?, shm::unique_name()?);
    let shm = get(task, 4096, |_| ())?;
    let (mut here, mut there) = ([0], [0u8]);
    let address = there.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: the byte is this function's own.
    unsafe { shm.peer_write(task.rank, address, &[9])? };
    shm.peer_read(task.rank, address, &mut here)?;
    assert_eq!(here, [9]);
    share(task, shm)
}

pub fn shm_posix(task: Task) -> Result<Handles> {
    share(task, get(task, 3 * MIB, |it| it.backend = Backend::Posix)?)
}

pub fn shm_system_v(task: Task) -> Result<Handles> {
    share(task, get(task, 3 * MIB, |it| it.backend = Backend::SystemV)?)
}

pub fn shm_table(task: Task) -> Result<Handles> {
    let table = (Backend::Posix, Meeting::Mpich2Table);
    share(task, get(task, 4096, |it| (it.backend, it.meeting) = table)?)
}

pub fn shm_huge(task: Task) -> Result<Handles> {
    share(task, get(task, 2 * MIB, |it| it.huge_pages = Some(HugePages::Prefer))?)
}

pub fn shm_private(task: Task) -> Result<Handles> {
    shm::scope()?;
    Ok(Box::new(get(task, MIB, |it| it.backend = Backend::Private)?))
}

pub fn arena(_: Task) -> Result<Handles> {
    let options = arena::Options::default();
    let server = Arena::create_for_file(MODEL, 3 * MIB, &options)?;
    let client = Arena::attach(server.key(), 0, &options)?;
    let twin = Arena::create(server.key(), MIB, &options)?;
    let (offset, mut record) = (twin.insert(&vec![7; 300 << 10])?, [0; 2]);
    client.get(offset + 1000, &mut record)?;
    assert_eq!(record, [7; 2]);
    let other = Arena::create(0, 100, &options)?;
    other.delete()?;
    Ok(Box::new((server, client, twin, other)))
}

pub fn segment(task: Task) -> Result<Handles> {
    let (name, mut options) = (task.name(), segment::Options::default());
    let first = Segment::create(Some(name.as_bytes()), MIB, &options)?;
    options.read_only = true;
    let second = Segment::attach(name.as_bytes(), &options)?;
    second.lock(task.timeout)?;
    let refusal = first.lock(Duration::ZERO).expect_err("the lock is taken");
    if refusal.kind() != ErrorKind::Timeout {
        return Err(refusal);
    }
    second.notify();
    assert_eq!(first.wait(0, task.timeout)?, 1);
    first.unlink()?;
    Ok(Box::new((first, second)))
}

pub fn queue(task: Task) -> Result<Handles> {
    let options = queue::Options::default();
    let consumer = Queue::create(None, 1000, &options)?;
    let producer = Queue::attach(consumer.token().as_bytes(), &options)?;
    producer.reserve(1000, task.timeout)?.commit(7)?;
    assert_eq!(consumer.receive(task.timeout)?.size(), 7);
    Ok(Box::new((consumer, producer)))
}

fn write_and_read(task: Task, write_behind: bool) -> Result<Handles> {
    let Task { rank, ranks, .. } = task;
    let mut options = sharedfp::Options::default();
    (options.write_behind, options.timeout) = (Some(write_behind), Some(task.timeout));
    options.truncate = true;
    let path = format!("{FOLDER}/{}", task.name());
    let file = SharedFile::open(path, task.name(), rank, ranks, &options)?;
    let (own, mut record) = ([1 + rank as u8; 4], [0; 4]);
    file.write_ordered(&own)?;
    file.write(b"any ")?;
    file.flush()?;
    file.seek(0, Whence::Start)?;
    assert_eq!((file.read_ordered(&mut record)?, record), (4, own));
    assert_eq!((file.read(&mut record)?, &record), (4, b"any "));
    file.seek(0, Whence::End)?;
    assert_eq!(file.advance_ordered(0)?, 8 * u64::from(ranks));
    file.write(b"last")?;
    file.close()?;
    Ok(Box::new(()))
}

pub fn sharedfp_direct(task: Task) -> Result<Handles> {
    write_and_read(task, false)
}

pub fn sharedfp_behind(task: Task) -> Result<Handles> {
    write_and_read(task, true)
}

pub fn hugepage(_: Task) -> Result<Handles> {
    struct Block(std::ptr::NonNull<u8>);
    impl Drop for Block {
        fn drop(&mut self) {
            // SAFETY: the block is live, and is not used again.
            unsafe { hugepage::free(self.0) }.unwrap();
            hugepage::trim();
        }
    }
    let mut options = hugepage::Options::default();
    options.numa_node = Some(0);
    let mut block = Block(hugepage::alloc(100, 0, &options)?);
    // SAFETY: the block has 100 bytes, and then more; only its new address is used after it moves.
    unsafe {
        block.0.write_bytes(7, 100);
        block.0 = hugepage::realloc(block.0, 2 * MIB)?;
        assert_eq!(slice::from_raw_parts(block.0.as_ptr(), 100), [7; 100]);
    }
    hugepage::backing(block.0)?;
    Ok(Box::new(block))
}
