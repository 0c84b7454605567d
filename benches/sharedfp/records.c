// One sample of MPI I/O, from open to close. It is plain MPI, and knows nothing of mapmoor.
//
// usage: records WAY RECORD_BYTES FILE_BYTES [RUNS]   prints MB/s
//        records open COUNT AT_ONCE [RUNS]            prints µs for each
//
// The ways are listed at `enum way`. Every run's file is checked. The sample is the median of the
// runs.
#include <fcntl.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

static const char path[] = "records.out";
static int rank, ranks;

enum way {
  SHARED,
  ORDERED,
  PWRITE,       // No MPI I/O: the ranks' records take turns in the file.
  INTERLEAVED,  // The same places, with write_at.
  SCATTERED,    // The same places again, in a shuffled order.
  AT,           // From here on, each rank has a region of its own.
  WRITE,
  AT_ALL,
  REREAD,  // A read_at follows each write_at.
  WAYS
};
static const char *const way_names[WAYS] = {
    "shared", "ordered", "pwrite", "interleaved", "scattered", "at", "write", "at_all", "reread"};

static void fail(const char *what) {
  fprintf(stderr, "failed: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// A record is its writer, its number, and then its writer's pattern.
struct label {
  uint32_t rank, number;
};

static char *pattern(int writer, long size) {
  char *bytes = malloc(size);
  for (long i = 0; i < size; i++) bytes[i] = (char)(1 + (i + writer) % 251);
  return bytes;
}

static void verify(long size, long each) {
  FILE *file = fopen(path, "rb");
  char *record = malloc(size), *expected = pattern(0, size + ranks);
  uint32_t *seen = calloc(ranks, sizeof *seen);
  REQUIRE(file);
  for (long i = 0; i < each * ranks; i++) {
    struct label label;
    REQUIRE(fread(record, size, 1, file) == 1);
    memcpy(&label, record, sizeof label);
    REQUIRE(label.rank < (uint32_t)ranks && label.number == seen[label.rank]++);
    REQUIRE(label.number < each);
    REQUIRE(
        !memcmp(record + sizeof label, expected + label.rank + sizeof label, size - sizeof label));
  }
  REQUIRE(getc(file) == EOF);
  fclose(file);
  free(record);
  free(expected);
  free(seen);
}

static MPI_File open_file(int access) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | access, MPI_INFO_NULL, &file);
  return file;
}

static void write_with_pwrite(char *record, int size, long each) {
  struct label *label = (struct label *)record;
  int fd = open(path, O_CREAT | O_WRONLY, 0600);
  for (label->number = 0; label->number < each; label->number++) {
    REQUIRE(pwrite(fd, record, size, ((off_t)label->number * ranks + rank) * size) == size);
  }
  close(fd);
}

#define DATA record, size, MPI_BYTE, MPI_STATUS_IGNORE

static void write_records(enum way way, char *record, int size, long each) {
  struct label *label = (struct label *)record;
  MPI_File file = open_file(way == REREAD ? MPI_MODE_RDWR : MPI_MODE_WRONLY);
  if (way == WRITE) MPI_File_seek(file, rank * each * size, MPI_SEEK_SET);
  for (long i = 0; i < each; i++) {
    // A large prime visits each number once.
    long number = way == SCATTERED ? i * 2147483647 % each : i;
    MPI_Offset offset = size * (way < AT ? number * ranks + rank : rank * each + number);
    label->number = number;
    if (way == SHARED) {
      MPI_File_write_shared(file, DATA);
    } else if (way == ORDERED) {
      MPI_File_write_ordered(file, DATA);
    } else if (way == WRITE) {
      MPI_File_write(file, DATA);
    } else if (way == AT_ALL) {
      MPI_File_write_at_all(file, offset, DATA);
    } else {
      MPI_File_write_at(file, offset, DATA);
    }
    if (way == REREAD) MPI_File_read_at(file, offset, DATA);
  }
  MPI_File_close(&file);
}

static double now(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

static double throughput(const char *how, long size, long total) {
  long each = total / size / ranks;
  REQUIRE(size >= (long)sizeof(struct label) && each > 0);
  enum way way = 0;
  while (way < WAYS && strcmp(how, way_names[way]) != 0) way++;
  REQUIRE(way < WAYS);
  char *record = pattern(rank, size);
  ((struct label *)record)->rank = rank;
  double start = now();
  if (way == PWRITE) {
    write_with_pwrite(record, (int)size, each);
  } else {
    write_records(way, record, (int)size, each);
  }
  double seconds = now() - start;
  free(record);
  if (rank == 0) {
    verify(size, each);
    unlink(path);
  }
  return (double)(each * size * ranks) / seconds / 1e6;
}

static double reopen(long count, long at_once) {
  MPI_File files[100];
  REQUIRE(at_once > 0 && at_once <= 100 && count % at_once == 0);
  double start = now();
  for (long done = 0; done < count; done += at_once) {
    for (long i = 0; i < at_once; i++) files[i] = open_file(MPI_MODE_WRONLY);
    for (long i = 0; i < at_once; i++) MPI_File_close(&files[i]);
  }
  double seconds = now() - start;
  if (rank == 0) unlink(path);
  MPI_Barrier(MPI_COMM_WORLD);
  return seconds / (double)count * 1e6;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  enum { MAX_RUNS = 99 };
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  int is_open = argc > 3 && strcmp(argv[1], "open") == 0;
  long runs = argc > 4 ? atol(argv[4]) : 3;
  REQUIRE(argc > 3 && runs > 0 && runs <= MAX_RUNS);

  // The first open loads libraries.
  reopen(1, 1);
  double samples[MAX_RUNS];
  for (long run = 0; run < runs; run++) {
    samples[run] = is_open ? reopen(atol(argv[2]), atol(argv[3]))
                           : throughput(argv[1], atol(argv[2]), atol(argv[3]));
  }
  qsort(samples, runs, sizeof *samples, ascending);
  if (rank == 0) printf("%g\n", samples[runs / 2]);
  MPI_Finalize();
}
