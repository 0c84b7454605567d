// Cases that need a launch of their own. After an ending, the script looks at what is left.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layer_cases.h"

static void leave_pending(void) {
  MPI_File file = create_behind("out");
  OK(MPI_File_write_shared(file, "record\n", 7, MPI_CHAR, MPI_STATUS_IGNORE));
  if (slurp("out", NULL, 0) != 0) abort();
}

static void ends_in_finalize(void) {
  leave_pending();
  _exit(MPI_Finalize());  // With no exit handler to do it.
}

static void ends_in_abort(void) {
  leave_pending();
  if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  pause();
}

// NOLINTNEXTLINE(bugprone-signal-handler): programs do this, whatever the standard says.
static void abort_the_job(int number) { MPI_Abort(MPI_COMM_WORLD, number); }

// Switching between files keeps rank 0 in the layer's own lock for much of the time.
static void ends_in_abort_from_a_handler(void) {
  MPI_Offset offset;
  MPI_File other = create("other"), another = create("another");
  leave_pending();
  signal(SIGALRM, abort_the_job);
  if (rank != 0) pause();
  ualarm(10000, 0);
  for (;;) {
    MPI_File_get_position_shared(other, &offset);
    MPI_File_get_position_shared(another, &offset);
  }
}

static void ends_in_exit(void) {
  leave_pending();
  if (rank == 0) exit(3);
  pause();
}

// Every rank leaves a record of each kind, which only the timer or an ending can flush.
static void leave_all_kinds(void) {
  MPI_File file = create("out");
  OK(MPI_File_write_ordered(file, "o", 1, MPI_CHAR, MPI_STATUS_IGNORE));
  OK(MPI_File_write_shared(file, "s", 1, MPI_CHAR, MPI_STATUS_IGNORE));
  OK(MPI_File_write_at(file, 2 * ranks + rank, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE));
  barrier();
}

// No rank calls MPI again.
static void ends_in_a_kill_once_the_log_is_there(void) {
  char log[100] = "";
  leave_all_kinds();
  while ((int)strlen(log) < 3 * ranks) {
    int fd = open("out", O_RDONLY);
    EXPECT(read(fd, log, sizeof log - 1) >= 0);
    close(fd);
    usleep(10000);
  }
  raise(SIGKILL);
}

static void ends_in_a_fatal_error(void) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  leave_all_kinds();
  if (slurp("out", NULL, 0) != 0) abort();
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, ranks, 0, comm);
  pause();
}

// Rank 0 is ahead of the others, and gives up at once.
static void ends_in_abort_after_an_ordered_write(void) {
  MPI_File file = create("out");
  if (rank != 0) usleep(100000);
  OK(MPI_File_write_ordered(file, rank ? "saa" : "oos", 3, MPI_CHAR, MPI_STATUS_IGNORE));
  if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  pause();
}

static int write_and_close(MPI_Comm comm, int key, void *file, void *unused) {
  (void)comm, (void)key, (void)unused;
  MPI_File_write_ordered(*(MPI_File *)file, "c", rank == 0, MPI_CHAR, MPI_STATUS_IGNORE);
  return MPI_File_close(file);
}

// Rank 0 finalizes while another still writes, and a callback then writes once more.
static void ends_with_a_late_writer(void) {
  int key;
  MPI_File file = create("out");
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, write_and_close, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &file);
  if (rank == ranks - 1) {
    usleep(200000);
    OK(MPI_File_write_shared(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE));
  }
  _exit(MPI_Finalize());
}

static int rewind_or_abort(MPI_Comm comm, int key, void *file, void *unused) {
  (void)comm, (void)key, (void)unused;
  if (MPI_File_seek_shared(*(MPI_File *)file, 0, MPI_SEEK_SET) != MPI_SUCCESS) abort();
  return MPI_SUCCESS;
}

// Not even root can make a file in /proc. The last file is still in use while MPI ends.
static void reads_in_a_closed_folder(void) {
  static MPI_File file;
  for (int is_left_open = 0; is_left_open < 2; is_left_open++) {
    char letter = 0;
    file = open_with(MPI_COMM_WORLD, "/proc/version", MPI_MODE_RDONLY);
    OK(MPI_File_seek_shared(file, 1, MPI_SEEK_SET));
    OK(MPI_File_read_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    EXPECT_EQ(letter, "Linux"[1 + rank]);
    OK(MPI_File_read_shared(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    EXPECT_EQ(position(file), 1 + 2 * ranks);
    if (!is_left_open) OK(MPI_File_close(&file));
  }
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, rewind_or_abort, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &file);
}

static void one_rank_cannot_meet(void) {
  MPI_File file = MPI_FILE_NULL;
  if (rank == ranks - 1) setenv("MAPMOOR_LOG", "perhaps", 1);
  EXPECT(open_hinted("out", "1", &file) != MPI_SUCCESS);
}

const struct test_case lone_cases[] = {
    CASE(ends_in_finalize),
    CASE(ends_in_abort),
    CASE(ends_in_abort_from_a_handler),
    CASE(ends_in_exit),
    CASE(ends_in_a_kill_once_the_log_is_there),
    CASE(ends_in_a_fatal_error),
    CASE(ends_in_abort_after_an_ordered_write),
    CASE(ends_with_a_late_writer),
    CASE(reads_in_a_closed_folder),
    CASE(one_rank_cannot_meet),
    {0},
};
