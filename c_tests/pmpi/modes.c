// The write-behind values `all` and `relaxed`. The group is "modes"; MAPMOOR_WRITE_BEHIND says
// which.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layer_cases.h"

#define INT_AT(value) &(int){value}, 1, MPI_INT, MPI_STATUS_IGNORE
enum { INT = sizeof(int) };

static bool is_apart(void) { return setting("TWO_NODES", 0); }

// What the standard asks for between one rank's write and another's use of it, where that is
// needed.
static void hand_over(MPI_File file) {
  if (is_apart()) OK(MPI_File_sync(file));
  barrier();
  if (is_apart()) OK(MPI_File_sync(file));
}

static void independent_writes_wait(void) {
  int values[100];
  MPI_Request request;
  MPI_Status status;
  MPI_Offset offset = 0;
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_File_write_at(file, 4 * rank, &(int){4 * rank}, 1, MPI_INT, &status));
  EXPECT_EQ(bytes_in(&status), INT);
  OK(MPI_File_iwrite_at(file, 4 * rank + 1, &(int){4 * rank + 1}, 1, MPI_INT, &request));
  OK(MPI_Wait(&request, &status));
  EXPECT_EQ(bytes_in(&status), INT);
  OK(MPI_File_seek(file, 4 * rank + 2, MPI_SEEK_SET));
  OK(MPI_File_write(file, INT_AT(4 * rank + 2)));
  OK(MPI_File_write(file, INT_AT(4 * rank + 3)));
  OK(MPI_File_get_position(file, &offset));
  EXPECT_EQ(offset, 4 * rank + 4);
  EXPECT_EQ(slurp("out", NULL, 0), 0);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", values, sizeof values), 4 * ranks * INT);
  for (int i = 0; i < 4 * ranks; i++) EXPECT_EQ(values[i], i);
}

// The last rank makes its calls only once rank 0 is past them.
static void small_collective_writes_wait_for_nobody(void) {
  int values[100];
  MPI_Offset offset = 0;
  MPI_File file = create("out");
  if (rank == ranks - 1 && rank)
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  OK(MPI_File_write_ordered(file, INT_AT(rank)));
  if (!is_apart()) OK(MPI_File_write_at_all(file, (ranks + 1 + rank) * INT, INT_AT(-1)));
  if (rank == 0) {
    if (ranks > 1) MPI_Send(NULL, 0, MPI_INT, ranks - 1, 0, MPI_COMM_WORLD);
    OK(MPI_File_write_shared(file, INT_AT(ranks)));
    OK(MPI_File_get_position_shared(file, &offset));
    EXPECT_EQ(offset, (ranks + 1) * INT);
  }
  OK(MPI_File_close(&file));
  slurp("out", values, sizeof values);
  for (int i = 0; i <= ranks; i++) EXPECT_EQ(values[i], i);
}

static void ranks_overwrite_and_read_in_turn(void) {
  static int large[1 << 16];
  MPI_Offset size = 0;
  MPI_File file = create("out");
  for (int turn = 0; turn < (is_apart() ? 12 : 300); turn++) {
    int seen = -1;
    if (turn % ranks == rank && turn % 5 == 4) {
      OK(MPI_File_read_at(file, 0, &seen, 1, MPI_INT, MPI_STATUS_IGNORE));
      EXPECT_EQ(seen, turn - 1);
      OK(MPI_File_get_size(file, &size));
      EXPECT(size >= turn * INT);
    }
    if (turn % ranks == rank) {
      large[0] = turn;
      OK(MPI_File_write_at(file, 0, large, turn == 7 ? 1 << 16 : 1, MPI_INT, MPI_STATUS_IGNORE));
      OK(MPI_File_write_at(file, (turn + 1) * INT, INT_AT(turn)));
    }
    hand_over(file);
  }
  OK(MPI_File_close(&file));
}

static void a_second_open_sees_and_is_seen(void) {
  int seen = -1, next = (rank + 1) % ranks;
  MPI_File first = create("out");
  OK(MPI_File_write_at(first, rank * INT, INT_AT(1)));
  hand_over(first);
  MPI_File second = open_with(MPI_COMM_SELF, "./out", MPI_MODE_RDWR);
  for (int value = 1; value < 5; value += 2) {
    OK(MPI_File_read_at(second, next * INT, &seen, 1, MPI_INT, MPI_STATUS_IGNORE));
    EXPECT_EQ(seen, value);
    barrier();
    OK(MPI_File_write_at(second, rank * INT, INT_AT(value + 1)));
    hand_over(first);
    OK(MPI_File_read_at(first, next * INT, &seen, 1, MPI_INT, MPI_STATUS_IGNORE));
    EXPECT_EQ(seen, value + 1);
    barrier();
    OK(MPI_File_write_at(first, rank * INT, INT_AT(value + 2)));
    hand_over(first);
  }
  OK(MPI_File_close(&second));
  OK(MPI_File_close(&first));
}

// Many times what a lane holds. Rank 0 now and then has a record that cannot wait.
static void long_runs_keep_every_record(void) {
  enum { INTERLEAVED, SHARED, ORDERED, WAYS, RECORDS = 30000, LARGE = 20000 };
  static int large[LARGE][2];
  long room = ranks * (long)sizeof(int[RECORDS][2]) + 3 * (long)sizeof large;
  int(*records)[2] = malloc(room);
  for (int way = 0; way < WAYS; way++) {
    const char *name = (const char *[]){"interleaved", "shared", "ordered"}[way];
    MPI_File file = create(name);
    for (int i = 0; i < RECORDS; i++) {
      int count = way == ORDERED && rank == 0 && i % 10000 == 5000 ? LARGE : 1;
      for (int j = 0; j < count; j++) memcpy(large[j], (int[]){j ? -1 : rank, i}, sizeof *large);
#define RECORD large, 2 * count, MPI_INT, MPI_STATUS_IGNORE
      OK(way == SHARED    ? MPI_File_write_shared(file, RECORD)
         : way == ORDERED ? MPI_File_write_ordered(file, RECORD)
                          : MPI_File_write_at(file, (i * ranks + rank) * sizeof *large, RECORD));
    }
    OK(MPI_File_close(&file));
    int own = 0, all = 0;
    for (long at = 0, end = slurp(name, records, room) / (long)sizeof *large; at < end; at++) {
      if (records[at][0] == rank) EXPECT_EQ(records[at][1], own++);
      if (records[at][0] >= 0 && way != SHARED) EXPECT_EQ(records[at][0], all++ % ranks);
    }
    EXPECT_EQ(own, RECORDS);
  }
  free(records);
}

// The timer may flush at any moment between the two kinds.
static void mixed_records_are_written_once(void) {
  enum { ROUNDS = 60, SHARED = 2000 };
  MPI_File file = create("out");
  for (int round = 0; round < ROUNDS; round++) {
    OK(MPI_File_write_ordered(file, INT_AT(0)));
    for (int i = 0; i < SHARED; i++) OK(MPI_File_write_shared(file, INT_AT(1)));
    usleep(500);
  }
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), ranks * ROUNDS * (1 + SHARED) * INT);
}

// Each rank in turn writes on and on over the same bytes, with no flush between.
static void the_later_of_two_runs_wins(void) {
  enum { COUNT = 300, TURNS = 21 };
  int values[COUNT];
  MPI_File file = create("out");
  for (int turn = 0; turn < TURNS; turn++) {
    for (int i = 7 * turn; turn % ranks == rank && i < COUNT; i++) {
      OK(MPI_File_write_at(file, i * INT, INT_AT(turn)));
    }
    hand_over(file);
  }
  OK(MPI_File_close(&file));
  slurp("out", values, sizeof values);
  for (int i = 0; i < COUNT; i++) EXPECT_EQ(values[i], i / 7 < TURNS ? i / 7 : TURNS - 1);
}

static void late_failure_reaches_every_rank(void) {
  EXPECT(rank != 0 || symlink("/dev/full", "full") == 0);
  barrier();
  for (int closes = 0; closes < 2; closes++) {
    MPI_File file = create("full");
    if (rank == ranks - 1) OK(MPI_File_write_at(file, 0, INT_AT(1)));
    EXPECT_EQ(class_of(closes ? MPI_File_close(&file) : MPI_File_sync(file)), MPI_ERR_NO_SPACE);
    if (!closes) OK(MPI_File_close(&file));
  }
  // Here one rank hears of it first, in a write.
  MPI_File file = create("full");
  while (rank == 0 && MPI_File_write_shared(file, INT_AT(1)) == MPI_SUCCESS) continue;
  int error = MPI_File_close(&file);
  EXPECT(rank == 0 || class_of(error) == MPI_ERR_NO_SPACE);
}

static long resident_kib(void) {
  long size = 0, pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  EXPECT_EQ(fscanf(file, "%ld %ld", &size, &pages), 2);
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static void only_so_many_files_hold_records(void) {
  enum { FILES = 100, LIMIT = 64 };
  static const char data[32 << 10];
  MPI_File files[FILES];
  int holding = 0;
  long before __attribute__((unused)) = resident_kib();
  for (int i = 0; i < FILES; i++) {
    char name[20];
    snprintf(name, sizeof name, "file%d", i);
    files[i] = create(name);
    holding += *hint_of(files[i]) != 0;
    for (int j = 0; j < 4; j++) {
      OK(MPI_File_write_shared(files[i], data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE));
    }
  }
  EXPECT(holding > 0 && holding <= LIMIT);
#ifndef I_MPI_VERSION  // Its own buffers take more.
  EXPECT(resident_kib() - before < 64 << 10);
#endif
  for (int i = 0; i < FILES; i++) OK(MPI_File_close(&files[i]));
}

const struct test_case mode_cases[] = {
    CASE(independent_writes_wait),          CASE(small_collective_writes_wait_for_nobody),
    CASE(ranks_overwrite_and_read_in_turn), CASE(a_second_open_sees_and_is_seen),
    CASE(long_runs_keep_every_record),      CASE(mixed_records_are_written_once),
    CASE(the_later_of_two_runs_wins),       CASE(late_failure_reaches_every_rank),
    CASE(only_so_many_files_hold_records),  {0},
};
