// mapmoor: file mapping, shared memory and huge pages for C and C++ runtimes.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// - A call that can fail returns a mapmoor_status, and gives its results through out-parameters.
//   mapmoor_last_error() then says what went wrong, and the way out.
// - Handles are opaque. Closing NULL does nothing; any other NULL is an error, unless the function
//   says otherwise.
// - An options struct starts with struct_size: zero the struct, then set that field to its sizeof.
//   NULL options, or a zero field, mean the default.
//
// `make header` generates this file from src/ffi. Make changes there.

#ifndef MAPMOOR_H
#define MAPMOOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A flag: fail, rather than give pages of any other size.
#define MAPMOOR_HUGEPAGE_STRICT 1

// A flag: leave new pages untouched, for whichever thread uses them first. It never uses reserved
// pages, and cannot be strict.
#define MAPMOOR_HUGEPAGE_LAZY 2

// A flag: take memory from `numa_node` only.
#define MAPMOOR_HUGEPAGE_BIND 4

// As a length: all of the file from the offset on.
#define MAPMOOR_LOADER_TO_END 18446744073709551615ull

// An open file, or a part of one.
typedef struct mapmoor_loader mapmoor_loader;

// What every fallible call returns: `MAPMOOR_OK`, or a `MAPMOOR_ERROR_*` value. Later releases may
// add values.
typedef int32_t mapmoor_status;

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

// Gives the version of the library that is running, such as "1.0.0". The text is static.
// Thread-safe.
const char *mapmoor_version(void);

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
// `mapmoor_hugepage_free`. `alignment` is a power of two, or 0. Every block is aligned to 64 bytes
// at least, and a whole number of pages starts on a page. Stores NULL on failure. Thread-safe.
mapmoor_status mapmoor_hugepage_alloc(uint64_t size,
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

// Gives the message of the calling thread's last failed call, or "" if none has failed. The text
// belongs to the library, and lasts until that thread's next failed call.
const char *mapmoor_last_error(void);

// Gives the `errno` (on Windows, `GetLastError`) value behind the calling thread's last failed
// call, or 0 if the system had no part in it.
int32_t mapmoor_last_os_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MAPMOOR_H */
