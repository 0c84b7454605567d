// What libmapmoor_run.so offers to the drop-ins.
//
// They import these weakly, so in a drop-in each is NULL unless the process is under `mapmoor run`.
#ifndef EXPORTS_H
#define EXPORTS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MAPMOOR_RUN_EXPORT __attribute__((weak, visibility("default")))

// The parts that the report speaks of. The Open MPI components spell theirs in Rust too.
#define PART_EXECUTORCH "ExecuTorch loader"
#define PART_CACHE "ExecuTorch cache"
#define PART_MINDSPORE "MindSpore graph memory"
#define PART_LAYER "MPI layer"
#define PART_WRITE_BEHIND "write-behind"
#define PART_SHAREDFP "sharedfp component"
#define PART_MPOOL "mpool component"

// The host's own function of this name, if it has been redirected to a drop-in, or else NULL.
MAPMOOR_RUN_EXPORT void *mapmoor_run_original(const char *name);

// Adds a line to the report, unless it is there. With no `remedy` the part was active, and `fact`
// says how. With one it was passed over, and `fact` says why. The texts are copied. Thread-safe.
//
// A provisional line says what is true if nothing more happens. It is left out if the part has a
// later line, or any that is not provisional.
MAPMOOR_RUN_EXPORT void mapmoor_run_report(const char *part, const char *fact, const char *remedy,
                                           bool is_provisional);

#ifdef __cplusplus
}
#endif

// For a drop-in: adds a line, if the process is under `mapmoor run`.
#define REPORT(part, fact, remedy) \
  (mapmoor_run_report ? mapmoor_run_report(part, fact, remedy, false) : (void)0)

#endif  // EXPORTS_H
