#include "promote.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "hook.h"

// Older C libraries lack these.
enum { POPULATE_READ = 22, COLLAPSE = 25 };

struct mapping {
  uintptr_t start, end;
  bool is_shared;
  char folder[256];  // Of its file, if it has one.
};

static bool find_mapping(uintptr_t address, struct mapping *found) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return false;
  char *line = NULL;
  bool is_found = false;
  for (size_t room = 0; !is_found && getline(&line, &room, maps) > 0;) {
    char *rest = NULL;
    found->start = strtoul(line, &rest, 16);
    found->end = strtoul(rest + 1, &rest, 16);
    is_found = found->start <= address && address < found->end;
    if (!is_found) continue;
    found->is_shared = rest[4] == 's';
    const char *path = strchr(rest, '/');
    int length = path ? (int)(strrchr(path, '/') - path) : 0;
    snprintf(found->folder, sizeof found->folder, "%.*s", length, path ? path : "");
  }
  free(line);
  fclose(maps);
  return is_found;
}

// The program may never touch all of a window. Filling memory or /dev/shm on its behalf could end
// it.
static bool has_room_to_spare(const struct mapping *mapping) {
  struct statvfs disk;
  struct sysinfo memory;
  if (statvfs(mapping->folder, &disk) == 0 && disk.f_bavail < disk.f_blocks / 4) return false;
  return sysinfo(&memory) != 0 || memory.freeram > memory.totalram / 32;
}

static int advise(uintptr_t start, size_t size, int advice) {
  return madvise((void *)start, size, advice) == 0 ? 0 : errno;
}

// Unless shared memory is set to `advise`, only a collapse gives it huge pages. That needs
// Linux 6.1, and one small page to start from.
static int collapse(uintptr_t page) {
  int error = advise(page, 1, POPULATE_READ);
  // A page is busy while a neighbouring rank does the same.
  for (int tries = 0; !error && (error = advise(page, HUGE_PAGE, COLLAPSE)) == EAGAIN; error = 0) {
    if (++tries == 20) return 0;
    usleep(200);
  }
  return error;
}

void promote(void *start, size_t size) {
  struct mapping mapping;
  uintptr_t first = (uintptr_t)start;
  if (size == 0 || !find_mapping(first, &mapping)) return;
  // Outwards: ranks' parts of a shared window lie side by side, and need not end on a page.
  uintptr_t from = first / HUGE_PAGE * HUGE_PAGE;
  uintptr_t to = (first + size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  if (from < mapping.start) from += HUGE_PAGE;
  if (to > mapping.end) to = mapping.end / HUGE_PAGE * HUGE_PAGE;
  if (from >= to || (!mapping.is_shared && size < HUGE_PAGE)) return;
  advise(from, to - from, MADV_HUGEPAGE);
  for (uintptr_t page = from; mapping.is_shared && page < to; page += HUGE_PAGE) {
    if (!has_room_to_spare(&mapping) || collapse(page) != 0) return;
  }
}
