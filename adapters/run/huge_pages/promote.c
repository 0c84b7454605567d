#include "promote.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hook.h"
#include "spare.h"

// Older C libraries lack these.
enum { POPULATE_READ = 22, COLLAPSE = 25 };
enum { CHECK_EVERY = 8 << 20 };
// Pages that a network card has pinned stay busy, and waiting for each would take seconds a GiB.
enum { MOST_BUSY = 4 };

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

static int advise(uintptr_t start, size_t size, int advice) {
  return madvise((void *)start, size, advice) == 0 ? 0 : errno;
}

// Unless shared memory is set to `advise`, only a collapse gives it huge pages. That needs
// Linux 6.1, and one small page to start from.
static int collapse(uintptr_t page) {
  int error = advise(page, 1, POPULATE_READ);
  if (error) return error;
  // A page is busy while a neighbouring rank does the same.
  for (int tries = 1; (error = advise(page, HUGE_PAGE, COLLAPSE)) == EAGAIN && tries < 20;
       tries++) {
    usleep(200);
  }
  return error;
}

// A collapse takes memory that the program might never have touched, so all that is left to do must
// fit. Other ranks are taking theirs meanwhile.
static void promote_shared(uintptr_t from, uintptr_t to, const char *folder) {
  int busy_in_a_row = 0;
  for (uintptr_t page = from; page < to && busy_in_a_row < MOST_BUSY; page += HUGE_PAGE) {
    if ((page - from) % CHECK_EVERY == 0 && !can_spare(to - page, folder)) return;
    if (page == from) advise(from, to - from, MADV_HUGEPAGE);
    int error = collapse(page);
    if (error && error != EAGAIN) return;
    busy_in_a_row = error ? busy_in_a_row + 1 : 0;
  }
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
  if (from >= to) return;
  if (mapping.is_shared) {
    promote_shared(from, to, mapping.folder);
  } else if (size >= HUGE_PAGE) {
    advise(from, to - from, MADV_HUGEPAGE);
  }
}
