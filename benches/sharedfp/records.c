// One sample of MPI I/O, from open to close. It is plain MPI, and knows nothing of mapmoor.
//
// usage: records shared|ordered|pwrite RECORD_BYTES FILE_BYTES [RUNS]   prints MB/s
//        records open COUNT AT_ONCE [RUNS]                              prints µs for each
//
// "pwrite" has no MPI I/O and no shared pointer: the ranks' records take turns in the file. Every
// run's file is checked. The sample is the median of the runs.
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

static MPI_File open_file(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  return file;
}

static void write_records(const char *how, char *record, int size, long each) {
  struct label *label = (struct label *)record;
  *label = (struct label){rank, 0};
  if (strcmp(how, "pwrite") == 0) {
    int fd = open(path, O_CREAT | O_WRONLY, 0600);
    for (; label->number < each; label->number++) {
      REQUIRE(pwrite(fd, record, size, ((off_t)label->number * ranks + rank) * size) == size);
    }
    close(fd);
    return;
  }
  int is_ordered = strcmp(how, "ordered") == 0;
  REQUIRE(is_ordered || strcmp(how, "shared") == 0);
  MPI_File file = open_file();
  for (; label->number < each; label->number++) {
    (is_ordered ? MPI_File_write_ordered : MPI_File_write_shared)(file, record, size, MPI_BYTE,
                                                                  MPI_STATUS_IGNORE);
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
  char *record = pattern(rank, size);
  double start = now();
  write_records(how, record, (int)size, each);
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
    for (long i = 0; i < at_once; i++) files[i] = open_file();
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
