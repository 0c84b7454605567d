//! `mapmoor_queue_*`.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;

use super::args::{self, handle, out};
use super::status::{guard, mapmoor_status, quick_guard};
use crate::Result;
use crate::queue::{Options, Queue};

/// A handle on a queue of messages, between processes of one user that may join, leave or be killed
/// at any moment. Linux only. A forked child must attach anew, by the token.
pub struct mapmoor_queue(Queue);

/// Makes `mapmoor_queue_create` fail with `MAPMOOR_ERROR_IN_USE` if the name is taken.
pub const MAPMOOR_QUEUE_EXCLUSIVE: u32 = 1;
/// Counts the handle as a producer from the start, and not only from its first reserve.
pub const MAPMOOR_QUEUE_PRODUCER: u32 = 2;
/// Makes `mapmoor_queue_receive` wait on when no producer is left, since others may come.
pub const MAPMOOR_QUEUE_KEEP_WAITING: u32 = 4;

/// Options for making or attaching to a queue. A field that is 0 takes its default.
#[repr(C)]
pub struct mapmoor_queue_options {
    /// `sizeof(mapmoor_queue_options)`.
    pub struct_size: u32,
    /// `MAPMOOR_QUEUE_*` flags.
    pub flags: u32,
    /// `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new queue. By default
    /// `MAPMOOR_HUGE_PAGES`, or off.
    pub huge_pages: u32,
    /// How long `mapmoor_queue_attach` waits for a name to appear, or `MAPMOOR_FOREVER`. By default
    /// it does not wait.
    pub timeout_ms: u32,
}

impl mapmoor_queue_options {
    fn read(self) -> Result<Options> {
        let known = [MAPMOOR_QUEUE_EXCLUSIVE, MAPMOOR_QUEUE_PRODUCER, MAPMOOR_QUEUE_KEEP_WAITING];
        let [exclusive, producer, keep_waiting] = args::flags(self.flags, known)?;
        let huge_pages = super::hugepage::huge_pages(self.huge_pages)?;
        let timeout = args::wait(self.timeout_ms);
        Ok(Options { exclusive, producer, keep_waiting, huge_pages, timeout })
    }
}

/// Makes a queue whose largest message has `capacity` bytes, up to 64 GiB. Messages share that
/// space, and each after the first takes 64 bytes more than its size, rounded up to 64. `name` has
/// 1 to 255 bytes, or is NULL for a queue that only its token leads to. If a queue of that capacity
/// has the name, this attaches instead. The caller owns `*queue` until `mapmoor_queue_close`.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_create(
    name: *const c_char,
    capacity: u64,
    options: *const mapmoor_queue_options,
    queue: *mut *mut mapmoor_queue,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(queue, "queue", || {
            let (name, options) = (args::text(name, "name").ok(), args::options(options)?.read()?);
            Queue::create(name, capacity, &options).map(mapmoor_queue)
        })
    })
}

/// Attaches to a queue that some process of this user holds, or fails with
/// `MAPMOOR_ERROR_NOT_FOUND`. The caller owns `*queue` until `mapmoor_queue_close`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_attach(
    name_or_token: *const c_char,
    options: *const mapmoor_queue_options,
    queue: *mut *mut mapmoor_queue,
) -> mapmoor_status {
    // SAFETY: the caller passes a C string, options and a writable pointer, or NULL.
    guard(|| unsafe {
        args::give(queue, "queue", || {
            let text = args::text(name_or_token, "name_or_token")?;
            Queue::attach(text, &args::options(options)?.read()?).map(mapmoor_queue)
        })
    })
}

/// Gives text by which another process can attach. It lasts until the handle is closed.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_token(
    queue: *const mapmoor_queue,
    token: *mut *const c_char,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (queue, token) = unsafe { (handle(queue, "queue")?, out(token, "token")?) };
        token.write(queue.0.c_token().as_ptr());
        Ok(())
    })
}

/// Gives the size of the largest message. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_capacity(
    queue: *const mapmoor_queue,
    capacity: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (queue, capacity) = unsafe { (handle(queue, "queue")?, out(capacity, "capacity")?) };
        capacity.write(queue.0.capacity());
        Ok(())
    })
}

/// Gives 64-byte aligned room for a message of up to `size` bytes, to fill and then commit or
/// release. While the queue is full it sleeps, for at most `timeout_ms`, which may be 0 or
/// `MAPMOOR_FOREVER`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_reserve(
    queue: *mut mapmoor_queue,
    size: u64,
    timeout_ms: u32,
    data: *mut *mut c_void,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and a writable pointer, or NULL.
        let (queue, data) = unsafe { (handle(queue, "queue")?, out(data, "data")?) };
        let message = ManuallyDrop::new(queue.0.reserve(size, args::wait(timeout_ms))?);
        data.write(message.data().as_ptr().cast());
        Ok(())
    })
}

/// Publishes the first `size` bytes of the room at `data`, which this handle has reserved, and
/// frees the rest. Messages are received in the order of their commits. It waits only for a
/// producer that is stopped in the middle of a call, for `timeout_ms` and at least a second. After
/// a failure the room is still reserved. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_commit(
    queue: *mut mapmoor_queue,
    data: *mut c_void,
    size: u64,
    timeout_ms: u32,
) -> mapmoor_status {
    let timeout = args::wait(timeout_ms);
    // SAFETY: the caller passes a live handle, or NULL.
    quick_guard(|| unsafe { handle(queue, "queue")? }.0.commit(data.cast(), size, timeout))
}

/// Takes the oldest message, which stays at `*data` until it is released. While the queue is empty
/// it sleeps, for at most `timeout_ms`, which may be 0 or `MAPMOOR_FOREVER`. Once the queue is
/// empty and all its producers have closed or died, it fails with `MAPMOOR_ERROR_PEER_GONE`.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_receive(
    queue: *mut mapmoor_queue,
    timeout_ms: u32,
    data: *mut *mut c_void,
    size: *mut u64,
) -> mapmoor_status {
    quick_guard(|| {
        // SAFETY: the caller passes a live handle and writable pointers, or NULL.
        let (queue, data, size) =
            unsafe { (handle(queue, "queue")?, out(data, "data")?, out(size, "size")?) };
        let message = ManuallyDrop::new(queue.0.receive(args::wait(timeout_ms))?);
        data.write(message.data().as_ptr().cast());
        size.write(message.size());
        Ok(())
    })
}

/// Frees the message at `data`, which this handle has received. Given room that it has reserved,
/// this abandons the message, which nobody then sees. Messages may be released in any order.
/// Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_release(
    queue: *mut mapmoor_queue,
    data: *const c_void,
) -> mapmoor_status {
    // SAFETY: the caller passes a live handle, or NULL.
    quick_guard(|| unsafe { handle(queue, "queue")? }.0.release(data.cast()))
}

/// Leaves the queue and frees the handle, with the messages that it has reserved or received. Those
/// that it has committed stay. NULL does nothing. No other thread may be using the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mapmoor_queue_close(queue: *mut mapmoor_queue) {
    // SAFETY: the caller gives up a live handle, or passes NULL.
    unsafe { args::free(queue) }
}
