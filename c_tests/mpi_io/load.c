// Many threads, many files and many opens.
#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "harness.h"

enum { THREADS = 3, RECORDS = 300 };

struct writer {
  pthread_t thread;
  int id;
  MPI_File common, own;
};

static void *write_records(void *argument) {
  const struct writer *writer = argument;
  for (int i = 0; i < RECORDS; i++) {
    int record[2] = {writer->id, i};
    OK(MPI_File_write_shared(writer->common, record, 2, MPI_INT, MPI_STATUS_IGNORE));
    if (i % 10 == 0) OK(MPI_File_write_ordered(writer->own, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  }
  return NULL;
}

// All threads write one file, and each makes collective calls on another at the same time.
static void threads_write_at_once(void) {
  static const char *const names[THREADS] = {"a", "b", "c"};
  struct writer writers[THREADS];
  int level = 0;
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE) {
    skip("it needs MPI_THREAD_MULTIPLE, which the group `load` asks for");
    return;
  }
  MPI_File common = create("common");
  for (int i = 0; i < THREADS; i++) {
    writers[i] =
        (struct writer){.id = rank * THREADS + i, .common = common, .own = create(names[i])};
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_create(&writers[i].thread, NULL, write_records, &writers[i]);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(writers[i].thread, NULL);
  OK(MPI_File_close(&common));

  long size = ranks * (long)sizeof(int[THREADS][RECORDS][2]);
  int *ints = calloc(size, 1);
  for (int i = 0; i < THREADS; i++) {
    OK(MPI_File_close(&writers[i].own));
    EXPECT_EQ(slurp(names[i], ints, size), ranks * sizeof(int[RECORDS / 10]));
    for (int at = 0; at < ranks * RECORDS / 10; at++) EXPECT_EQ(ints[at], at % ranks);
  }
  EXPECT_EQ(slurp("common", ints, size), size);
  for (int i = 0; i < THREADS; i++) {
    int seen = 0;
    for (long at = 0; at < size / (long)sizeof(int); at += 2) {
      if (ints[at] == writers[i].id) EXPECT_EQ(ints[at + 1], seen++);
    }
    EXPECT_EQ(seen, RECORDS);
  }
  free(ints);
}

static void many_files_at_once(void) {
  enum { FILES = 300 };
  static const char data[FILES];
  MPI_File files[FILES];
  // Too few for two descriptors a file.
  struct rlimit usual;
  getrlimit(RLIMIT_NOFILE, &usual);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILES + 150, usual.rlim_max});
  for (int i = 0; i < FILES; i++) {
    char name[20];
    snprintf(name, sizeof name, "%d", i);
    files[i] = create(name);
    OK(MPI_File_write_shared(files[i], data, i, MPI_BYTE, MPI_STATUS_IGNORE));
  }
  barrier();
  for (int i = 0; i < FILES; i++) {
    MPI_Offset offset = -1;
    OK(MPI_File_get_position_shared(files[i], &offset));
    EXPECT_EQ(offset, i * ranks);
    OK(MPI_File_close(&files[i]));
  }
  setrlimit(RLIMIT_NOFILE, &usual);
}

static long entries_in(const char *path) {
  long count = 0;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static long lines_in(const char *path) {
  long count = 0;
  FILE *file = fopen(path, "r");
  for (int c = 0; c != EOF; c = getc(file)) count += c == '\n';
  fclose(file);
  return count;
}

static void reopen(long times) {
  enum { BATCHES = 4 };
  MPI_File files[BATCHES][BALLAST];
  for (long done = 0; done < times; done += (long)BATCHES * BALLAST) {
    for (int i = 0; i < BATCHES; i++) open_ballast(files[i]);
    for (int i = 0; i < BATCHES; i++) close_ballast(files[i]);
  }
  barrier();
}

// Some hosts leak memory of their own, so it is the script that judges the figure.
static void opens_leak_nothing(void) {
  enum { PERIODS = 5 };
  long opens = setting("LEAK_OPENS", 2000);
  reopen(100);
  long descriptors = entries_in("/proc/self/fd"), mappings = lines_in("/proc/self/maps");
  // The host's pools grow now and then, but a leak shows in every period.
  long heap = LONG_MAX;
  for (int period = 0; period < PERIODS; period++) {
    long before = (long)mallinfo2().uordblks;
    reopen(opens / PERIODS);
    long growth = ((long)mallinfo2().uordblks - before) * PERIODS;
    if (growth < heap) heap = growth;
  }
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
  EXPECT(lines_in("/proc/self/maps") < mappings + 20);
  EXPECT_EQ(entries_in("."), 3);
  heap = sum(heap);
  if (rank == 0) printf("bytes kept for each open: %ld\n", heap / ranks / opens);
}

const struct test_case load_cases[] = {
    CASE(threads_write_at_once),
    CASE(many_files_at_once),
    CASE(opens_leak_nothing),
    {0},
};
