// Two processes share a segment. Then one crashes, and the other is told instead of hanging.
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mapmoor.h>

static int fail(void) {
  fprintf(stderr, "%s\n", mapmoor_last_error());
  return 1;
}

int main(void) {
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  if (mapmoor_shm_unique_name(name, sizeof name)) return fail();
  const uint32_t rank = fork() == 0;

  mapmoor_shm *shm;
  void *text;
  if (mapmoor_shm_get(name, rank, 2, 64, NULL, &shm) || mapmoor_shm_address(shm, &text)) {
    return fail();
  }
  if (rank == 1) snprintf(text, 64, "hello from rank 1");
  if (mapmoor_shm_barrier(shm)) return fail();
  if (rank == 1) raise(SIGKILL);

  printf("rank 0 reads \"%s\"\n", (char *)text);
  if (mapmoor_shm_barrier(shm) != MAPMOOR_ERROR_PEER_GONE) return fail();
  printf("rank 1 is killed, and rank 0 learns: %s\n", mapmoor_last_error());
  mapmoor_shm_release(shm);
  wait(NULL);
  return 0;
}
