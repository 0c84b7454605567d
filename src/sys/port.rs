//! What a port must provide, with the contract of each item.
//!
//! A port is a folder with these modules. The compiler checks its signatures against this list, and
//! the rest of the library reaches it only through here. Throughout:
//!
//! - A call that a signal interrupts is repeated.
//! - A descriptor that is returned is close-on-exec, and is not 0, 1 or 2.
//! - What a system cannot do is an error of the kind `Unsupported`, unless the contract says how
//!   to answer.

use std::fs::{File, Metadata, OpenOptions};
use std::io::Result;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::thread::JoinHandle;
use std::time::Duration;

use memmap2::Mmap;

use super::huge_types::{CgroupLimit, Mount, Pool, Residency, Transparent};
use super::region::Region;
use super::shared_types::{Facts, Received, Role, Status};
use super::{OutBuffer, os};

/// Makes a module of each `mod` below, which exports the port's items of those names.
macro_rules! port {
    ($($(#[$doc:meta])* mod $module:ident { $($items:tt)* })*) => {
        $($(#[$doc])* pub mod $module { use super::*; export!($module: $($items)*); })*
    };
}

/// Exports one item and checks its signature, then goes on to the next.
macro_rules! export {
    ($module:ident:) => {};
    ($module:ident: $(#[$doc:meta])* const $name:ident: $type:ty; $($rest:tt)*) => {
        $(#[$doc])* pub const $name: $type = os::$module::$name;
        export!($module: $($rest)*);
    };
    ($module:ident: $(#[$doc:meta])* $($keyword:ident)+ ($($_name:ident: $type:ty),* $(,)?)
     $(-> $result:ty)?; $($rest:tt)*) => {
        function!($module: $(#[$doc])* $($keyword)+ [($($type),*) $(-> $result)?]);
        export!($module: $($rest)*);
    };
    ($module:ident: $(#[$doc:meta])* struct $name:ident {
        $($(#[$_doc:meta])* fn $method:ident($($_name:ident: $type:ty),*) $(-> $result:ty)?;)*
    } $($rest:tt)*) => {
        $(#[$doc])* pub use os::$module::$name;
        $(const _: fn($($type),*) $(-> $result)? = $name::$method;)*
        export!($module: $($rest)*);
    };
}

macro_rules! function {
    ($module:ident: $(#[$doc:meta])* fn $name:ident [$($signature:tt)*]) => {
        $(#[$doc])* pub use os::$module::$name;
        const _: fn $($signature)* = $name;
    };
    ($module:ident: $(#[$doc:meta])* unsafe fn $name:ident [$($signature:tt)*]) => {
        $(#[$doc])* pub use os::$module::$name;
        const _: unsafe fn $($signature)* = $name;
    };
}

port! {
    /// This process.
    mod process {
        /// The size of a small page.
        fn page_size() -> usize;
        /// Whether the program has privileges that whoever set its environment lacks.
        fn is_setuid() -> bool;
        /// The path that a C caller means by these bytes.
        fn path_from_bytes(bytes: &[u8]) -> crate::Result<&Path>;
        /// Writes to standard error, taking no lock that a fork could catch held. Ignores failure.
        fn write_stderr(bytes: &[u8]);
        /// Has `handler` run at a normal exit, or when this library is unloaded.
        fn at_exit(handler: extern "C" fn()) -> Result<()>;
        /// Has these run around each fork, until this library is unloaded. Says whether they will.
        fn at_fork(
            before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn(),
        ) -> bool;
    }

    /// This process's threads.
    mod thread {
        /// Starts a thread that takes none of the host's signals.
        fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> Result<JoinHandle<()>>;
        /// While this lives, no signal handler runs in the thread, except for a crash.
        struct SignalsBlocked {
            fn new() -> SignalsBlocked;
        }
        /// While this lives, `pthread_cancel` of the thread stays pending. Cancelling unwinds, and
        /// Rust does not allow that through its frames.
        struct NoCancel {
            fn new() -> NoCancel;
        }
    }

    /// The user that this process runs as.
    mod user {
        /// The id that new files and segments belong to.
        fn id() -> u32;
        /// Whether several users may show as `id` to this process, as in a user namespace.
        fn is_ambiguous(id: u32) -> bool;
    }

    /// Descriptors.
    mod descriptor {
        /// `CloseOnFork::open(open)` calls `open`, and dereferences to the file or socket that it
        /// gives. Forked children do not inherit that, since others may wait for it to be closed.
        struct CloseOnFork {}
        /// In a forked child, closes the descriptors of its parent's `CloseOnFork`s.
        fn close_after_fork();
        /// Whether one in `parts` of all that the process may have were open before `file`.
        fn are_scarce(file: &File, parts: u64) -> bool;
    }

    /// A user's own file.
    mod file {
        /// The most pieces that `write_pieces` takes.
        const MAX_PIECES: usize;
        /// Opens any kind of file. Waits for a lease to be given up, but not for a FIFO's peer.
        fn open(path: &Path, options: &OpenOptions) -> Result<File>;
        /// A file of our own for a C caller's descriptor, which must be open for reading.
        fn duplicate(descriptor: i32) -> Result<File>;
        /// The same file, such that `read_at` does not move the position of any other descriptor.
        fn detach(file: File) -> Result<File>;
        /// Whether it is a device, such as `/dev/null`.
        fn is_device(facts: &Metadata) -> bool;
        /// What tells an open file from all others on this machine.
        fn identity(file: &File, facts: &Metadata) -> Result<[u64; 2]>;
        /// Reads some bytes at any alignment, and gives their number: 0 at the end of the file.
        fn read_at(file: &File, into: OutBuffer<'_>, offset: u64) -> Result<usize>;
        /// Writes some bytes, and gives their number.
        fn write_at(file: &File, from: &[u8], offset: u64) -> Result<usize>;
        /// Writes ranges of a region one after another, with no copy, and says whether all of it
        /// was written. A system with no such call says no.
        fn write_pieces(file: &File, region: &Region, pieces: &[Range<usize>], offset: u64) -> bool;
        /// Reports a write error that the file system holds back until a close, as NFS does.
        fn check_close(file: &File) -> Result<()>;
    }

    /// Read-only mappings of a user's file.
    mod file_map {
        /// Whether each `lock` of a page needs an `unlock` of its own.
        const LOCKS_NEST: bool;
        /// Maps the `size` bytes at `offset`. The caller promises that they do not change while
        /// they are borrowed.
        unsafe fn map(file: &File, offset: u64, size: usize) -> Result<Mmap>;
        /// Brings the `size` bytes at `offset` into the page cache, without copying them.
        fn read_in(file: &File, offset: u64, size: usize) -> Result<()>;
        /// Takes unlocked pages out of the resident set. They stay readable.
        fn evict(map: &Mmap, pages: Range<usize>);
        /// Reads `pages` in, and keeps them in memory. They start on a page.
        fn lock(pages: &[u8]) -> Result<()>;
        /// Undoes every `lock` of `pages`, or one where locks nest.
        fn unlock(pages: &[u8]);
        /// What the user can do about a refused `lock`.
        fn lock_advice() -> String;
    }

    /// What only the cache needs. A system whose `changed` is unsupported has no cache.
    mod cache {
        /// The folder for caches, from a user's home.
        const IN_HOME: &str;
        /// When a file last changed in any way, since 1970. No program can choose this time.
        fn changed(facts: &Metadata) -> Result<Duration>;
        /// Makes a folder and those above it that are missing, for this user alone.
        fn make_folder(path: &Path) -> Result<()>;
        /// Fails if this user cannot make files in a folder.
        fn check_writable(folder: &Path) -> Result<()>;
        /// Opens a file or a folder for reading. Follows no link, and waits for nothing.
        fn open(path: &Path) -> Result<File>;
        /// Tries for the lock on a whole file or folder, which lasts until this opening is closed.
        fn try_lock(file: &File, is_exclusive: bool) -> Result<bool>;
        /// The number by which C code knows an open file.
        fn number(file: &File) -> i32;
        /// The full path of an open file, to show to people, if the system tells it.
        fn path_of(file: &File) -> Option<PathBuf>;
        /// Whether some process has the file open or mapped for writing. False if unsure.
        fn has_writer(file: &File) -> bool;
        /// Asks for just this range to be brought into the page cache. It may do nothing.
        fn read_soon(file: &File, range: Range<u64>);
        /// The ranges of a file that are present in this process's mappings, in any order. There
        /// may be a few too many.
        fn touched(file: &File) -> Result<Vec<Range<u64>>>;
        /// Numbers that differ between processors with different instructions, but not between
        /// cores.
        fn cpu_features() -> Vec<u64>;
    }

    /// The machine's memory, and this process's share of it.
    mod memory {
        /// The bytes that memory and swap can still supply, if they are known to be fewer than
        /// `needed`. A system that itself refuses memory before it is touched gives `None`.
        fn shortage(needed: u64) -> Option<u64>;
        /// How many bytes can be mapped with no cost but addresses: 0 if every new mapping is
        /// locked in memory, and `None` if there is no limit.
        fn mapping_limit() -> Option<u64>;
        /// Maps a region's pages now, if that is cheaper than a fault each. It starts on a page.
        fn prefault(region: &Region, range: Range<usize>);
    }

    /// Files that processes map to share memory.
    mod shared_file {
        /// Where named ones lie, for messages.
        const FOLDER: &str;
        /// The path of the file `name`, which has no slash in it. For "", that of the folder.
        fn path(name: &[u8]) -> PathBuf;
        /// Opens a file for reading and writing. Follows no link.
        fn open(path: &Path) -> Result<File>;
        /// Makes an empty file, unless the name is taken. On return it has exactly this mode.
        fn create(path: &Path, mode: u32) -> Result<File>;
        /// Makes an empty file that goes with its last holder. `reserved` is a huge page size.
        fn create_nameless(label: &str, reserved: Option<usize>) -> Result<File>;
        /// Opens the nameless files with this label that can be found, some perhaps twice.
        fn find_nameless(label: &str) -> Box<dyn Iterator<Item = File>>;
        /// Opens a file, named or not, once more. The result shares no locks with `file`.
        fn reopen(file: &File) -> Result<File>;
        /// Frees a file's name now, though it may be open and mapped.
        fn remove(path: &Path) -> Result<()>;
        /// Whether a file that was opened as `path` has lost that name.
        fn is_removed(file: &File, path: &Path) -> Result<bool>;
        /// Whether a program other than mapmoor may have the file open or mapped. True if unsure.
        fn may_be_in_use(file: &File) -> bool;
        /// The id of the user whom a file belongs to.
        fn owner(file: &Metadata) -> u32;
        /// A file's permission bits.
        fn mode(file: &Metadata) -> u32;
        /// Gives a file `len` bytes, with no memory behind them yet. Raises no signal.
        fn resize(file: &File, len: u64) -> Result<()>;
        /// The same, and takes their memory now, so that no later touch can fail.
        fn allocate(file: &File, len: u64) -> Result<()>;
        /// The bytes that a file can grow to, and the size of its file system, if they are known.
        fn room(file: &File) -> Result<Option<(u64, u64)>>;
        /// Fixes the length of a nameless file, where the system can.
        fn seal(file: &File) -> Result<()>;
    }

    /// Locks on single bytes of a file, which the system lifts when their holder dies. Each
    /// belongs to one opening of the file, so two threads can exclude each other.
    mod lock {
        /// Takes the lock, if nobody has it.
        fn try_lock(file: &File, byte: u32) -> Result<bool>;
        /// Gives up a lock from `try_lock`.
        fn unlock(file: &File, byte: u32) -> Result<()>;
        /// A lock that lasts until it is dropped or this process ends. A child that drops its copy
        /// does not lift it, and, where the system allows, does not keep it either.
        struct LivenessLock {
            /// Takes the lock, through an opening of its own, if nobody has it.
            fn take(file: &File, byte: u32) -> Result<Option<LivenessLock>>;
            /// Whether any process has it.
            fn is_held(file: &File, byte: u32) -> Result<bool>;
        }
    }

    /// Sleeping on a word that another process changes.
    mod futex {
        /// Sleeps while `word` holds `expected`, for at most `limit`. It may return early.
        fn wait(word: &AtomicU32, expected: u32, limit: Duration);
        /// Wakes every process that sleeps on `word`.
        fn wake_all(word: &AtomicU32);
    }

    /// Passing files between processes of one user that share only a name. No call blocks, except
    /// those named `sleep`.
    mod meeting {
        /// Facts that are equal in two processes only if they can meet.
        fn scope() -> Result<Vec<u8>>;
        /// Takes a name if it is free, or else connects to its holder, who must be this user.
        fn listen_or_connect(name: &str) -> Result<Role>;
        /// Holds a name until it is dropped, or its process ends.
        struct Listener {
            /// The next connection from this user whose process still waits.
            fn accept(this: &Listener) -> Result<Option<Connection>>;
            /// Sleeps until someone connects, for at most `limit`.
            fn sleep(this: &Listener, limit: Duration);
        }
        struct Connection {
            /// Sends a file to the process that connected. False means: try again. That the process
            /// has gone is no error.
            fn send(this: &Connection, file: &File) -> Result<bool>;
            /// Takes the next file that the listener has sent.
            fn receive(this: &Connection) -> Result<Received>;
            /// Sleeps until the listener sends or hangs up, for at most `limit`.
            fn sleep(this: &Connection, limit: Duration);
        }
    }

    /// Other processes.
    mod peer {
        /// A number that is equal in processes to which a pid means the same, if that is known.
        fn pid_space() -> Option<u64>;
        /// Whether every thread of a process has certainly ended.
        fn has_ended(pid: u32) -> bool;
        /// Whether a process maps the same segment as `region`; one that has ended does not. A
        /// system that cannot tell answers whether the process lives.
        fn maps(pid: u32, region: &Region) -> Result<bool>;
        /// Reads some of a process's memory, and gives the number of bytes.
        fn read(pid: u32, address: usize, into: OutBuffer<'_>) -> Result<usize>;
        /// Writes some, likewise. The caller promises that the process expects them to change.
        unsafe fn write(pid: u32, address: usize, from: &[u8]) -> Result<usize>;
    }

    /// POSIX segments. Names have no slash.
    mod posix {
        /// A number that is equal in processes to which a name means the same.
        fn name_space() -> Result<u64>;
        /// An open segment.
        struct Segment {
            fn open(name: &[u8]) -> Result<Segment>;
            /// Makes a segment, unless the name is taken.
            fn create(name: &[u8], size: u64, mode: u32) -> Result<Segment>;
            /// The file to give a size to, on systems that make a segment empty.
            fn file(this: &Segment) -> Option<&File>;
            fn facts(this: &Segment) -> Result<Facts>;
            /// Maps the first `len` bytes, writable.
            fn map(this: &Segment, len: usize) -> Result<Region>;
            /// Whether any process has it open or mapped, other than through this. True if unsure.
            fn is_held(this: &Segment) -> bool;
            /// Frees the name now, and the memory with its last holder.
            fn remove(this: &Segment) -> Result<()>;
            /// The number by which C code knows it.
            fn id(this: &Segment) -> i64;
        }
    }

    /// System V segments. A call on one that has been removed fails with `NotFound`.
    mod sysv {
        /// Whether one stays when no process has it.
        const CAN_OUTLIVE_CREATOR: bool;
        /// What `ftok` makes of a file.
        fn key_of(path: &Path, project: u8) -> Result<i32>;
        /// A number that is equal in processes to which a key means the same.
        fn key_space() -> Result<u64>;
        /// That number, for every process of this pid space, or of the machine. It fails if some
        /// are hidden from this one.
        fn key_spaces_in_use(is_for_machine: bool) -> Result<Vec<u64>>;
        /// Every segment that this process can see, with its size.
        fn all() -> Result<Vec<(Segment, u64)>>;
        /// The limits that may be why a segment could not be made, in words.
        fn limits() -> String;
        /// Tries for a lock that all processes of this key space share, and that lasts as long as
        /// the result. `None` if it is taken.
        fn try_lock_table(is_exclusive: bool) -> Result<Option<descriptor::CloseOnFork<File>>>;
        /// A segment's id, in field 0. Unlike a key, it passes to no later segment for a long time.
        struct Segment {
            /// Makes zeros, unless the key is taken. `reserved` is a huge page size.
            fn create(key: i32, size: usize, mode: u32, reserved: Option<usize>) -> Result<Segment>;
            fn find(key: i32) -> Result<Segment>;
            fn status(this: Segment) -> Result<Status>;
            fn set_mode(this: Segment, mode: u32) -> Result<()>;
            /// Maps all of it, where its huge pages can be used.
            fn attach(this: Segment, writable: bool) -> Result<Region>;
            /// Frees the key now, and the memory when the last process detaches.
            fn remove(this: Segment) -> Result<()>;
        }
    }

    /// System V segments that are removed at birth, and so go with their last holder.
    mod transient {
        /// Fails unless a process can attach to a segment that has been removed.
        fn check_support() -> Result<()>;
        /// The segment whose id this is, if there is one.
        fn by_id(id: i32) -> Result<sysv::Segment>;
        /// Maps the first `len` bytes, in whole pages of the segment's, at exactly this address.
        /// `AddrInUse` if any of that range is taken.
        fn attach_at(segment: sysv::Segment, address: usize, len: usize, writable: bool)
            -> Result<Region>;
        /// Numbered marks on a segment, which the system clears when whoever set them ends. Several
        /// may set the same one. Forked children do not keep them, and may only clear and drop
        /// this.
        struct Marks {
            fn open(segment: sysv::Segment) -> Result<Marks>;
            fn set(this: &Marks, mark: u32) -> Result<()>;
            fn clear(this: &Marks, mark: u32);
            /// Whether another `Marks`, of any process, has set it.
            fn is_set_by_another(this: &Marks, mark: u32) -> Result<bool>;
        }
    }

    /// Memory in huge pages. No function here changes what memory holds.
    mod huge {
        /// Writable memory, which is unmapped when this is dropped. It converts into a `Region`.
        struct Pages {
            /// Maps private reserved pages, through a hugetlbfs mount if one is given.
            fn reserved(length: usize, alignment: usize, page_size: usize, mount: Option<&Path>)
                -> Result<Pages>;
            /// Maps private zeros, which get transparent huge pages where the system has some.
            fn ordinary(length: usize, alignment: usize) -> Result<Pages>;
            /// Maps the start of a shared file, where its huge pages can be used.
            fn of_file(file: &File, length: usize) -> Result<Pages>;
            /// Its addresses.
            fn range(this: &Pages) -> Range<usize>;
            /// The size of its pages, if they are reserved ones.
            fn reserved_size(this: &Pages) -> Option<usize>;
            /// Makes pages that are not there yet come from one NUMA node. A node that does not
            /// exist is `InvalidInput`.
            fn bind(this: &Pages, node: u32) -> Result<()>;
            /// Takes every page of a new private mapping, so that a shortage is an error now and
            /// not a signal later.
            fn populate(this: &mut Pages, page_size: usize) -> Result<()>;
            /// Lengthens an `ordinary` mapping with no copy. It may move; a failure leaves it alone.
            fn extend(this: &mut Pages, length: usize, alignment: usize) -> Result<()>;
        }
        /// Takes every page of what `extend` has added.
        fn populate(range: Range<usize>) -> Result<()>;
        /// Takes the page of an aligned word. Where a write to it would raise a signal, this fails.
        fn touch(address: usize) -> Result<()>;
        /// Turns the aligned parts of a range into transparent huge pages now.
        fn collapse(range: Range<usize>) -> Result<()>;
        /// Which kinds of page are present in a range.
        fn residency(range: Range<usize>) -> Result<Residency>;
        /// Whether the system has the call below.
        fn can_fence_threads() -> bool;
        /// Acts as a full memory fence in each thread of this process, at some moment of the call.
        fn fence_threads() -> Result<()>;
        /// Makes the whole pages within a range of zero-initialised static memory read as zeros in
        /// a forked child. The caller makes sure that zeros there are valid at any moment.
        unsafe fn wipe_at_fork(range: Range<usize>) -> Result<()>;
    }

    /// What the system offers of huge pages. What cannot be read counts as absent.
    mod huge_facts {
        /// Whether shared memory can have huge pages.
        const CAN_BE_SHARED: bool;
        /// What to add to the message that there is no pool.
        const NO_POOL_ADVICE: &str;
        /// The kernel's pools, empty ones too, in order of page size.
        fn pools() -> Vec<Pool>;
        /// The hugetlbfs mounts, in order of page size.
        fn mounts() -> Vec<Mount>;
        /// The limit that leaves this process the least room for reserved pages of a size.
        fn cgroup_limit(page_size: u64) -> Option<CgroupLimit>;
        /// The state of transparent huge pages, if the kernel has them.
        fn transparent() -> Option<Transparent>;
    }
}
