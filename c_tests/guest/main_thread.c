// A process whose main thread has called pthread_exit lives on in its other threads.
#include <pthread.h>
#include <sys/resource.h>

#include "guest.h"

static int secret;

static void play(uint32_t rank) {
  // With so few descriptors, a pointer keeps none, and asks after the process instead.
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}), 0);
  secret = 40 + (int)rank;
  mapmoor_shm *shm = get_segment(rank, 2, MAPMOOR_SHM_ANONYMOUS);
  int theirs = 0;
  mapmoor_status status =
      mapmoor_shm_peer_read(shm, 1 - rank, (uintptr_t)&secret, sizeof theirs, &theirs);
  if (status == MAPMOOR_ERROR_DENIED) {
    SKIP_PART("this system forbids peer access");
  } else {
    CHECK_OK(status);
    CHECK_EQ(theirs, 41 - rank);
  }
  mapmoor_sharedfp *log = open_log(rank, 2, MAPMOOR_OFF);
  // Long enough for rank 0 to check on this one several times.
  if (rank == 1) usleep(300000);
  CHECK_OK(mapmoor_sharedfp_write_ordered(log, "x", 1));
  CHECK_OK(mapmoor_sharedfp_close(log));
  mapmoor_shm_release(shm);
}

static void *play_after(void *main_thread) {
  CHECK_EQ(pthread_join((pthread_t)main_thread, NULL), 0);
  play(1);
  exit(0);
}

static void play_without_a_main_thread(void) {
  CHECK_EQ(pthread_create(&(pthread_t){0}, NULL, play_after, (void *)pthread_self()), 0);
  pthread_exit(NULL);
}

static void such_a_rank_is_not_taken_for_dead(void) {
  name_the_group();
  pid_t peer = start(play_without_a_main_thread);
  play(0);
  CHECK_EQ(status_of(peer), 0);
}

int main(void) {
  RUN_IN_CHILD(such_a_rank_is_not_taken_for_dead);
  return 0;
}
