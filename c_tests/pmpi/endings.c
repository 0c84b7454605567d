// Cases that need a launch of their own. After an ending, the script looks at what is left.
#include <signal.h>
#include <stdlib.h>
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
    CASE(ends_with_a_late_writer),
    CASE(one_rank_cannot_meet),
    {0},
};
