// What the tests of this folder share. Each changes its whole process, so each runs in a child.
#ifndef GUEST_H
#define GUEST_H

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { MIB = 1 << 20 };

// The exit status of a child, or 128 plus the signal that ended it.
static inline int status_of(pid_t child) {
  int status = 0;
  CHECK_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Forks a child that runs `body` and exits. The alarm only turns a hang into a failure.
static inline pid_t start(void (*body)(void)) {
  fflush(NULL);
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(100);
    body();
    exit(0);
  }
  return child;
}

#define RUN_IN_CHILD(test) (puts(#test), CHECK_EQ(status_of(start(test)), 0))

// Zeros that children share with their parent.
static inline void *shared_zeros(size_t size) {
  void *zeros = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(zeros != MAP_FAILED);
  return zeros;
}

// Makes a file that is one hole.
static inline void make_file(const char *path, off_t size) {
  int file = open(path, O_CREAT | O_TRUNC | O_WRONLY, 0644);
  CHECK(file >= 0 && ftruncate(file, size) == 0 && close(file) == 0);
}

static inline off_t size_of(const char *path) {
  struct stat facts;
  CHECK_EQ(stat(path, &facts), 0);
  return facts.st_size;
}

// A name for this test's group, which children inherit.
static char group[MAPMOOR_UNIQUE_NAME_SIZE];

static inline void name_the_group(void) { CHECK_OK(mapmoor_shm_unique_name(group, sizeof group)); }

// Opens "log" afresh, as one of so many ranks.
static inline mapmoor_sharedfp *open_log(uint32_t rank, uint32_t ranks, mapmoor_switch behind) {
  mapmoor_sharedfp_options options = {
      .struct_size = sizeof options, .flags = MAPMOOR_SHAREDFP_TRUNCATE, .write_behind = behind};
  mapmoor_sharedfp *log = NULL;
  CHECK_OK(mapmoor_sharedfp_open("log", group, rank, ranks, &options, &log));
  return log;
}

static inline mapmoor_shm *get_segment(uint32_t rank, uint32_t ranks, uint32_t backend) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .backend = backend};
  mapmoor_shm *shm = NULL;
  CHECK_OK(mapmoor_shm_get(group, rank, ranks, 4096, &options, &shm));
  return shm;
}

#endif  // GUEST_H
