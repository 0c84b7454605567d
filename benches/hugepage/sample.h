// What the programs here share: leaving early, a clock, random numbers and a warm-up.
#ifndef SAMPLE_H
#define SAMPLE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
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

#endif  // SAMPLE_H
