// A host whose standard streams are closed still prints to them.
#include <pthread.h>

#include "guest.h"

static bool are_streams_closed(void) {
  return fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0;
}

static void close_streams(void) {
  for (int stream = 0; stream < 3; stream++) close(stream);
}

// The rank that comes second is sent its descriptors, and the first makes its own.
static void hold_everything(uint32_t rank) {
  mapmoor_loader *loader = NULL;
  close_streams();
  CHECK_OK(mapmoor_loader_open("model", NULL, &loader));
  mapmoor_shm *anonymous = get_segment(rank, 2, MAPMOOR_SHM_ANONYMOUS);
  mapmoor_shm *posix = get_segment(rank, 2, MAPMOOR_SHM_POSIX);
  mapmoor_shm *system_v = get_segment(rank, 2, MAPMOOR_SHM_SYSTEM_V);
  mapmoor_sharedfp *log = open_log(rank, 2, MAPMOOR_ON);
  bool were_closed = are_streams_closed();
  CHECK_OK(mapmoor_sharedfp_close(log));
  mapmoor_shm_release(system_v);
  mapmoor_shm_release(posix);
  mapmoor_shm_release(anonymous);
  mapmoor_loader_close(loader);
  CHECK(were_closed);
}

static void hold_everything_as_rank_1(void) { hold_everything(1); }

static void no_handle_takes_the_number_of_a_stream(void) {
  make_file("model", 100);
  name_the_group();
  pid_t peer = start(hold_everything_as_rank_1);
  hold_everything(0);
  CHECK_EQ(status_of(peer), 0);
}

static void *print_for_ever(void *unused) {
  // A write that succeeds has gone into one of the library's files.
  while (write(2, "warning", 7) < 0) continue;
  _exit(1);
  return unused;
}

static void another_thread_s_printing_reaches_no_file_even_during_an_open(void) {
  pthread_t thread;
  name_the_group();
  close(2);
  CHECK_EQ(pthread_create(&thread, NULL, print_for_ever, NULL), 0);
  for (int i = 0; i < 1000; i++) CHECK_OK(mapmoor_sharedfp_close(open_log(0, 1, MAPMOOR_OFF)));
}

int main(void) {
  RUN_IN_CHILD(no_handle_takes_the_number_of_a_stream);
  RUN_IN_CHILD(another_thread_s_printing_reaches_no_file_even_during_an_open);
  return 0;
}
