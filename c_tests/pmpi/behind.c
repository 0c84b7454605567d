// When pending records reach the file, and who is told if they cannot. The group is "fix".
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layer_cases.h"

int open_hinted(const char *path, const char *hint, MPI_File *file) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mapmoor_write_behind", hint);
  int error = MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, info, file);
  MPI_Info_free(&info);
  return class_of(error);
}

MPI_File create_behind(const char *path) {
  MPI_File file = MPI_FILE_NULL;
  OK(open_hinted(path, " True", &file));
  return file;
}

// Queues a record at the end of the file, and gives the size that the file lacks so far.
static long queue(MPI_File file) {
  OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
  long before = slurp("out", NULL, 0);
  OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(slurp("out", NULL, 0), before);
  return before + ranks * (long)sizeof(int);
}

#define FLUSHES(call)                       \
  do {                                      \
    long size = queue(file);                \
    OK(call);                               \
    EXPECT_EQ(slurp("out", NULL, 0), size); \
  } while (0)

static void control_calls_flush(void) {
  MPI_Offset offset = 0;
  MPI_File file = create_behind("out");
  FLUSHES(MPI_File_sync(file));
  FLUSHES(MPI_File_get_size(file, &offset));
  EXPECT_EQ(offset, 2 * sizeof(int) * ranks);
  FLUSHES(MPI_File_seek(file, 0, MPI_SEEK_END));
  FLUSHES(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  FLUSHES(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
  FLUSHES(MPI_File_preallocate(file, 1));
  FLUSHES(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_set_atomicity(file, 0));
  queue(file);
  OK(MPI_File_set_size(file, 1));
  FLUSHES(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), 1 + ranks * sizeof(int));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DATA &byte, 1, MPI_BYTE
#define AND_WAIT(call) (call || MPI_Wait(&request, &status))
#define ALL_FORMS_FLUSH(verb, c)                                               \
  OK(MPI_File_seek(file, 0, MPI_SEEK_SET));                                    \
  FLUSHES(MPI_File_##verb##c(file, DATA, &status));                            \
  FLUSHES(MPI_File_##verb##_all##c(file, DATA, &status));                      \
  FLUSHES(MPI_File_##verb##_at##c(file, rank, DATA, &status));                 \
  FLUSHES(MPI_File_##verb##_at_all##c(file, rank, DATA, &status));             \
  FLUSHES(AND_WAIT(MPI_File_i##verb##c(file, DATA, &request)));                \
  FLUSHES(AND_WAIT(MPI_File_i##verb##_all##c(file, DATA, &request)));          \
  FLUSHES(AND_WAIT(MPI_File_i##verb##_at##c(file, rank, DATA, &request)));     \
  FLUSHES(AND_WAIT(MPI_File_i##verb##_at_all##c(file, rank, DATA, &request))); \
  FLUSHES(MPI_File_##verb##_all_begin##c(file, DATA) ||                        \
          MPI_File_##verb##_all_end(file, &byte, &status));                    \
  FLUSHES(MPI_File_##verb##_at_all_begin##c(file, rank, DATA) ||               \
          MPI_File_##verb##_at_all_end(file, &byte, &status))
// NOLINTEND(bugprone-macro-parentheses)

static void other_reads_and_writes_flush(void) {
  char byte = 0;
  MPI_Status status;
  MPI_Request request;
  MPI_File file = create_behind("out");
  FLUSHES(MPI_File_read_shared(file, DATA, &status));
  FLUSHES(MPI_File_read_ordered(file, DATA, &status));
  ALL_FORMS_FLUSH(read, );
  ALL_FORMS_FLUSH(write, );
#if MPI_VERSION >= 4
  ALL_FORMS_FLUSH(read, _c);
  ALL_FORMS_FLUSH(write, _c);
#endif
  OK(MPI_File_close(&file));
}

static void atomic_mode_and_holes_write_direct(void) {
  MPI_Datatype every_other;
  MPI_Type_create_resized(MPI_INT, 0, 8, &every_other);
  MPI_Type_commit(&every_other);
  MPI_File file = create_behind("out");
  OK(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(slurp("out", NULL, 0), 4 * ranks);
  OK(MPI_File_set_atomicity(file, 0));
  OK(MPI_File_set_view(file, 100, MPI_INT, every_other, "native", MPI_INFO_NULL));
  OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(slurp("out", NULL, 0), 100 + 8 * ranks - 4);
  OK(MPI_File_close(&file));
  MPI_Type_free(&every_other);
}

static int handled, handled_class;

static void note_error(MPI_File *file, int *error, ...) {
  (void)file;
  handled++;
  handled_class = class_of(*error);
}

static void late_error_reaches_every_handler(void) {
  enum { SYNC, CLOSE, WRITE_AFTER_QUERY, CLOSE_AFTER_QUERY, WAYS };
  MPI_Errhandler handler;
  MPI_File_create_errhandler(note_error, &handler);
  EXPECT(rank != 0 || symlink("/dev/full", "full") == 0);
  barrier();
  for (int way = 0; way < WAYS; way++) {
    MPI_File file = create_behind("full");
    OK(MPI_File_set_errhandler(file, handler));
    handled = 0;
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    barrier();
    if (way >= WRITE_AFTER_QUERY) OK(MPI_File_get_size(file, &(MPI_Offset){0}));
    barrier();
    int error = way == SYNC ? MPI_File_sync(file)
                : way == WRITE_AFTER_QUERY
                    ? MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE)
                    : MPI_File_close(&file);
    EXPECT_EQ(class_of(error), MPI_ERR_NO_SPACE);
    EXPECT(handled > 0 && handled_class == MPI_ERR_NO_SPACE);
    barrier();
    if (file != MPI_FILE_NULL) MPI_File_close(&file);
  }
  MPI_Errhandler_free(&handler);
}

static void bad_hint_fails_in_all_ranks(void) {
  MPI_File file = MPI_FILE_NULL;
  EXPECT_EQ(open_hinted("out", "perhaps", &file), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(open_hinted("out", rank ? "1" : "0", &file), MPI_ERR_NOT_SAME);
  EXPECT(file == MPI_FILE_NULL);
  EXPECT(access("out", F_OK) != 0);
}

static void count_may_pass_an_int(void) {
#if MPI_VERSION >= 4
  const MPI_Count size = 3LL << 30;
  void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Status status;
  MPI_Count count = 0;
  EXPECT(rank != 0 || symlink("/dev/null", "null") == 0);
  barrier();
  MPI_File file = create_behind("null");
  OK(MPI_File_write_shared_c(file, zeros, size, MPI_BYTE, &status));
  OK(MPI_Get_count_c(&status, MPI_BYTE, &count));
  EXPECT_EQ(count, size);
  EXPECT_EQ(position(file), ranks * size);
  OK(MPI_File_close(&file));
  munmap(zeros, size);
#else
  skip("this MPI has no large-count forms");
#endif
}

const struct test_case fix_cases[] = {
    CASE(control_calls_flush),
    CASE(other_reads_and_writes_flush),
    CASE(atomic_mode_and_holes_write_direct),
    CASE(late_error_reaches_every_handler),
    CASE(bad_hint_fails_in_all_ranks),
    CASE(count_may_pass_an_int),
    {0},
};
