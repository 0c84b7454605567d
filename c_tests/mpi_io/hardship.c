// Processes in unusual conditions, in which stock MPI works. What a case takes away stays away.
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"

// Makes a system call fail for good, if its second argument is from `least` to `most`.
static void forbid(int call, unsigned least, unsigned most, int error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
      BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, least),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, most - least, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void append_ranks(int mode) {
  int seen = 0;
  MPI_File file = open_with(MPI_COMM_WORLD, "out", mode);
  OK(MPI_File_get_amode(file, &seen));
  EXPECT_EQ(seen, mode);
  OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
}

static void expect_working_files(void) {
  int records[64] = {0};
  append_ranks(MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  EXPECT_EQ(slurp("out", NULL, 0), ranks * sizeof(int));
  append_ranks(MPI_MODE_WRONLY | MPI_MODE_APPEND);
  EXPECT_EQ(slurp("out", records, sizeof records), 2 * sizeof(int) * ranks);
  for (int i = 0; i < 2 * ranks; i++) EXPECT_EQ(records[i], i % ranks);
}

static void one_rank_has_no_ofd_locks(void) {
  if (rank == ranks - 1) forbid(SYS_fcntl, F_OFD_GETLK, F_OFD_SETLKW, EINVAL);
  expect_working_files();
}

static void no_rank_has_memfd(void) {
  forbid(SYS_memfd_create, 0, -1U, ENOSYS);
  expect_working_files();
}

static void one_rank_has_no_proc(void) {
  if (rank == 0) {
    bool is_private =
        unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    if (!is_private || mount("none", "/proc", "tmpfs", 0, NULL) != 0) {
      skip("it needs a private mount namespace");
    }
  }
  expect_working_files();
}

// The host's own descriptor takes the first that is free, and no other may lead to the file.
static void standard_descriptors_stay_free(void) {
  struct stat data, standard;
  int saved[3], taken = 0;
  for (int fd = 0; fd < 3; fd++) saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
  MPI_File first = create("first");  // The host has loaded and opened all that it keeps.
  for (int fd = 0; fd < 3; fd++) close(fd);
  MPI_File file = create("out");
  stat("out", &data);
  for (int fd = 0; fd < 3; fd++) {
    taken += fstat(fd, &standard) == 0 && standard.st_ino == data.st_ino;
  }
  MPI_File_close(&file);
  for (int fd = 0; fd < 3; fd++) dup2(saved[fd], fd);
  EXPECT(taken <= 1);
  OK(MPI_File_close(&first));
}

// The cancellation is pending during the write, so it would act at the first system call.
static void *write_while_cancelled(void *file) {
  pthread_cancel(pthread_self());
  MPI_File_write_shared(*(MPI_File *)file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
  pthread_testcancel();
  return NULL;
}

static void cancelled_thread_finishes_its_write(void) {
  pthread_t thread;
  void *result = NULL;
  MPI_File file = create("out");
  OK(pthread_create(&thread, NULL, write_while_cancelled, &file));
  OK(pthread_join(thread, &result));
  EXPECT(result == PTHREAD_CANCELED);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), ranks);
}

const struct test_case hardship_cases[] = {
    CASE(one_rank_has_no_ofd_locks),
    CASE(no_rank_has_memfd),
    CASE(one_rank_has_no_proc),
    CASE(standard_descriptors_stay_free),
    CASE(cancelled_thread_finishes_its_write),
    {0},
};
