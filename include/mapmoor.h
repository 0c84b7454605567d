// mapmoor: file mapping, shared memory and huge pages for C and C++ runtimes.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// - A call that can fail returns a mapmoor_status, and gives its results through out-parameters.
//   mapmoor_last_error() then says what went wrong, and the way out.
// - Handles are opaque. Closing NULL does nothing; any other NULL is an error, unless the function
//   says otherwise.
// - An options struct starts with its own size, struct_size, which MAPMOOR_OPTIONS_INIT sets.
//   NULL options, or a zero field, mean the default.
//
// `make header` generates this file from src/ffi. Make changes there.

#ifndef MAPMOOR_H
#define MAPMOOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Initialises an options struct with its size, and every other field at its default:
// `mapmoor_shm_options options = MAPMOOR_OPTIONS_INIT(mapmoor_shm_options);`. For C99 and C++11 on.
#ifdef __cplusplus
#define MAPMOOR_OPTIONS_INIT(type) \
  ([] { type mapmoor_new = {}; mapmoor_new.struct_size = sizeof(type); return mapmoor_new; }())
#else
#define MAPMOOR_OPTIONS_INIT(type) {.struct_size = sizeof(type)}
#endif

// The release that this header belongs to: its first number.
#define MAPMOOR_VERSION_MAJOR 1

// Its second number, which grows when the API does.
#define MAPMOOR_VERSION_MINOR 1

// Its third number.
#define MAPMOOR_VERSION_PATCH 0

// Attaches so that this process cannot write.
#define MAPMOOR_ARENA_READ_ONLY 1

// Makes `mapmoor_arena_create` take any free key if the given one is in use, instead of attaching.
#define MAPMOOR_ARENA_KEY_IS_HINT 2

// Makes `mapmoor_arena_create` fail with `MAPMOOR_ERROR_IN_USE` if the given key is in use,
// instead of attaching.
#define MAPMOOR_ARENA_EXCLUSIVE 4

// Makes a new arena stay, with nobody attached, until `mapmoor_arena_delete` or until the machine
// restarts. Not on Windows.
#define MAPMOOR_ARENA_PERSISTENT 8

// A timeout that never passes.
#define MAPMOOR_FOREVER 4294967295

// A flag: fail, rather than give pages of any other size.
#define MAPMOOR_HUGEPAGE_STRICT 1

// A flag: leave new pages untouched, for whichever thread uses them first. It never uses reserved
// pages, and cannot be strict.
#define MAPMOOR_HUGEPAGE_LAZY 2

// A flag: take memory from `numa_node` only.
#define MAPMOOR_HUGEPAGE_BIND 4

// For a segment or an arena: whatever pages the system gives unasked. Warning: `huge_pages` is not
// a `mapmoor_switch`. `MAPMOOR_ON` has this value, and so turns huge pages off there, while
// `MAPMOOR_OFF` turns them on.
#define MAPMOOR_HUGE_PAGES_OFF 1

// For a segment or an arena: huge pages if there are any, and otherwise small ones.
#define MAPMOOR_HUGE_PAGES_PREFER 2

// For a segment or an arena: huge pages, or `MAPMOOR_ERROR_NO_SPACE`.
#define MAPMOOR_HUGE_PAGES_REQUIRE 3

// As a length: all of the file from the offset on.
#define MAPMOOR_LOADER_TO_END 18446744073709551615ull

// Makes `mapmoor_queue_create` fail with `MAPMOOR_ERROR_IN_USE` if the name is taken.
#define MAPMOOR_QUEUE_EXCLUSIVE 1

// Counts the handle as a producer from the start, and not only from its first reserve.
#define MAPMOOR_QUEUE_PRODUCER 2

// Makes `mapmoor_queue_receive` wait on when no producer is left, since others may come.
#define MAPMOOR_QUEUE_KEEP_WAITING 4

// Makes `mapmoor_segment_create` fail with `MAPMOOR_ERROR_IN_USE` if the name is taken.
#define MAPMOOR_SEGMENT_EXCLUSIVE 1

// Maps the data so that this handle cannot write it. It can still lock, wait and notify.
#define MAPMOOR_SEGMENT_READ_ONLY 2

// Leaves a new segment's small pages to be taken by whoever first touches them.
#define MAPMOOR_SEGMENT_LAZY 4

// Room for the token of any segment or queue, with its NUL.
#define MAPMOOR_TOKEN_SIZE 40

// Opens only for reading. The file must exist.
#define MAPMOOR_SHAREDFP_READ_ONLY 1

// Opens only for writing.
#define MAPMOOR_SHAREDFP_WRITE_ONLY 2

// Fails if the file is missing, instead of creating it.
#define MAPMOOR_SHAREDFP_MUST_EXIST 4

// Empties the file.
#define MAPMOOR_SHAREDFP_TRUNCATE 8

// Starts the pointer at the end of the file.
#define MAPMOOR_SHAREDFP_APPEND 16

// Counts from offset 0.
#define MAPMOOR_SHAREDFP_SEEK_START 0

// Counts from the pointer.
#define MAPMOOR_SHAREDFP_SEEK_CURRENT 1

// Counts from the end of the file.
#define MAPMOOR_SHAREDFP_SEEK_END 2

// The most ranks in a group.
#define MAPMOOR_MAX_RANKS 4096

// The room that `mapmoor_shm_unique_name` needs.
#define MAPMOOR_UNIQUE_NAME_SIZE 32

// Memory with no name in the system: it cannot outlive its ranks, and admits only their user.
#define MAPMOOR_SHM_ANONYMOUS 0

// The POSIX segment (on Windows, the section) with the group's name.
#define MAPMOOR_SHM_POSIX 1

// The System V segment with the key in the options.
#define MAPMOOR_SHM_SYSTEM_V 2

// Memory that is not shared. No rank waits for another.
#define MAPMOOR_SHM_PRIVATE 3

// Each rank waits for all. The last to release removes the name.
#define MAPMOOR_SHM_MEET_ALL 0

// Each rank waits for all, through MPICH2's table: 12 bytes a rank, after the caller's bytes.
// Original MPICH2 ranks may take part, and the caller removes the name.
#define MAPMOOR_SHM_MEET_MPICH2_TABLE 1

// No rank waits, and what one writes is kept for those that come after it has left. Original
// MPICH2 ranks may take part, and the caller removes the name.
#define MAPMOOR_SHM_MEET_MPICH2_PLAIN 2

// An attached arena: append-only records in a System V segment.
typedef struct mapmoor_arena mapmoor_arena;

// The data that one recipe makes of some files: found in the cache, or else yet to be made. One
// thread at a time may use it.
typedef struct mapmoor_cache_entry mapmoor_cache_entry;

// An open file, or a part of one.
typedef struct mapmoor_loader mapmoor_loader;

// A handle on a queue of messages, between processes of one user that may join, leave or be killed
// at any moment. Linux only. A forked child must attach anew, by the token.
typedef struct mapmoor_queue mapmoor_queue;

// An attached segment: memory that processes of one user attach to at any time, and that goes with
// its last holder. Linux only. A forked child may use the data, but must attach anew to lock or
// wait.
typedef struct mapmoor_segment mapmoor_segment;

// A rank's handle on a file and its shared pointer. Every rank makes the collective calls, in the
// same order, from one thread at a time. After the open, a bad argument in one rank fails
// the call in all.
typedef struct mapmoor_sharedfp mapmoor_sharedfp;

// A rank's hold on a segment that a group shares.
typedef struct mapmoor_shm mapmoor_shm;

// What every fallible call returns: `MAPMOOR_OK`, or a `MAPMOOR_ERROR_*` value. Later releases may
// add values.
typedef int32_t mapmoor_status;

// Options for making or attaching to an arena. A field that is 0 takes its default.
typedef struct mapmoor_arena_options {
  // `sizeof(mapmoor_arena_options)`.
  uint32_t struct_size;
  // `MAPMOOR_ARENA_*` flags.
  uint32_t flags;
  // The permissions of a new arena. By default `MAPMOOR_ARENA_MODE`, or 0600: no other user.
  uint32_t mode;
  // `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new arena. By default
  // `MAPMOOR_HUGE_PAGES`, or off.
  // Never `MAPMOOR_ON` or `MAPMOOR_OFF`: here each means its opposite.
  uint32_t huge_pages;
} mapmoor_arena_options;

// How to allocate, and how to answer a query. NULL, or a zero field, means the default.
typedef struct mapmoor_hugepage_options {
  // `sizeof(mapmoor_hugepage_options)`.
  uint32_t struct_size;
  // Any of `MAPMOOR_HUGEPAGE_STRICT`, `MAPMOOR_HUGEPAGE_LAZY` and `MAPMOOR_HUGEPAGE_BIND`.
  uint32_t flags;
  // The size of page to use; 2 MiB by default.
  uint64_t page_size;
  // The node for `MAPMOOR_HUGEPAGE_BIND`.
  uint32_t numa_node;
  // What a query's priority starts from; 50 by default.
  int32_t priority;
} mapmoor_hugepage_options;

// The pages behind some memory: a `MAPMOOR_BACKING_*` value.
typedef uint32_t mapmoor_backing;

// What a load does with its pages: a `MAPMOOR_LOADER_*` mode. The numbers are those of
// ExecuTorch's `MlockConfig`.
typedef uint32_t mapmoor_loader_mode;

// An option that is on or off: one of `MAPMOOR_DEFAULT`, `MAPMOOR_ON` and `MAPMOOR_OFF`.
typedef uint32_t mapmoor_switch;

// How to open a loader. A zero field means the default.
typedef struct mapmoor_loader_options {
  // `sizeof(mapmoor_loader_options)`.
  uint32_t struct_size;
  // What a load does with its pages.
  mapmoor_loader_mode mode;
  // Whether up to four threads read each loaded range, and a little past it, ahead of its use.
  // The default is on in mode `MAPMOOR_LOADER_PREFETCH`, and `MAPMOOR_PREFETCH` otherwise.
  mapmoor_switch prefetch;
  // A load at a multiple of this has an address that is one too. A part of a file that starts
  // elsewhere is served as copies. A power of two up to 4096; the default is 16.
  uint32_t alignment;
} mapmoor_loader_options;

// Frees a buffer, given its own `context`, `data` and `size`. Any thread may call it, once, before
// or after the loader is closed. This is the type of ExecuTorch's `FreeableBuffer::FreeFn`.
typedef void (*mapmoor_loader_free_fn)(void *context, void *data, size_t size);

// Loaded bytes, which belong to the caller until it calls `free_fn`.
typedef struct mapmoor_loader_buffer {
  // The bytes, which are read-only. NULL if there are none; freeing is then optional.
  const void *data;
  // How many bytes there are.
  uint64_t size;
  // Frees the buffer. Never NULL.
  mapmoor_loader_free_fn free_fn;
  // The first argument of `free_fn`.
  void *context;
  // 1 if the load locked every page of the buffer in memory, or else 0.
  uint32_t locked;
} mapmoor_loader_buffer;

// Options for making or attaching to a queue. A field that is 0 takes its default.
typedef struct mapmoor_queue_options {
  // `sizeof(mapmoor_queue_options)`.
  uint32_t struct_size;
  // `MAPMOOR_QUEUE_*` flags.
  uint32_t flags;
  // `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new queue. By default
  // `MAPMOOR_HUGE_PAGES`, or off.
  uint32_t huge_pages;
  // How long `mapmoor_queue_attach` waits for a name to appear, or `MAPMOOR_FOREVER`. By default
  // it does not wait.
  uint32_t timeout_ms;
} mapmoor_queue_options;

// Options for making or attaching to a segment. A field that is 0 takes its default.
typedef struct mapmoor_segment_options {
  // `sizeof(mapmoor_segment_options)`.
  uint32_t struct_size;
  // `MAPMOOR_SEGMENT_*` flags.
  uint32_t flags;
  // `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`, for a new segment. By default
  // `MAPMOOR_HUGE_PAGES`, or off.
  uint32_t huge_pages;
  // How long `mapmoor_segment_attach` waits for a name to appear, or `MAPMOOR_FOREVER`. By
  // default it does not wait.
  uint32_t timeout_ms;
  // Where to map the data: a multiple of the page size, or of 2 MiB if the creator asked for
  // huge pages. If anything is mapped there, the call fails with `MAPMOOR_ERROR_IN_USE`.
  void *address;
} mapmoor_segment_options;

// Options for opening a shared pointer. A field that is 0 takes its default. Ranks must agree on
// truncating, appending and write-behind.
typedef struct mapmoor_sharedfp_options {
  // `sizeof(mapmoor_sharedfp_options)`.
  uint32_t struct_size;
  // `MAPMOOR_SHAREDFP_*` flags. By default the file is read, written, and created if missing.
  uint32_t flags;
  // Combines small writes in shared memory. By default `MAPMOOR_WRITE_BEHIND`, or off.
  mapmoor_switch write_behind;
  // How long to wait for ranks to arrive, or `MAPMOOR_FOREVER`. By default `MAPMOOR_TIMEOUT`, or
  // a minute.
  uint32_t timeout_ms;
  // Called over and over by a thread that waits for other ranks, in place of sleeping, until the
  // handle is closed. Any result but 0 ends the wait with `MAPMOOR_ERROR_CANCELLED`, and breaks
  // up the group.
  int32_t (*progress)(void *context);
  // What `progress` is called with.
  void *progress_context;
} mapmoor_sharedfp_options;

// Options for `mapmoor_shm_get`. A field that is 0 takes its default.
typedef struct mapmoor_shm_options {
  // `sizeof(mapmoor_shm_options)`.
  uint32_t struct_size;
  // `MAPMOOR_SHM_ANONYMOUS`, `_POSIX`, `_SYSTEM_V` or `_PRIVATE`.
  uint32_t backend;
  // A `MAPMOOR_SHM_MEET_*` value. The MPICH2 ones need a POSIX or System V segment.
  uint32_t meeting;
  // The System V key. By default it is made from the name.
  int32_t key;
  // The permissions of a POSIX or System V segment. By default 0600: no other user.
  uint32_t mode;
  // How long to wait for ranks to arrive, or `MAPMOOR_FOREVER`. By default `MAPMOOR_TIMEOUT`, or
  // a minute.
  uint32_t timeout_ms;
  // `MAPMOOR_HUGE_PAGES_OFF`, `_PREFER` or `_REQUIRE`. By default `MAPMOOR_HUGE_PAGES`, or off.
  // Never `MAPMOOR_ON` or `MAPMOOR_OFF`: here each means its opposite.
  uint32_t huge_pages;
} mapmoor_shm_options;

// Follows the environment's setting, and is off without one.
#define MAPMOOR_DEFAULT 0

// On, whatever the environment says.
#define MAPMOOR_ON 1

// Off, whatever the environment says.
#define MAPMOOR_OFF 2

// Small pages; or the system would not say.
#define MAPMOOR_BACKING_SMALL 1

// Some transparent huge pages, and some small ones.
#define MAPMOOR_BACKING_MIXED 2

// Transparent huge pages, wherever it has been touched.
#define MAPMOOR_BACKING_TRANSPARENT 3

// Reserved huge pages, which are never split or swapped.
#define MAPMOOR_BACKING_RESERVED 4

// None yet: nobody has touched it.
#define MAPMOOR_BACKING_UNTOUCHED 5

// Pages are read when they are first touched.
#define MAPMOOR_LOADER_LAZY 0

// Pages are read and locked in memory until the buffer is freed, or else the load fails with
// `MAPMOOR_ERROR_LOCK_REFUSED`.
#define MAPMOOR_LOADER_LOCK 1

// As `MAPMOOR_LOADER_LOCK`, but a refusal gives a buffer that is not locked.
#define MAPMOOR_LOADER_TRY_LOCK 2

// As `MAPMOOR_LOADER_LAZY`, with prefetch on by default.
#define MAPMOOR_LOADER_PREFETCH 3

// Success.
#define MAPMOOR_OK 0

// An argument or a setting makes no sense.
#define MAPMOOR_ERROR_INVALID_ARGUMENT 1

// A range or a position lies outside its file or segment, or a stated limit is passed.
#define MAPMOOR_ERROR_OUT_OF_RANGE 2

// The file, segment or page size asked for does not exist.
#define MAPMOOR_ERROR_NOT_FOUND 3

// The name, key or rank is taken.
#define MAPMOOR_ERROR_IN_USE 4

// The system, or the handle's own mode, forbids it.
#define MAPMOOR_ERROR_DENIED 5

// A disk, a segment, a pool or a system table is full.
#define MAPMOOR_ERROR_NO_SPACE 6

// Memory or address space has run out.
#define MAPMOOR_ERROR_NO_MEMORY 7

// The system reported some other failure.
#define MAPMOOR_ERROR_IO 8

// This platform, kernel or segment cannot do it.
#define MAPMOOR_ERROR_UNSUPPORTED 9

// Some ranks did not arrive in time.
#define MAPMOOR_ERROR_TIMEOUT 10

// Another rank died, failed or left.
#define MAPMOOR_ERROR_PEER_GONE 11

// Ranks disagree on a size, a count or a call.
#define MAPMOOR_ERROR_MISMATCH 12

// Shared control data holds junk.
#define MAPMOOR_ERROR_CORRUPT 13

// The system refused to lock pages in memory.
#define MAPMOOR_ERROR_LOCK_REFUSED 14

// The caller's progress function ended a wait.
#define MAPMOOR_ERROR_CANCELLED 15

// A fault in mapmoor itself.
#define MAPMOOR_ERROR_INTERNAL 16

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Gives the version of the library that is running, such as "1.1.0". The text is static.
// Thread-safe.
const char *mapmoor_version(void);

// Makes an arena for `size` bytes of records. Key 0 asks for any free key. If the key is in use,
// this attaches instead, and the handle is not the creator's. The caller owns `*arena` until
// `mapmoor_arena_close`. Thread-safe.
mapmoor_status mapmoor_arena_create(int32_t key,
                                    uint64_t size,
                                    const struct mapmoor_arena_options *options,
                                    struct mapmoor_arena **arena);

// Makes an arena whose key is `ftok(path, 65)`, or, if that is in use, any free key. The caller
// owns `*arena` until `mapmoor_arena_close`. Thread-safe.
mapmoor_status mapmoor_arena_create_for_file(const char *path,
                                             uint64_t size,
                                             const struct mapmoor_arena_options *options,
                                             struct mapmoor_arena **arena);

// Attaches to the first `size` bytes of an arena, or for size 0 to all of it. The caller owns
// `*arena` until `mapmoor_arena_close`. Thread-safe.
mapmoor_status mapmoor_arena_attach(int32_t key,
                                    uint64_t size,
                                    const struct mapmoor_arena_options *options,
                                    struct mapmoor_arena **arena);

// Gives the key by which other processes attach. Thread-safe.
mapmoor_status mapmoor_arena_key(const struct mapmoor_arena *arena, int32_t *key);

// Gives the bytes that records may use. Thread-safe.
mapmoor_status mapmoor_arena_size(const struct mapmoor_arena *arena, uint64_t *size);

// Appends a copy of the `size` bytes at `data`, and gives their offset. A refused insert uses no
// space. Any number of threads and processes may insert at once.
mapmoor_status mapmoor_arena_insert(struct mapmoor_arena *arena,
                                    const void *data,
                                    uint64_t size,
                                    uint64_t *offset);

// Takes room for a record, to fill in place and then commit. `*offset` and `*data` are multiples
// of `alignment`: a power of two up to 4096. Any number of threads and processes may reserve at
// once.
mapmoor_status mapmoor_arena_reserve(struct mapmoor_arena *arena,
                                     uint64_t size,
                                     uint64_t alignment,
                                     uint64_t *offset,
                                     void **data);

// Ends, once, a reservation of `reserved` bytes at `offset`, whose record has `size` bytes, or 0
// to abandon it. The rest is free again, unless another record has been put after it. Thread-safe.
mapmoor_status mapmoor_arena_commit(struct mapmoor_arena *arena,
                                    uint64_t offset,
                                    uint64_t reserved,
                                    uint64_t size);

// Gives the bytes that all writers have taken, with padding and records that are still being
// written. Thread-safe.
mapmoor_status mapmoor_arena_used(const struct mapmoor_arena *arena, uint64_t *used);

// Copies the `size` bytes at `offset` to `data`. Thread-safe.
mapmoor_status mapmoor_arena_get(const struct mapmoor_arena *arena,
                                 uint64_t offset,
                                 uint64_t size,
                                 void *data);

// Gives the address of the `size` bytes at `offset`, with no copy. It lasts until the handle is
// closed. Thread-safe.
mapmoor_status mapmoor_arena_view(const struct mapmoor_arena *arena,
                                  uint64_t offset,
                                  uint64_t size,
                                  const void **data);

// Frees the key, which only the creator may, or any writer of a persistent arena. Handles that are
// attached, this one too, go on working. Thread-safe.
mapmoor_status mapmoor_arena_delete(struct mapmoor_arena *arena);

// Detaches and frees the handle; in the creator, deletes the arena too, unless it is persistent.
// NULL does nothing. No other thread may be using the handle.
void mapmoor_arena_close(struct mapmoor_arena *arena);

// Gives 1 if the user has asked for the cache, by `MAPMOOR_CACHE` or else by `MAPMOOR_FAST`, and
// otherwise 0. The other calls work either way. Thread-safe.
mapmoor_status mapmoor_cache_is_wanted(uint32_t *is_on);

// Looks for what `recipe` made of the files of the `count` loaders at `sources`, on a processor like
// this one. The recipe is UTF-8 text that names all else that the data depends on, such as the build
// of the code that makes it. If the entry is found, up to four threads start to read ahead.
// A NULL `folder` is `MAPMOOR_CACHE_DIR`, or else `mapmoor` in the user's cache folder. The caller owns
// `*entry`, which may outlive the loaders. It is NULL on failure: go on without it. Thread-safe.
mapmoor_status mapmoor_cache_open(const struct mapmoor_loader *const *sources,
                                  uint32_t count,
                                  const char *recipe,
                                  const char *folder,
                                  struct mapmoor_cache_entry **entry);

// Gives the entry's descriptor, which stays its own. If `*found` is 1, that holds the data, and is
// read-only. If 0, it is an empty draft to put the data in. The draft is in memory, so no full disk
// can make a mapping of it fault. Mappings and copies of the descriptor may outlive the entry.
mapmoor_status mapmoor_cache_file(const struct mapmoor_cache_entry *entry,
                                  int32_t *fd,
                                  uint32_t *found);

// Has a thread copy the draft into the cache. A normal exit waits for it, and `mapmoor_cache_close`
// does not. The draft stays readable, even after a failure, and must not change any more.
mapmoor_status mapmoor_cache_publish(struct mapmoor_cache_entry *entry);

// Says that the start is over. Unless the entry knows already, it notes which parts of its sources
// and of itself this process has touched through mappings, for later starts to read ahead.
mapmoor_status mapmoor_cache_save_reads(struct mapmoor_cache_entry *entry);

// Stops reading ahead, and frees the handle. A draft that was not published is lost.
void mapmoor_cache_close(struct mapmoor_cache_entry *entry);

// Lists the huge page sizes that have a source, smallest first. Stores up to `capacity` of them in
// `sizes`, which may be NULL if that is 0, and how many there are in `count`. Thread-safe.
mapmoor_status mapmoor_hugepage_sizes(uint64_t *sizes, uint32_t capacity, uint32_t *count);

// Answers Open MPI's memory pool hints, such as "page_size=2M", with the page size to allocate with
// and a priority of up to 100. NULL or "" is no hints. Fails with `MAPMOOR_ERROR_UNSUPPORTED` if
// the system has no huge pages at all, and with `MAPMOOR_ERROR_NOT_FOUND` if the hints name another
// pool or a size that is not available. Thread-safe.
mapmoor_status mapmoor_hugepage_query(const char *hints,
                                      const struct mapmoor_hugepage_options *options,
                                      uint64_t *page_size,
                                      int32_t *priority);

// Allocates `size` bytes, with unspecified contents, for the caller to free with
// `mapmoor_hugepage_free`. `alignment` is a power of two, or 0 for 64. A block is aligned to 64
// bytes at least, unless it asks for less and has at most 48 bytes; then to 16. A whole number of
// pages starts on a page. Stores NULL on failure. Thread-safe.
mapmoor_status mapmoor_hugepage_alloc(uint64_t size,
                                      uint64_t alignment,
                                      const struct mapmoor_hugepage_options *options,
                                      void **block);

// The same as `mapmoor_hugepage_alloc`, but the `size` bytes are zeros. New pages are not written
// to, so it costs no more for those, and lazy ones stay untouched. Thread-safe.
mapmoor_status mapmoor_hugepage_alloc_zeroed(uint64_t size,
                                             uint64_t alignment,
                                             const struct mapmoor_hugepage_options *options,
                                             void **block);

// Resizes a block, keeping its contents, alignment and options, and stores its address, which may
// be new, in `resized`. On failure both the block and `*resized` are left as they were.
// Thread-safe, for different blocks.
mapmoor_status mapmoor_hugepage_realloc(void *block, uint64_t size, void **resized);

// Frees a block, from any thread. NULL does nothing; any other address at which no live block
// starts is an error.
mapmoor_status mapmoor_hugepage_free(void *block);

// Tells how many bytes of a block may be used: at least what was asked for.
// `mapmoor_hugepage_realloc` keeps them all. Thread-safe.
mapmoor_status mapmoor_hugepage_usable_size(const void *block, uint64_t *size);

// Tells what pages a block has now, and their size: the smaller for a mix, and 0 for none. It asks
// the kernel, so keep it off hot paths. Thread-safe.
mapmoor_status mapmoor_hugepage_backing(const void *block,
                                        mapmoor_backing *backing,
                                        uint64_t *page_size);

// Gives the bytes that the allocator holds from the system: blocks, the room between them, and the
// cache. Thread-safe.
uint64_t mapmoor_hugepage_bytes_allocated(void);

// Gives the allocator's whole cache back to the system. Thread-safe.
void mapmoor_hugepage_trim(void);

// Gives 1 if the user has asked, with `MAPMOOR_MAP_MODELS` or `MAPMOOR_FAST`, that a runtime map the
// models which it would otherwise copy, or else 0. Thread-safe.
mapmoor_status mapmoor_loader_maps_models(uint32_t *is_on);

// Opens the regular file at `path`. `options` may be NULL. The caller owns `*loader`, which is NULL
// on failure. Thread-safe.
mapmoor_status mapmoor_loader_open(const char *path,
                                   const struct mapmoor_loader_options *options,
                                   struct mapmoor_loader **loader);

// Opens the `length` bytes at `offset` of the regular file behind `fd` (on Windows, a descriptor of
// the C runtime). Loads count from `offset`. `length` may be `MAPMOOR_LOADER_TO_END`, and `options`
// NULL. The caller keeps `fd`, whose position does not move, and may close it at once. The caller
// owns `*loader`, which is NULL on failure. Thread-safe.
mapmoor_status mapmoor_loader_open_fd(int32_t fd,
                                      uint64_t offset,
                                      uint64_t length,
                                      const struct mapmoor_loader_options *options,
                                      struct mapmoor_loader **loader);

// Gives the number of bytes that can be loaded, as it was at opening. Thread-safe.
mapmoor_status mapmoor_loader_size(const struct mapmoor_loader *loader, uint64_t *size);

// Gives the `size` bytes at `offset`. The caller owns `*buffer`, which may outlive the loader, and
// is empty on failure. It shows the file itself: touching a part that has since been truncated is
// fatal. Thread-safe.
mapmoor_status mapmoor_loader_load(const struct mapmoor_loader *loader,
                                   uint64_t offset,
                                   uint64_t size,
                                   struct mapmoor_loader_buffer *buffer);

// Copies the `size` bytes at `offset` into the caller's `destination`, which may be NULL if `size`
// is 0. Thread-safe.
mapmoor_status mapmoor_loader_load_into(const struct mapmoor_loader *loader,
                                        uint64_t offset,
                                        uint64_t size,
                                        void *destination);

// Closes a loader, and stops its prefetch threads. Its buffers stay valid. NULL does nothing. No
// other thread may be using the loader.
void mapmoor_loader_close(struct mapmoor_loader *loader);

// Makes a queue whose largest message has `capacity` bytes, up to 64 GiB. Messages share that
// space, and each after the first takes 64 bytes more than its size, rounded up to 64. `name` has
// 1 to 255 bytes, or is NULL for a queue that only its token leads to. If a queue of that capacity
// has the name, this attaches instead. The caller owns `*queue` until `mapmoor_queue_close`.
// Thread-safe.
mapmoor_status mapmoor_queue_create(const char *name,
                                    uint64_t capacity,
                                    const struct mapmoor_queue_options *options,
                                    struct mapmoor_queue **queue);

// Attaches to a queue that some process of this user holds, or fails with
// `MAPMOOR_ERROR_NOT_FOUND`. The caller owns `*queue` until `mapmoor_queue_close`. Thread-safe.
mapmoor_status mapmoor_queue_attach(const char *name_or_token,
                                    const struct mapmoor_queue_options *options,
                                    struct mapmoor_queue **queue);

// Gives text by which another process can attach. It lasts until the handle is closed.
// Thread-safe.
mapmoor_status mapmoor_queue_token(const struct mapmoor_queue *queue, const char **token);

// Gives the size of the largest message. Thread-safe.
mapmoor_status mapmoor_queue_capacity(const struct mapmoor_queue *queue, uint64_t *capacity);

// Gives 64-byte aligned room for a message of up to `size` bytes, to fill and then commit or
// release. While the queue is full it sleeps, for at most `timeout_ms`, which may be 0 or
// `MAPMOOR_FOREVER`. Thread-safe.
mapmoor_status mapmoor_queue_reserve(struct mapmoor_queue *queue,
                                     uint64_t size,
                                     uint32_t timeout_ms,
                                     void **data);

// Publishes the first `size` bytes of the room at `data`, which this handle has reserved, and
// frees the rest. Messages are received in the order of their commits. It waits only for a
// producer that is stopped in the middle of a call, for `timeout_ms` and at least a second. After
// a failure the room is still reserved. Thread-safe.
mapmoor_status mapmoor_queue_commit(struct mapmoor_queue *queue,
                                    void *data,
                                    uint64_t size,
                                    uint32_t timeout_ms);

// Takes the oldest message, which stays at `*data` until it is released. While the queue is empty
// it sleeps, for at most `timeout_ms`, which may be 0 or `MAPMOOR_FOREVER`. Once the queue is
// empty and all its producers have closed or died, it fails with `MAPMOOR_ERROR_PEER_GONE`.
// Thread-safe.
mapmoor_status mapmoor_queue_receive(struct mapmoor_queue *queue,
                                     uint32_t timeout_ms,
                                     void **data,
                                     uint64_t *size);

// Frees the message at `data`, which this handle has received. Given room that it has reserved,
// this abandons the message, which nobody then sees. Messages may be released in any order.
// Thread-safe.
mapmoor_status mapmoor_queue_release(struct mapmoor_queue *queue, const void *data);

// Leaves the queue and frees the handle, with the messages that it has reserved or received. Those
// that it has committed stay. NULL does nothing. No other thread may be using the handle.
void mapmoor_queue_close(struct mapmoor_queue *queue);

// Makes `size` bytes of zeros, and takes their memory. `name` has 1 to 255 bytes, or is NULL for a
// segment that only its token leads to. If a segment of that size has the name, this attaches
// instead. The caller owns `*segment` until `mapmoor_segment_close`. Thread-safe.
mapmoor_status mapmoor_segment_create(const char *name,
                                      uint64_t size,
                                      const struct mapmoor_segment_options *options,
                                      struct mapmoor_segment **segment);

// Attaches to a segment that some process of this user holds, or fails with
// `MAPMOOR_ERROR_NOT_FOUND`. The caller owns `*segment` until `mapmoor_segment_close`.
// Thread-safe.
mapmoor_status mapmoor_segment_attach(const char *name_or_token,
                                      const struct mapmoor_segment_options *options,
                                      struct mapmoor_segment **segment);

// Gives the first byte, which starts a page. It lasts until the handle is closed. Thread-safe.
mapmoor_status mapmoor_segment_data(const struct mapmoor_segment *segment, void **data);

// Gives the number of bytes that its creator asked for. Thread-safe.
mapmoor_status mapmoor_segment_size(const struct mapmoor_segment *segment, uint64_t *size);

// Gives text by which another process can attach, and which never leads to another segment. It
// lasts until the handle is closed. Thread-safe.
mapmoor_status mapmoor_segment_token(const struct mapmoor_segment *segment, const char **token);

// Tells whether the call that gave this handle made the segment, and gives the id of the process
// that did, or 0 if that is in another PID namespace. Thread-safe.
mapmoor_status mapmoor_segment_creator(const struct mapmoor_segment *segment,
                                       bool *is_this_handle,
                                       uint32_t *pid);

// Frees the name for another segment, or fails with `MAPMOOR_ERROR_NOT_FOUND` if it has none.
// Handles and the token go on working. Nobody need call this: the name goes with the segment.
// Thread-safe.
mapmoor_status mapmoor_segment_unlink(struct mapmoor_segment *segment);

// Takes the segment's lock for this handle, waiting for at most `timeout_ms`, which may be 0 or
// `MAPMOOR_FOREVER`. `*owner_died` tells whether the last owner died, or closed its handle, while
// it had the lock. It excludes threads as well as processes, and does not nest. Thread-safe.
mapmoor_status mapmoor_segment_lock(struct mapmoor_segment *segment,
                                    uint32_t timeout_ms,
                                    bool *owner_died);

// Gives up the lock, which this handle must have. Thread-safe.
mapmoor_status mapmoor_segment_unlock(struct mapmoor_segment *segment);

// Waits until the count of notifications differs from `*seen`, and stores it there. Start with 0,
// look at the data after each wait, and do not hold the lock. `timeout_ms` may be 0 or
// `MAPMOOR_FOREVER`. The death of the lock's owner counts as a notification. Thread-safe.
mapmoor_status mapmoor_segment_wait(struct mapmoor_segment *segment,
                                    uint32_t timeout_ms,
                                    uint64_t *seen);

// Ends every `mapmoor_segment_wait`. The waiters see what this thread has written. Thread-safe.
mapmoor_status mapmoor_segment_notify(struct mapmoor_segment *segment);

// Detaches and frees the handle. NULL does nothing. No other thread may be using the handle.
void mapmoor_segment_close(struct mapmoor_segment *segment);

// Opens a file, with a pointer that is shared by the ranks that give this name. Collective: it
// succeeds in every rank or in none. The caller owns `*sharedfp` until `mapmoor_sharedfp_close`.
// Thread-safe.
mapmoor_status mapmoor_sharedfp_open(const char *path,
                                     const char *name,
                                     uint32_t rank,
                                     uint32_t ranks,
                                     const struct mapmoor_sharedfp_options *options,
                                     struct mapmoor_sharedfp **sharedfp);

// Like `mapmoor_sharedfp_open`, for a caller that does its own I/O: a pointer from 0, with no file.
mapmoor_status mapmoor_sharedfp_open_pointer(const char *name,
                                             uint32_t rank,
                                             uint32_t ranks,
                                             const struct mapmoor_sharedfp_options *options,
                                             struct mapmoor_sharedfp **sharedfp);

// Reads the next `size` bytes into `data`, and gives their `count`. At the end of the file there
// are fewer, and the pointer still moves by `size`. Thread-safe.
mapmoor_status mapmoor_sharedfp_read(struct mapmoor_sharedfp *sharedfp,
                                     void *data,
                                     uint64_t size,
                                     uint64_t *count);

// Writes the `size` bytes at `data` into a range that no other call gets. A short write is an
// error, whose message says how much was written. Thread-safe.
mapmoor_status mapmoor_sharedfp_write(struct mapmoor_sharedfp *sharedfp,
                                      const void *data,
                                      uint64_t size);

// Like `mapmoor_sharedfp_read`, with the ranges in rank order. Collective.
mapmoor_status mapmoor_sharedfp_read_ordered(struct mapmoor_sharedfp *sharedfp,
                                             void *data,
                                             uint64_t size,
                                             uint64_t *count);

// Like `mapmoor_sharedfp_write`, with the records in rank order. Collective.
mapmoor_status mapmoor_sharedfp_write_ordered(struct mapmoor_sharedfp *sharedfp,
                                              const void *data,
                                              uint64_t size);

// Takes the next `size` bytes for the caller's own I/O, and gives their offset. With write-behind,
// flush before reading there. Thread-safe.
mapmoor_status mapmoor_sharedfp_advance(struct mapmoor_sharedfp *sharedfp,
                                        uint64_t size,
                                        uint64_t *offset);

// Like `mapmoor_sharedfp_advance`, with the ranges in rank order. Collective.
mapmoor_status mapmoor_sharedfp_advance_ordered(struct mapmoor_sharedfp *sharedfp,
                                                uint64_t size,
                                                uint64_t *offset);

// Flushes, and moves the pointer `offset` bytes from a `MAPMOOR_SHAREDFP_SEEK_*` place.
// Collective, with the same arguments in every rank. A place out of range leaves the pointer as it is.
mapmoor_status mapmoor_sharedfp_seek(struct mapmoor_sharedfp *sharedfp,
                                     int64_t offset,
                                     uint32_t whence);

// Gives where the pointer is. Thread-safe.
mapmoor_status mapmoor_sharedfp_position(const struct mapmoor_sharedfp *sharedfp,
                                         uint64_t *position);

// Hands every rank's pending records to the system, so that other readers see them, and reports
// any that were lost. It does not wait for the disk. Thread-safe.
mapmoor_status mapmoor_sharedfp_flush(struct mapmoor_sharedfp *sharedfp);

// Flushes, waits until every rank has, and reports any records that were lost. Collective. The
// handle is freed whatever the status. NULL does nothing. No other thread may be using the handle.
mapmoor_status mapmoor_sharedfp_close(struct mapmoor_sharedfp *sharedfp);

// Flushes and frees the handle without waiting for the other ranks, as a rank must that has failed.
// Their collective calls then fail with `MAPMOOR_ERROR_PEER_GONE`. Records that are lost are
// reported on standard error. NULL does nothing. No other thread may be using the handle.
void mapmoor_sharedfp_leave(struct mapmoor_sharedfp *sharedfp);

// Writes into `name`, which has room for `size` bytes, a group name that nothing else has. One
// rank calls this and tells the others. `MAPMOOR_UNIQUE_NAME_SIZE` bytes are enough. Thread-safe.
mapmoor_status mapmoor_shm_unique_name(char *name, uint64_t size);

// Gives a number that is equal in processes that can meet through the default back end or share a
// file pointer: those of one user, on one machine, in one network namespace. Thread-safe.
mapmoor_status mapmoor_shm_scope(uint64_t *scope);

// Gets `size` bytes of zeros that are shared with the other ranks that give this name. Every rank
// makes the same call, in any order, and it returns when all have. The caller owns `*shm` until
// `mapmoor_shm_release`. Thread-safe.
mapmoor_status mapmoor_shm_get(const char *name,
                               uint32_t rank,
                               uint32_t ranks,
                               uint64_t size,
                               const struct mapmoor_shm_options *options,
                               struct mapmoor_shm **shm);

// Gives the segment's address, which is aligned to a page and lasts until the release.
// Thread-safe.
mapmoor_status mapmoor_shm_address(const struct mapmoor_shm *shm, void **address);

// Gives the size that was asked for. Thread-safe.
mapmoor_status mapmoor_shm_size(const struct mapmoor_shm *shm, uint64_t *size);

// Gives the descriptor of a POSIX segment (on Windows, the section's handle), which the release
// closes, or the id of a System V one. Thread-safe.
mapmoor_status mapmoor_shm_system_id(const struct mapmoor_shm *shm, int64_t *id);

// Waits until every rank has called this; what each wrote before is then seen by all. If a rank
// dies or releases instead, this and every later barrier fail, and name it. One thread of a rank
// at a time.
mapmoor_status mapmoor_shm_barrier(struct mapmoor_shm *shm);

// Gives the process id of a rank, if it is in this process's PID namespace. Thread-safe.
mapmoor_status mapmoor_shm_peer_pid(const struct mapmoor_shm *shm, uint32_t rank, uint32_t *pid);

// Copies the `size` bytes at `address` in the process that is `rank` to `data`. Thread-safe.
mapmoor_status mapmoor_shm_peer_read(const struct mapmoor_shm *shm,
                                     uint32_t rank,
                                     uint64_t address,
                                     uint64_t size,
                                     void *data);

// Copies `size` bytes from `data` to `address` in the process that is `rank`. Thread-safe.
mapmoor_status mapmoor_shm_peer_write(const struct mapmoor_shm *shm,
                                      uint32_t rank,
                                      uint64_t address,
                                      const void *data,
                                      uint64_t size);

// Unmaps the segment and frees the handle, without waiting for other ranks. NULL does nothing. No
// other thread may be using the handle.
void mapmoor_shm_release(struct mapmoor_shm *shm);

// Gives the name of a status, such as "MAPMOOR_ERROR_TIMEOUT", or "unknown" for any other number.
// The text is static. Thread-safe.
const char *mapmoor_status_name(mapmoor_status status);

// Gives the message of the calling thread's last failed call, or "" if none has failed. The text
// belongs to the library, and lasts until that thread's next failed call.
const char *mapmoor_last_error(void);

// Gives the `errno` (on Windows, `GetLastError`) value behind the calling thread's last failed
// call, or 0 if the system had no part in it.
int32_t mapmoor_last_os_error(void);

// Tells whether the calling thread's last failed call gave `status`, and says yes only once for
// each failure. A wrapper, such as C++'s `Status`, learns from it whether the last error is its own.
bool mapmoor_claim_last_error(mapmoor_status status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MAPMOOR_H */
