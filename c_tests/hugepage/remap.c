// What growing a large block does to the rest of the process.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mapmoor.h>

#include "check.h"

static const size_t MIB = 1 << 20;
static void *last_remapped;

// Open MPI watches this function too, and then forgets the pages that it had registered there.
void *watched_mremap(void *start, size_t size, size_t new_size, int flags,
                     void *place) __asm__("mremap");
void *watched_mremap(void *start, size_t size, size_t new_size, int flags, void *place) {
  last_remapped = start;
  return (void *)syscall(SYS_mremap, start, size, new_size, flags, flags ? place : NULL);
}

static size_t mapped_bytes(void) {
  char text[64] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0);
  close(file);
  return strtoul(text, NULL, 10) * (size_t)getpagesize();
}

// Lazy, so that it is never in reserved pages, which are copied.
static void *large_block(void) {
  mapmoor_hugepage_options options = {.struct_size = sizeof options,
                                      .flags = MAPMOOR_HUGEPAGE_LAZY};
  void *block = NULL;
  CHECK_OK(mapmoor_hugepage_alloc(8 * MIB, 0, &options, &block));
  return block;
}

static void whoever_watches_the_c_library_learns_that_a_block_moves(void) {
  char *block = large_block();
  void *neighbour = mmap(block + 8 * MIB, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void *grown = NULL;
  CHECK_OK(mapmoor_hugepage_realloc(block, 64 * MIB, &grown));
  CHECK(grown != block && last_remapped == block);
  CHECK_OK(mapmoor_hugepage_free(grown));
  munmap(neighbour, 1);
}

static void a_block_that_cannot_be_remapped_loses_no_addresses(void) {
  size_t before = mapped_bytes();
  void *block = large_block();
  // That makes two mappings of it, and so do mlock, mprotect and mbind.
  CHECK_EQ(madvise(block, 2 * MIB, MADV_DONTFORK), 0);
  CHECK_OK(mapmoor_hugepage_realloc(block, 256 * MIB, &block));
  CHECK_OK(mapmoor_hugepage_free(block));
  CHECK(mapped_bytes() < before + 128 * MIB);
}

int main(void) {
  RUN(whoever_watches_the_c_library_learns_that_a_block_moves);
  RUN(a_block_that_cannot_be_remapped_loses_no_addresses);
  return 0;
}
