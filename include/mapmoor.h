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

// An option that is on or off: one of `MAPMOOR_DEFAULT`, `MAPMOOR_ON` and `MAPMOOR_OFF`.
typedef uint32_t mapmoor_switch;

// What every fallible call returns: `MAPMOOR_OK`, or a `MAPMOOR_ERROR_*` value. Later releases may
// add values.
typedef int32_t mapmoor_status;

// Follows the environment's setting, and is off without one.
#define MAPMOOR_DEFAULT 0

// On, whatever the environment says.
#define MAPMOOR_ON 1

// Off, whatever the environment says.
#define MAPMOOR_OFF 2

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
