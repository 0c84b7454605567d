// Takes one sample of one allocator.
//
//   native mixed SOURCE PAIRS THREADS BITS   ns to free a block and allocate one below 2^BITS
//   native touch SOURCE MIB                  ms to allocate and write to every 4 KiB
//   native read SOURCE MIB                   ns for a random read that depends on the one before
//   native held SOURCE PAIRS                 resident bytes for each live byte, of 256 MiB
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <mapmoor.h>

#include "sample.h"

static void *(*take)(size_t size);
static void (*give)(void *block);
static long pairs;
static unsigned size_bits;

static void *mapmoor_take(size_t size) {
  void *block = NULL;
  if (mapmoor_hugepage_alloc(size, 0, NULL, &block) != MAPMOOR_OK) quit(1, mapmoor_last_error());
  return block;
}

static void mapmoor_give(void *block) {
  if (mapmoor_hugepage_free(block) != MAPMOOR_OK) quit(1, mapmoor_last_error());
}

static void *map(size_t size, int flags) {
  void *block =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (block == MAP_FAILED) quit(77, "mmap found no pages");
  return block;
}

static void *hugetlb_take(size_t size) { return map(size, MAP_HUGETLB); }

static void *small_take(size_t size) {
  void *block = map(size, 0);
  madvise(block, size, MADV_NOHUGEPAGE);
  return block;
}

static void *libhugetlbfs_take(size_t size) {
  static void *(*get_huge_pages)(size_t, unsigned long);
  void *library = dlopen("libhugetlbfs.so.0", RTLD_NOW);
  if (!library) quit(77, "libhugetlbfs is not installed");
  *(void **)&get_huge_pages = dlsym(library, "get_huge_pages");
  void *block = get_huge_pages(size, 0);
  if (!block) quit(77, "libhugetlbfs found no pages");
  return block;
}

// From 16 bytes up to 2^bits, as likely to fall in any doubling.
static size_t any_size(uint64_t *state, unsigned bits) {
  size_t least = (size_t)16 << next(state) % (bits - 4);
  return least + (next(state) & (least - 1));
}

static void touch(volatile char *block, size_t size) {
  for (size_t at = 0; at < size; at += 4096) block[at] = 1;
}

static void *replace_blocks(void *nanoseconds) {
  enum { LIVE = 1024, WARM_UP = 100000 };
  char *blocks[LIVE] = {0};
  uint64_t state = 1;
  double start = 0;
  for (long i = -WARM_UP; i < pairs; i++) {
    if (i == 0) start = now_ns();
    char **block = &blocks[next(&state) % LIVE];
    give(*block);
    *block = take(any_size(&state, size_bits));
    touch(*block, 1);
  }
  *(double *)nanoseconds = (now_ns() - start) / (double)pairs;
  return NULL;
}

// Even one worker is a new thread: glibc skips its locks in a program that has never had one.
static double mixed(long count) {
  pthread_t threads[2];
  double times[2] = {0};
  if (count < 1 || count > 2) quit(2, "1 or 2 threads");
  for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, replace_blocks, &times[i]);
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return (times[0] + times[1]) / (double)count;
}

static double first_touch(size_t size) {
  warm_up(size + size / 8);
  double start = now_ns();
  touch(take(size), size);
  return (now_ns() - start) / 1e6;
}

static double random_reads(size_t size) {
  enum { READS = 500000 };
  volatile char *block = take(size);
  touch(block, size);
  uint64_t state = 1;
  double start = now_ns();
  for (int i = 0; i < READS; i++) state += (uint64_t)block[next(&state) & (size - 1)];
  return (now_ns() - start) / READS;
}

static double resident_bytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) quit(77, "no /proc");
  char line[256];
  double kib = 0;
  while (fgets(line, sizeof line, status)) {
    if (strstr(line, "RssAnon:") || strstr(line, "HugetlbPages:")) {
      kib += strtod(strchr(line, ':') + 1, NULL);
    }
  }
  fclose(status);
  return kib * 1024;
}

static double held(void) {
  enum { LIVE = 256 << 20, MOST = 1 << 14 };
  static struct {
    char *at;
    size_t size;
  } blocks[MOST];
  size_t count = 0;
  size_t live = 0;
  uint64_t state = 1;
  double before = resident_bytes();
  for (long i = 0; i < pairs; i++) {
    size_t size = any_size(&state, 22);
    while (count > 0 && (live + size > LIVE || count == MOST)) {
      size_t victim = next(&state) % count;
      give(blocks[victim].at);
      live -= blocks[victim].size;
      blocks[victim] = blocks[--count];
    }
    blocks[count].at = take(size);
    touch(blocks[count].at, size);
    live += blocks[count++].size = size;
  }
  return (resident_bytes() - before) / LIVE;
}

int main(int argc, char **argv) {
  if (argc < 4) quit(2, "usage: native WORK SOURCE AMOUNT [THREADS BITS]");
  const char *work = argv[1];
  const char *source = argv[2];
  pairs = strtol(argv[3], NULL, 10);
  size_bits = (unsigned)strtoul(argv[argc - 1], NULL, 10);
  size_t size = (size_t)pairs << 20;
  take = strcmp(source, "mapmoor") == 0        ? mapmoor_take
         : strcmp(source, "hugetlb") == 0      ? hugetlb_take
         : strcmp(source, "small") == 0        ? small_take
         : strcmp(source, "libhugetlbfs") == 0 ? libhugetlbfs_take
                                               : malloc;
  give = take == mapmoor_take ? mapmoor_give : free;
  printf("%f\n", strcmp(work, "mixed") == 0   ? mixed(strtol(argv[argc - 2], NULL, 10))
                 : strcmp(work, "touch") == 0 ? first_touch(size)
                 : strcmp(work, "read") == 0  ? random_reads(size)
                                              : held());
  return 0;
}
