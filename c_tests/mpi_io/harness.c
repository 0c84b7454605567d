// usage: cases [GROUP | CASE | -CASE]...   `groups` below lists the groups.
// Prints "CASE: passed", "failed" or "skipped" for each. One that takes CASE_SECONDS has "hung".
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int rank, ranks;
static long failures;
static const char *skipped;
static char last_words[100];

void expect_eq(long long actual, long long expected, const char *what, const char *file, int line) {
  if (actual != expected && __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED) < 5) {
    fprintf(stderr, "%s:%d: in rank %d, %s is %lld, not %lld\n", file, line, rank, what, actual,
            expected);
  }
}

bool has_failed(void) { return sum(failures) > 0; }

void skip(const char *reason) { skipped = reason; }

long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtol(text, NULL, 10) : otherwise;
}

MPI_File open_with(MPI_Comm comm, const char *path, int mode) {
  MPI_File file = MPI_FILE_NULL;
  OK(MPI_File_open(comm, path, mode, MPI_INFO_NULL, &file));
  return file;
}

MPI_File create(const char *path) {
  return open_with(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR);
}

void open_ballast(MPI_File files[BALLAST]) {
  for (int i = 0; i < BALLAST; i++) files[i] = create("out");
}

void close_ballast(MPI_File files[BALLAST]) {
  for (int i = 0; i < BALLAST; i++) OK(MPI_File_close(&files[i]));
}

MPI_Offset position(MPI_File file) {
  MPI_Offset offset = -1;
  barrier();
  OK(MPI_File_get_position_shared(file, &offset));
  barrier();
  return offset;
}

int class_of(int error) {
  int class = -1;
  MPI_Error_class(error, &class);
  return class;
}

int bytes_in(const MPI_Status *status) {
  int bytes = -1;
  OK(MPI_Get_count(status, MPI_BYTE, &bytes));
  return bytes;
}

long slurp(const char *path, void *into, long room) {
  struct stat facts = {0};
  barrier();
  int fd = open(path, O_RDONLY);
  EXPECT(fstat(fd, &facts) == 0 && read(fd, into, room) >= 0);
  close(fd);
  barrier();
  return facts.st_size;
}

void plant(const char *path, const void *bytes, long size) {
  if (rank == 0) {
    int fd = open(path, O_CREAT | O_TRUNC | O_WRONLY, 0600);
    EXPECT_EQ(write(fd, bytes, size), size);
    close(fd);
  }
  barrier();
}

long sum(long own) {
  long all = 0;
  MPI_Allreduce(&own, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  return all;
}

void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void give_up(int number) {
  (void)number;
  _exit(write(STDOUT_FILENO, last_words, strlen(last_words)) < 0 ? 2 : 1);
}

static bool passes(const struct test_case *test) {
  failures = 0;
  skipped = NULL;
  snprintf(last_words, sizeof last_words, "%s: hung\n", test->name);
  alarm(setting("CASE_SECONDS", 120));
  EXPECT(rank != 0 || mkdir(test->name, 0700) == 0);
  barrier();
  EXPECT_EQ(chdir(test->name), 0);
  double start = MPI_Wtime();
  test->run();
  EXPECT_EQ(chdir(".."), 0);
  bool passed = !has_failed();
  if (rank == 0 && passed && skipped) {
    printf("%s: skipped: %s\n", test->name, skipped);
  } else if (rank == 0) {
    printf("%s: %s in %.2f s\n", test->name, passed ? "passed" : "failed", MPI_Wtime() - start);
  }
  fflush(stdout);
  return passed;
}

static bool is_given(char **words, const char *prefix, const char *name) {
  size_t length = strlen(prefix);
  for (; name && *words; words++) {
    if (strncmp(*words, prefix, length) == 0 && strcmp(*words + length, name) == 0) return true;
  }
  return false;
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    const struct test_case *cases;
  } groups[] = {{"keep", keep_cases},   {"fix", fix_cases},     {"load", load_cases},
                {"model", model_cases}, {"rules", rule_cases},  {"modes", mode_cases},
                {NULL, lock_cases},     {NULL, hardship_cases}, {NULL, lone_cases}};
  int level = is_given(argv, "", "load") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, level, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  signal(SIGALRM, give_up);

  int ran = 0, passed = 0;
  for (size_t group = 0; group < sizeof groups / sizeof *groups; group++) {
    for (const struct test_case *test = groups[group].cases; test->name; test++) {
      bool is_named = is_given(argv, "", groups[group].name) || is_given(argv, "", test->name);
      if (is_named && !is_given(argv, "-", test->name)) {
        ran++;
        passed += passes(test);
      } else if (is_named && rank == 0) {
        printf("%s: skipped: left out of this suite\n", test->name);
      }
    }
  }
  MPI_Finalize();
  return ran == 0 || passed < ran;
}
