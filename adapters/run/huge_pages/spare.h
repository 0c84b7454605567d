// Whether memory can be taken on a program's behalf.
#ifndef SPARE_H
#define SPARE_H

#include <stdbool.h>
#include <stdint.h>

// Whether `size` more bytes in a file of `folder` would leave free half of that file system, of the
// machine's memory, and of each memory cgroup's limit. Cached files count as free.
bool can_spare(uint64_t size, const char *folder);

#endif  // SPARE_H
