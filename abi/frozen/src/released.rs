//! The C API as released. `make freeze` writes this file; a released line must never change.

use std::ffi::*;

pub enum mapmoor_arena {}
pub const MAPMOOR_ARENA_READ_ONLY: u32 = 1;
pub const MAPMOOR_ARENA_KEY_IS_HINT: u32 = 2;
pub const MAPMOOR_ARENA_EXCLUSIVE: u32 = 4;
pub const MAPMOOR_ARENA_PERSISTENT: u32 = 8;
#[repr(C)]
pub struct mapmoor_arena_options {
    pub struct_size: u32,
    pub flags: u32,
    pub mode: u32,
    pub huge_pages: u32,
}
pub type mapmoor_switch = u32;
pub const MAPMOOR_DEFAULT: mapmoor_switch = 0;
pub const MAPMOOR_ON: mapmoor_switch = 1;
pub const MAPMOOR_OFF: mapmoor_switch = 2;
pub const MAPMOOR_FOREVER: u32 = 0xffff_ffff;
pub enum mapmoor_cache_entry {}
pub const MAPMOOR_HUGEPAGE_STRICT: u32 = 1;
pub const MAPMOOR_HUGEPAGE_LAZY: u32 = 2;
pub const MAPMOOR_HUGEPAGE_BIND: u32 = 4;
#[repr(C)]
pub struct mapmoor_hugepage_options {
    pub struct_size: u32,
    pub flags: u32,
    pub page_size: u64,
    pub numa_node: u32,
    pub priority: i32,
}
pub type mapmoor_backing = u32;
pub const MAPMOOR_BACKING_SMALL: mapmoor_backing = 1;
pub const MAPMOOR_BACKING_MIXED: mapmoor_backing = 2;
pub const MAPMOOR_BACKING_TRANSPARENT: mapmoor_backing = 3;
pub const MAPMOOR_BACKING_RESERVED: mapmoor_backing = 4;
pub const MAPMOOR_BACKING_UNTOUCHED: mapmoor_backing = 5;
pub const MAPMOOR_HUGE_PAGES_OFF: u32 = 1;
pub const MAPMOOR_HUGE_PAGES_PREFER: u32 = 2;
pub const MAPMOOR_HUGE_PAGES_REQUIRE: u32 = 3;
pub enum mapmoor_loader {}
pub type mapmoor_loader_mode = u32;
pub const MAPMOOR_LOADER_LAZY: mapmoor_loader_mode = 0;
pub const MAPMOOR_LOADER_LOCK: mapmoor_loader_mode = 1;
pub const MAPMOOR_LOADER_TRY_LOCK: mapmoor_loader_mode = 2;
pub const MAPMOOR_LOADER_PREFETCH: mapmoor_loader_mode = 3;
pub const MAPMOOR_LOADER_TO_END: u64 = 0xFFFF_FFFF_FFFF_FFFF;
#[repr(C)]
pub struct mapmoor_loader_options {
    pub struct_size: u32,
    pub mode: mapmoor_loader_mode,
    pub prefetch: mapmoor_switch,
    pub alignment: u32,
}
pub type mapmoor_loader_free_fn =
    unsafe extern "C" fn(context: *mut c_void, data: *mut c_void, size: usize);
#[repr(C)]
pub struct mapmoor_loader_buffer {
    pub data: *const c_void,
    pub size: u64,
    pub free_fn: mapmoor_loader_free_fn,
    pub context: *mut c_void,
    pub locked: u32,
}
pub const MAPMOOR_VERSION_MAJOR: u32 = 1;
pub const MAPMOOR_VERSION_MINOR: u32 = 1;
pub const MAPMOOR_VERSION_PATCH: u32 = 0;
pub enum mapmoor_queue {}
pub const MAPMOOR_QUEUE_EXCLUSIVE: u32 = 1;
pub const MAPMOOR_QUEUE_PRODUCER: u32 = 2;
pub const MAPMOOR_QUEUE_KEEP_WAITING: u32 = 4;
#[repr(C)]
pub struct mapmoor_queue_options {
    pub struct_size: u32,
    pub flags: u32,
    pub huge_pages: u32,
    pub timeout_ms: u32,
}
pub enum mapmoor_segment {}
pub const MAPMOOR_SEGMENT_EXCLUSIVE: u32 = 1;
pub const MAPMOOR_SEGMENT_READ_ONLY: u32 = 2;
pub const MAPMOOR_SEGMENT_LAZY: u32 = 4;
pub const MAPMOOR_TOKEN_SIZE: usize = 40;
#[repr(C)]
pub struct mapmoor_segment_options {
    pub struct_size: u32,
    pub flags: u32,
    pub huge_pages: u32,
    pub timeout_ms: u32,
    pub address: *mut c_void,
}
pub enum mapmoor_sharedfp {}
pub const MAPMOOR_SHAREDFP_READ_ONLY: u32 = 1;
pub const MAPMOOR_SHAREDFP_WRITE_ONLY: u32 = 2;
pub const MAPMOOR_SHAREDFP_MUST_EXIST: u32 = 4;
pub const MAPMOOR_SHAREDFP_TRUNCATE: u32 = 8;
pub const MAPMOOR_SHAREDFP_APPEND: u32 = 16;
pub const MAPMOOR_SHAREDFP_SEEK_START: u32 = 0;
pub const MAPMOOR_SHAREDFP_SEEK_CURRENT: u32 = 1;
pub const MAPMOOR_SHAREDFP_SEEK_END: u32 = 2;
#[repr(C)]
pub struct mapmoor_sharedfp_options {
    pub struct_size: u32,
    pub flags: u32,
    pub write_behind: mapmoor_switch,
    pub timeout_ms: u32,
    pub progress: Option<unsafe extern "C" fn(context: *mut c_void) -> i32>,
    pub progress_context: *mut c_void,
}
pub enum mapmoor_shm {}
pub const MAPMOOR_MAX_RANKS: u32 = 4096;
pub const MAPMOOR_UNIQUE_NAME_SIZE: u32 = 32;
pub const MAPMOOR_SHM_ANONYMOUS: u32 = 0;
pub const MAPMOOR_SHM_POSIX: u32 = 1;
pub const MAPMOOR_SHM_SYSTEM_V: u32 = 2;
pub const MAPMOOR_SHM_PRIVATE: u32 = 3;
pub const MAPMOOR_SHM_MEET_ALL: u32 = 0;
pub const MAPMOOR_SHM_MEET_MPICH2_TABLE: u32 = 1;
pub const MAPMOOR_SHM_MEET_MPICH2_PLAIN: u32 = 2;
#[repr(C)]
pub struct mapmoor_shm_options {
    pub struct_size: u32,
    pub backend: u32,
    pub meeting: u32,
    pub key: i32,
    pub mode: u32,
    pub timeout_ms: u32,
    pub huge_pages: u32,
}
pub type mapmoor_status = i32;
pub const MAPMOOR_OK: mapmoor_status = 0;
pub const MAPMOOR_ERROR_INVALID_ARGUMENT: mapmoor_status = 1;
pub const MAPMOOR_ERROR_OUT_OF_RANGE: mapmoor_status = 2;
pub const MAPMOOR_ERROR_NOT_FOUND: mapmoor_status = 3;
pub const MAPMOOR_ERROR_IN_USE: mapmoor_status = 4;
pub const MAPMOOR_ERROR_DENIED: mapmoor_status = 5;
pub const MAPMOOR_ERROR_NO_SPACE: mapmoor_status = 6;
pub const MAPMOOR_ERROR_NO_MEMORY: mapmoor_status = 7;
pub const MAPMOOR_ERROR_IO: mapmoor_status = 8;
pub const MAPMOOR_ERROR_UNSUPPORTED: mapmoor_status = 9;
pub const MAPMOOR_ERROR_TIMEOUT: mapmoor_status = 10;
pub const MAPMOOR_ERROR_PEER_GONE: mapmoor_status = 11;
pub const MAPMOOR_ERROR_MISMATCH: mapmoor_status = 12;
pub const MAPMOOR_ERROR_CORRUPT: mapmoor_status = 13;
pub const MAPMOOR_ERROR_LOCK_REFUSED: mapmoor_status = 14;
pub const MAPMOOR_ERROR_CANCELLED: mapmoor_status = 15;
pub const MAPMOOR_ERROR_INTERNAL: mapmoor_status = 16;
extern "C" {
    pub fn mapmoor_arena_create(
        key: i32,
        size: u64,
        options: *const mapmoor_arena_options,
        arena: *mut *mut mapmoor_arena,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_create_for_file(
        path: *const c_char,
        size: u64,
        options: *const mapmoor_arena_options,
        arena: *mut *mut mapmoor_arena,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_attach(
        key: i32,
        size: u64,
        options: *const mapmoor_arena_options,
        arena: *mut *mut mapmoor_arena,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_key(arena: *const mapmoor_arena, key: *mut i32) -> mapmoor_status;
    pub fn mapmoor_arena_size(arena: *const mapmoor_arena, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_arena_insert(
        arena: *mut mapmoor_arena,
        data: *const c_void,
        size: u64,
        offset: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_reserve(
        arena: *mut mapmoor_arena,
        size: u64,
        alignment: u64,
        offset: *mut u64,
        data: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_commit(
        arena: *mut mapmoor_arena,
        offset: u64,
        reserved: u64,
        size: u64,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_used(arena: *const mapmoor_arena, used: *mut u64) -> mapmoor_status;
    pub fn mapmoor_arena_get(
        arena: *const mapmoor_arena,
        offset: u64,
        size: u64,
        data: *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_view(
        arena: *const mapmoor_arena,
        offset: u64,
        size: u64,
        data: *mut *const c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_arena_delete(arena: *mut mapmoor_arena) -> mapmoor_status;
    pub fn mapmoor_arena_close(arena: *mut mapmoor_arena);
    pub fn mapmoor_cache_is_wanted(is_on: *mut u32) -> mapmoor_status;
    pub fn mapmoor_cache_open(
        sources: *const *const mapmoor_loader,
        count: u32,
        recipe: *const c_char,
        folder: *const c_char,
        entry: *mut *mut mapmoor_cache_entry,
    ) -> mapmoor_status;
    pub fn mapmoor_cache_file(
        entry: *const mapmoor_cache_entry,
        fd: *mut i32,
        found: *mut u32,
    ) -> mapmoor_status;
    pub fn mapmoor_cache_publish(entry: *mut mapmoor_cache_entry) -> mapmoor_status;
    pub fn mapmoor_cache_save_reads(entry: *mut mapmoor_cache_entry) -> mapmoor_status;
    pub fn mapmoor_cache_close(entry: *mut mapmoor_cache_entry);
    pub fn mapmoor_hugepage_sizes(
        sizes: *mut u64,
        capacity: u32,
        count: *mut u32,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_query(
        hints: *const c_char,
        options: *const mapmoor_hugepage_options,
        page_size: *mut u64,
        priority: *mut i32,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_alloc(
        size: u64,
        alignment: u64,
        options: *const mapmoor_hugepage_options,
        block: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_alloc_zeroed(
        size: u64,
        alignment: u64,
        options: *const mapmoor_hugepage_options,
        block: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_realloc(
        block: *mut c_void,
        size: u64,
        resized: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_free(block: *mut c_void) -> mapmoor_status;
    pub fn mapmoor_hugepage_usable_size(block: *const c_void, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_hugepage_backing(
        block: *const c_void,
        backing: *mut mapmoor_backing,
        page_size: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_hugepage_bytes_allocated() -> u64;
    pub fn mapmoor_hugepage_trim();
    pub fn mapmoor_loader_maps_models(is_on: *mut u32) -> mapmoor_status;
    pub fn mapmoor_loader_open(
        path: *const c_char,
        options: *const mapmoor_loader_options,
        loader: *mut *mut mapmoor_loader,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_open_fd(
        fd: i32,
        offset: u64,
        length: u64,
        options: *const mapmoor_loader_options,
        loader: *mut *mut mapmoor_loader,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_size(loader: *const mapmoor_loader, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_loader_load(
        loader: *const mapmoor_loader,
        offset: u64,
        size: u64,
        buffer: *mut mapmoor_loader_buffer,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_load_into(
        loader: *const mapmoor_loader,
        offset: u64,
        size: u64,
        destination: *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_loader_close(loader: *mut mapmoor_loader);
    pub fn mapmoor_version() -> *const c_char;
    pub fn mapmoor_queue_create(
        name: *const c_char,
        capacity: u64,
        options: *const mapmoor_queue_options,
        queue: *mut *mut mapmoor_queue,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_attach(
        name_or_token: *const c_char,
        options: *const mapmoor_queue_options,
        queue: *mut *mut mapmoor_queue,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_token(
        queue: *const mapmoor_queue,
        token: *mut *const c_char,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_capacity(
        queue: *const mapmoor_queue,
        capacity: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_reserve(
        queue: *mut mapmoor_queue,
        size: u64,
        timeout_ms: u32,
        data: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_commit(
        queue: *mut mapmoor_queue,
        data: *mut c_void,
        size: u64,
        timeout_ms: u32,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_receive(
        queue: *mut mapmoor_queue,
        timeout_ms: u32,
        data: *mut *mut c_void,
        size: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_queue_release(queue: *mut mapmoor_queue, data: *const c_void) -> mapmoor_status;
    pub fn mapmoor_queue_close(queue: *mut mapmoor_queue);
    pub fn mapmoor_segment_create(
        name: *const c_char,
        size: u64,
        options: *const mapmoor_segment_options,
        segment: *mut *mut mapmoor_segment,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_attach(
        name_or_token: *const c_char,
        options: *const mapmoor_segment_options,
        segment: *mut *mut mapmoor_segment,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_data(
        segment: *const mapmoor_segment,
        data: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_size(segment: *const mapmoor_segment, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_segment_token(
        segment: *const mapmoor_segment,
        token: *mut *const c_char,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_creator(
        segment: *const mapmoor_segment,
        is_this_handle: *mut bool,
        pid: *mut u32,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_unlink(segment: *mut mapmoor_segment) -> mapmoor_status;
    pub fn mapmoor_segment_lock(
        segment: *mut mapmoor_segment,
        timeout_ms: u32,
        owner_died: *mut bool,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_unlock(segment: *mut mapmoor_segment) -> mapmoor_status;
    pub fn mapmoor_segment_wait(
        segment: *mut mapmoor_segment,
        timeout_ms: u32,
        seen: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_segment_notify(segment: *mut mapmoor_segment) -> mapmoor_status;
    pub fn mapmoor_segment_close(segment: *mut mapmoor_segment);
    pub fn mapmoor_sharedfp_open(
        path: *const c_char,
        name: *const c_char,
        rank: u32,
        ranks: u32,
        options: *const mapmoor_sharedfp_options,
        sharedfp: *mut *mut mapmoor_sharedfp,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_open_pointer(
        name: *const c_char,
        rank: u32,
        ranks: u32,
        options: *const mapmoor_sharedfp_options,
        sharedfp: *mut *mut mapmoor_sharedfp,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_read(
        sharedfp: *mut mapmoor_sharedfp,
        data: *mut c_void,
        size: u64,
        count: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_write(
        sharedfp: *mut mapmoor_sharedfp,
        data: *const c_void,
        size: u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_read_ordered(
        sharedfp: *mut mapmoor_sharedfp,
        data: *mut c_void,
        size: u64,
        count: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_write_ordered(
        sharedfp: *mut mapmoor_sharedfp,
        data: *const c_void,
        size: u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_advance(
        sharedfp: *mut mapmoor_sharedfp,
        size: u64,
        offset: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_advance_ordered(
        sharedfp: *mut mapmoor_sharedfp,
        size: u64,
        offset: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_seek(
        sharedfp: *mut mapmoor_sharedfp,
        offset: i64,
        whence: u32,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_position(
        sharedfp: *const mapmoor_sharedfp,
        position: *mut u64,
    ) -> mapmoor_status;
    pub fn mapmoor_sharedfp_flush(sharedfp: *mut mapmoor_sharedfp) -> mapmoor_status;
    pub fn mapmoor_sharedfp_close(sharedfp: *mut mapmoor_sharedfp) -> mapmoor_status;
    pub fn mapmoor_sharedfp_leave(sharedfp: *mut mapmoor_sharedfp);
    pub fn mapmoor_shm_unique_name(name: *mut c_char, size: u64) -> mapmoor_status;
    pub fn mapmoor_shm_scope(scope: *mut u64) -> mapmoor_status;
    pub fn mapmoor_shm_get(
        name: *const c_char,
        rank: u32,
        ranks: u32,
        size: u64,
        options: *const mapmoor_shm_options,
        shm: *mut *mut mapmoor_shm,
    ) -> mapmoor_status;
    pub fn mapmoor_shm_address(
        shm: *const mapmoor_shm,
        address: *mut *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_shm_size(shm: *const mapmoor_shm, size: *mut u64) -> mapmoor_status;
    pub fn mapmoor_shm_system_id(shm: *const mapmoor_shm, id: *mut i64) -> mapmoor_status;
    pub fn mapmoor_shm_barrier(shm: *mut mapmoor_shm) -> mapmoor_status;
    pub fn mapmoor_shm_peer_pid(
        shm: *const mapmoor_shm,
        rank: u32,
        pid: *mut u32,
    ) -> mapmoor_status;
    pub fn mapmoor_shm_peer_read(
        shm: *const mapmoor_shm,
        rank: u32,
        address: u64,
        size: u64,
        data: *mut c_void,
    ) -> mapmoor_status;
    pub fn mapmoor_shm_peer_write(
        shm: *const mapmoor_shm,
        rank: u32,
        address: u64,
        data: *const c_void,
        size: u64,
    ) -> mapmoor_status;
    pub fn mapmoor_shm_release(shm: *mut mapmoor_shm);
    pub fn mapmoor_status_name(status: mapmoor_status) -> *const c_char;
    pub fn mapmoor_last_error() -> *const c_char;
    pub fn mapmoor_last_os_error() -> i32;
    pub fn mapmoor_claim_last_error(status: mapmoor_status) -> bool;
}
