// What programs rely on in any MPI's shared pointer.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static void every_record_gets_its_own_range(void) {
  enum { RECORDS = 2000 };
  MPI_File file = create("out");
  for (int i = 0; i < RECORDS; i++) {
    int record[2] = {rank, i};
    OK(MPI_File_write_shared(file, record, 2, MPI_INT, MPI_STATUS_IGNORE));
  }
  long size = ranks * (long)sizeof(int[RECORDS][2]);
  EXPECT_EQ(position(file), size);
  OK(MPI_File_close(&file));

  int(*records)[2] = calloc(size, 1);
  EXPECT_EQ(slurp("out", records, size), size);
  int own = 0;
  for (int i = 0; i < RECORDS * ranks; i++) {
    if (records[i][0] == rank) EXPECT_EQ(records[i][1], own++);
  }
  EXPECT_EQ(own, RECORDS);
  free(records);
}

// Small and large records, which may be written in different ways, in every mixture.
static void ordered_records_of_mixed_sizes(void) {
  static const int sizes[] = {0, 1, 512, 513, 5000};
  static char record[5000], expected[1 << 20], actual[1 << 20];
  long total = 0;
  MPI_File file = create("out");
  for (int round = 0; round < 125; round++) {
    for (int who = 0, digits = round; who < ranks; who++, digits /= 5) {
      int size = sizes[digits % 5], fill = 1 + (round * ranks + who) % 100;
      memset(expected + total, fill, size);
      total += size;
      if (who != rank) continue;
      MPI_Status status;
      OK(MPI_File_write_ordered(file, memset(record, fill, size), size, MPI_BYTE, &status));
      EXPECT_EQ(bytes_in(&status), size);
    }
  }
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", actual, sizeof actual), total);
  EXPECT_EQ(memcmp(actual, expected, total), 0);
}

static void append_starts_at_the_end(void) {
  char bytes[100] = "";
  plant("out", "abc", 3);
  MPI_File file = open_with(MPI_COMM_WORLD, "out", MPI_MODE_WRONLY | MPI_MODE_APPEND);
  EXPECT_EQ(position(file), 3);
  OK(MPI_File_write_ordered(file, &(char){(char)('d' + rank)}, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", bytes, sizeof bytes), 3 + ranks);
  for (int i = 0; i < 3 + ranks; i++) EXPECT_EQ(bytes[i], 'a' + i);
}

static void short_read_moves_by_the_whole_amount(void) {
  char bytes[11] = "";
  MPI_Status status;
  plant("in", "abcd", 4);
  MPI_File file = open_with(MPI_COMM_WORLD, "in", MPI_MODE_RDONLY);
  if (rank == ranks - 1) {
    OK(MPI_File_read_shared(file, bytes, 10, MPI_CHAR, &status));
    EXPECT_EQ(bytes_in(&status), 4);
    EXPECT_EQ(strcmp(bytes, "abcd"), 0);
  }
  EXPECT_EQ(position(file), 10);
  OK(MPI_File_close(&file));
}

static void mode_is_enforced(void) {
  char byte = 'y';
  plant("file", "x", 1);
  MPI_File file = open_with(MPI_COMM_WORLD, "file", MPI_MODE_RDONLY);
  EXPECT(MPI_File_write_shared(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("file", &byte, 1), 1);
  EXPECT_EQ(byte, 'x');
}

static void missing_file_is_named_as_such(void) {
  MPI_File file = MPI_FILE_NULL;
  int class = MPI_SUCCESS;
  MPI_Error_class(MPI_File_open(MPI_COMM_WORLD, "no", MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
                  &class);
  EXPECT_EQ(class, MPI_ERR_NO_SUCH_FILE);
}

static void one_split_call_at_a_time(void) {
  MPI_Status status;
  MPI_File file = create("out");
  OK(MPI_File_write_ordered_begin(file, &rank, 1, MPI_INT));
  EXPECT(MPI_File_write_ordered_begin(file, &rank, 1, MPI_INT) != MPI_SUCCESS);
  OK(MPI_File_write_ordered_end(file, &rank, &status));
  EXPECT_EQ(bytes_in(&status), sizeof(int));
  EXPECT_EQ(position(file), ranks * sizeof(int));
  OK(MPI_File_close(&file));
}

static void comm_self_has_its_own_pointer(void) {
  MPI_Offset offset = -1;
  int value = -1;
  char path[] = {(char)('a' + rank), 0};
  MPI_File file = open_with(MPI_COMM_SELF, path, MPI_MODE_CREATE | MPI_MODE_RDWR);
  OK(MPI_File_write_shared(file, &ranks, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_seek_shared(file, -(int)sizeof(int), MPI_SEEK_CUR));
  OK(MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_get_position_shared(file, &offset));
  EXPECT_EQ(value, rank);
  EXPECT_EQ(offset, 2 * sizeof(int));
  OK(MPI_File_close(&file));
}

static void file_outlives_its_communicator(void) {
  int order[100];
  MPI_Comm backwards;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
  MPI_File file = open_with(backwards, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY);
  MPI_Comm_free(&backwards);
  OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", order, sizeof order), ranks * sizeof(int));
  EXPECT_EQ(order[ranks - 1 - rank], rank);
}

// Rank 0 pairs up with ranks 1 and 2 in turn, twice with each.
static void pointer_starts_afresh_with_other_peers(void) {
  for (int round = 0; round < 6; round++) {
    MPI_Comm pair;
    MPI_Offset offset = -1;
    int size = 0, is_out = rank != 0 && rank != 1 + round / 2 % 2;
    MPI_Comm_split(MPI_COMM_WORLD, is_out ? rank : 0, rank, &pair);
    MPI_Comm_size(pair, &size);
    MPI_File file = open_with(pair, is_out ? "other" : "out", MPI_MODE_CREATE | MPI_MODE_RDWR);
    OK(MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    MPI_Barrier(pair);
    OK(MPI_File_get_position_shared(file, &offset));
    EXPECT_EQ(offset, size);
    OK(MPI_File_close(&file));
    MPI_Comm_free(&pair);
  }
}

static void external32_is_big_endian(void) {
  char bytes[100];
  int value = 'a' << 24 | 'b' << 16 | 'c' << 8 | 'd';
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL));
  OK(MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), ranks);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", bytes, sizeof bytes), 4 * ranks);
  EXPECT_EQ(memcmp(bytes + 4 * rank, "abcd", 4), 0);
}

// Rank 1 cannot come to the next call until rank 0, which waits in it, has matched its message.
static MPI_Request hold_up_rank_1(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  barrier();
  if (rank == 0) MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
  if (rank == 1) {
    usleep(20000);
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
  return request;
}

static void waiting_rank_keeps_messages_moving(void) {
  if (ranks < 2) {
    skip("it needs 2 ranks");
    return;
  }
  MPI_Request requests[5];
  MPI_Status statuses[5];
  char byte;
  requests[0] = hold_up_rank_1();
  MPI_File file = create("out");
  requests[1] = hold_up_rank_1();
  OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  requests[2] = hold_up_rank_1();
  OK(MPI_File_seek_shared(file, 1, MPI_SEEK_CUR));
  requests[3] = hold_up_rank_1();
  OK(MPI_File_read_ordered(file, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), ranks * sizeof(int) + 1 + ranks);
  requests[4] = hold_up_rank_1();
  OK(MPI_File_close(&file));
  OK(MPI_Waitall(5, requests, statuses));
}

const struct test_case keep_cases[] = {
    CASE(every_record_gets_its_own_range),
    CASE(ordered_records_of_mixed_sizes),
    CASE(append_starts_at_the_end),
    CASE(short_read_moves_by_the_whole_amount),
    CASE(mode_is_enforced),
    CASE(missing_file_is_named_as_such),
    CASE(one_split_call_at_a_time),
    CASE(comm_self_has_its_own_pointer),
    CASE(file_outlives_its_communicator),
    CASE(pointer_starts_afresh_with_other_peers),
    CASE(external32_is_big_endian),
    CASE(waiting_rank_keeps_messages_moving),
    {0},
};

// Rank 0's write must wait while rank 1 has locked one byte.
static void write_waits_for(off_t byte, bool is_atomic) {
  struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
  struct stat facts = {0};
  MPI_File file = create("out");
  OK(MPI_File_set_atomicity(file, is_atomic));
  int fd = open("out", O_RDWR);
  EXPECT(rank != 1 || fcntl(fd, F_OFD_SETLK, &lock) == 0);
  barrier();
  if (rank == 0) OK(MPI_File_write_shared(file, "abcd", 4, MPI_CHAR, MPI_STATUS_IGNORE));
  if (rank == 1) {
    usleep(100000);
    EXPECT(fstat(fd, &facts) == 0 && facts.st_size == 0);
  }
  close(fd);
  barrier();
  // The writer has let go again.
  fd = open("out", O_RDWR);
  EXPECT(fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);
  EXPECT(fstat(fd, &facts) == 0 && facts.st_size == 4);
  close(fd);
  OK(MPI_File_close(&file));
}

static void write_locks_the_file(void) { write_waits_for(1000, false); }
static void write_locks_its_range(void) { write_waits_for(3, false); }
static void atomic_write_locks_its_range(void) { write_waits_for(3, true); }

// Only the layer has these.
const struct test_case mode_cases[] = {{0}};

const struct test_case lock_cases[] = {
    CASE(write_locks_the_file),
    CASE(write_locks_its_range),
    CASE(atomic_write_locks_its_range),
    {0},
};
