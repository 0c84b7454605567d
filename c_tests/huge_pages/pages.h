// Asks the kernel how much of a block is on huge pages.
#ifndef PAGES_H
#define PAGES_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Writes to all of a block. Then prints its name, and the MiB of huge pages in its mappings.
static inline void fill_and_show(const char *name, void *block, size_t size) {
  memset(block, 1, size);
  FILE *smaps = fopen("/proc/self/smaps", "r");
  char line[4096];
  unsigned long kib = 0;
  int is_inside = 0;
  while (fgets(line, sizeof line, smaps)) {
    char *rest = NULL;
    uintptr_t start = strtoul(line, &rest, 16);
    if (*rest == '-') {
      is_inside = start < (uintptr_t)block + size && (uintptr_t)block < strtoul(rest + 1, NULL, 16);
    } else if (is_inside && (strstr(line, "AnonHugePages:") || strstr(line, "ShmemPmdMapped:"))) {
      kib += strtoul(strchr(line, ':') + 1, NULL, 10);
    }
  }
  fclose(smaps);
  printf("%s %lu\n", name, kib >> 10);
  fflush(stdout);
}

#endif  // PAGES_H
