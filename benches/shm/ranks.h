// Forks a group of ranks, and times it.
#ifndef RANKS_H
#define RANKS_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SEGMENT_SIZE = 1 << 20 };

typedef struct job {
  int id, ranks, rounds;
  pthread_barrier_t barrier;
} job;

static inline void require(int condition, const char *what) {
  if (!condition) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
  }
}

static inline double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline void write_every_page(void *segment, int rank) {
  for (int at = rank; at < SEGMENT_SIZE; at += 4096) ((volatile char *)segment)[at] = 1;
}

// Gives the microseconds of one round. The time runs until every rank has ended, so memory that a
// contender never gives back is paid for too.
static inline double time_ranks(int ranks, int rounds, void (*body)(job *, int rank)) {
  const int access = PROT_READ | PROT_WRITE;
  job *shared = (job *)mmap(NULL, sizeof(job), access, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &attributes, ranks);
  shared->id = getpid(), shared->ranks = ranks, shared->rounds = rounds;

  const double start = microseconds();
  for (int rank = 0; rank < ranks; rank++) {
    if (fork() == 0) body(shared, rank), _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) require(status == 0, "a rank");
  return (microseconds() - start) / rounds;
}

#endif  // RANKS_H
