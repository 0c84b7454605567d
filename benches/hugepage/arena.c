// Takes one sample of an arena, with the pages that MAPMOOR_HUGE_PAGES asks for.
//
//   arena fill MIB   ms to create it and fill it with records of 4 KiB
//   arena read MIB   ms to attach to it afresh and make a million random reads of 64 bytes
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mapmoor.h>

#include "sample.h"

static void must(mapmoor_status status) {
  if (status != MAPMOOR_OK) quit(1, mapmoor_last_error());
}

int main(int argc, char **argv) {
  if (argc != 3) quit(2, "usage: arena fill|read MIB");
  uint64_t size = strtoull(argv[2], NULL, 10) << 20;
  static char record[4096];
  uint64_t offset = 0;
  mapmoor_arena *writer = NULL;
  mapmoor_arena *reader = NULL;

  warm_up(size + size / 8);
  double start = now_ns();
  must(mapmoor_arena_create(0, size, NULL, &writer));
  for (uint64_t done = 0; done < size; done += sizeof record) {
    must(mapmoor_arena_insert(writer, record, sizeof record, &offset));
  }
  if (strcmp(argv[1], "read") == 0) {
    int32_t key = 0;
    uint64_t state = 1;
    must(mapmoor_arena_key(writer, &key));
    start = now_ns();
    // A second attachment has page tables of its own, as another process would.
    must(mapmoor_arena_attach(key, size, NULL, &reader));
    for (int i = 0; i < 1000000; i++) {
      must(mapmoor_arena_get(reader, next(&state) & (size - 64), 64, record));
    }
  }
  printf("%f\n", (now_ns() - start) / 1e6);
  mapmoor_arena_close(reader);
  mapmoor_arena_close(writer);
  return 0;
}
