// Takes one sample of one allocator.
//
//   native mixed SOURCE PAIRS THREADS BITS   ns to free a block and allocate one below 2^BITS
//   native passed SOURCE PAIRS               ns for a small block that another thread frees
//   native grow SOURCE MIB                   ms to grow from 8 MiB by 4, touching what is new
//   native touch SOURCE MIB                  ms to allocate and write to every 4 KiB
//   native read SOURCE MIB                   ns for a random read that depends on the one before
//   native held SOURCE PAIRS                 resident bytes for each live byte, of 256 MiB
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <mapmoor.h>

#include "sample.h"

static bool is_ours;
static void *(*other_take)(size_t size);  // NULL for malloc.
static long pairs;
static unsigned size_bits;

// Each allocator is called as a program would call it: directly, and with its result checked.
static inline void *take(size_t size) {
  void *block;
  if (is_ours) {
    if (mapmoor_hugepage_alloc(size, 0, NULL, &block) != MAPMOOR_OK) quit(1, mapmoor_last_error());
    return block;
  }
  block = other_take ? other_take(size) : malloc(size);
  if (!block) quit(1, "malloc failed");
  return block;
}

static inline void give(void *block) {
  if (!is_ours) {
    free(block);
  } else if (mapmoor_hugepage_free(block) != MAPMOOR_OK) {
    quit(1, mapmoor_last_error());
  }
}

static void *resize(void *block, size_t size) {
  if (!is_ours) return realloc(block, size);
  if (mapmoor_hugepage_realloc(block, size, &block) != MAPMOOR_OK) quit(1, mapmoor_last_error());
  return block;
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

// Even when told to use huge pages, the peers leave parts of a small heap on small ones.
static void collapse_around(char *const *blocks, size_t count) {
  enum { COLLAPSE = 25, PAGE = 2 << 20 };
  for (size_t i = 0; i < count && getenv("EXPECT_HUGE_PAGES"); i++) {
    madvise(blocks[i] - (uintptr_t)blocks[i] % PAGE, PAGE, COLLAPSE);
  }
}

enum { LIVE = 1024, WARM_UP = 100000 };

static inline void replace(char **blocks, uint64_t state, long count) {
  for (long i = 0; i < count; i++) {
    char **block = &blocks[next(&state) % LIVE];
    give(*block);
    *block = take(any_size(&state, size_bits));
    touch(*block, 1);
  }
}

static void *replace_blocks(void *nanoseconds) {
  char *blocks[LIVE] = {0};
  replace(blocks, 1, WARM_UP);
  collapse_around(blocks, LIVE);
  double start = now_ns();
  replace(blocks, 2, pairs);
  *(double *)nanoseconds = (now_ns() - start) / (double)pairs;
  check_pages();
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

// Blocks go from thread to thread in batches, so that the queue itself costs little.
enum { BATCH = 256, BATCHES = 16 };
static char *queue[BATCHES][BATCH];
static _Alignas(128) atomic_long filled;
static _Alignas(128) atomic_long emptied;

static void *free_batches(void *unused) {
  for (long batch = 0; batch < pairs / BATCH; emptied = ++batch) {
    while (filled == batch) sched_yield();
    for (int i = 0; i < BATCH; i++) give(queue[batch % BATCHES][i]);
  }
  return unused;
}

static double passed(void) {
  pthread_t consumer = 0;
  pthread_create(&consumer, NULL, free_batches, NULL);
  uint64_t state = 1;
  const long batches = pairs / BATCH;
  const long warm_ups = BATCHES + batches / 8;
  double start = 0;
  for (long batch = 0; batch < batches; filled = ++batch) {
    if (batch == warm_ups) {
      for (int i = 0; i < BATCHES; i++) collapse_around(queue[i], BATCH);
      check_pages();
      start = now_ns();
    }
    while (batch - emptied == BATCHES) sched_yield();
    for (int i = 0; i < BATCH; i++) {
      queue[batch % BATCHES][i] = take(any_size(&state, 10));
      touch(queue[batch % BATCHES][i], 1);
    }
  }
  pthread_join(consumer, NULL);
  return (now_ns() - start) / (double)((batches - warm_ups) * BATCH);
}

static double grow(size_t limit) {
  enum { FIRST = 8 << 20, STEP = 4 << 20 };
  warm_up(limit * 2);
  char *block = take(FIRST);
  touch(block, FIRST);
  double start = now_ns();
  for (size_t size = FIRST; size < limit; size += STEP) {
    block = resize(block, size + STEP);
    if (!block) quit(1, "realloc failed");
    touch(block + size, STEP);
  }
  double time = (now_ns() - start) / 1e6;
  check_pages();
  give(block);
  return time;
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

static double held(void) {
  enum { LIVE = 256 << 20, MOST = 1 << 14 };
  static struct {
    char *at;
    size_t size;
  } blocks[MOST];
  size_t count = 0;
  size_t live = 0;
  uint64_t state = 1;
  double before = private_bytes();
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
  return (private_bytes() - before) / LIVE;
}

int main(int argc, char **argv) {
  if (argc < 4) quit(2, "usage: native WORK SOURCE AMOUNT [THREADS BITS]");
  const char *work = argv[1];
  const char *source = argv[2];
  pairs = strtol(argv[3], NULL, 10);
  size_bits = (unsigned)strtoul(argv[argc - 1], NULL, 10);
  size_t size = (size_t)pairs << 20;
  is_ours = strcmp(source, "mapmoor") == 0;
  other_take = strcmp(source, "hugetlb") == 0        ? hugetlb_take
               : strcmp(source, "small") == 0        ? small_take
               : strcmp(source, "libhugetlbfs") == 0 ? libhugetlbfs_take
                                                     : NULL;
  printf("%f\n", strcmp(work, "mixed") == 0    ? mixed(strtol(argv[argc - 2], NULL, 10))
                 : strcmp(work, "passed") == 0 ? passed()
                 : strcmp(work, "grow") == 0   ? grow(size)
                 : strcmp(work, "touch") == 0  ? first_touch(size)
                 : strcmp(work, "read") == 0   ? random_reads(size)
                                               : held());
  return 0;
}
