// What these programs share: leaving early, a clock, random numbers, warming up and page counts.
#ifndef SAMPLE_H
#define SAMPLE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static inline void quit(int code, const char *reason) {
  fprintf(stderr, "%s\n", reason);
  exit(code);
}

static inline double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline uint32_t next(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*state >> 32);
}

// A virtual machine may hand free memory back to its host within seconds, after which its first use
// is many times slower. Using and freeing some just before a sample keeps that out of the figure.
static inline void warm_up(size_t size) {
  char *block =
      (char *)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) quit(1, "no memory to warm up");
  madvise(block, size, MADV_HUGEPAGE);
  for (size_t at = 0; at < size; at += 4096) block[at] = 1;
  munmap(block, size);
}

// The sum of the fields of this process's memory whose names hold `name`, in bytes.
static inline double memory_named(const char *name) {
  FILE *fields = fopen("/proc/self/smaps_rollup", "r");
  if (!fields) quit(77, "no /proc");
  char line[256];
  double kib = 0;
  while (fgets(line, sizeof line, fields)) {
    if (strstr(line, name)) kib += strtod(strchr(line, ':') + 1, NULL);
  }
  fclose(fields);
  return kib * 1024;
}

static inline double private_bytes(void) {
  return memory_named("Anonymous:") + memory_named("_Hugetlb:");
}

// With EXPECT_HUGE_PAGES set, a sample counts only if most private memory is on huge pages now.
static inline void check_pages(void) {
  double huge = memory_named("AnonHugePages:") + memory_named("_Hugetlb:");
  if (!getenv("EXPECT_HUGE_PAGES") || huge >= private_bytes() * 2 / 3) return;
  fprintf(stderr, "only %.0f%% of its memory is on huge pages\n", 100 * huge / private_bytes());
  exit(77);
}

#endif  // SAMPLE_H
