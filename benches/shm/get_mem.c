// `get_mem RANKS ROUNDS`: what MPICH2 does with a segment, in microseconds.
#include "mpidi_ch3_impl.h"
#include "ranks.h"

static void body(job *shared, int rank) {
  for (int round = 0; round < shared->rounds; round++) {
    MPIDI_PG_t group = {.size = shared->ranks};
#ifdef USE_SYSV_SHM
    group.ch.key = (shared->id & 0xffff) << 14 | (round + 1);
#else
    snprintf(group.ch.key, sizeof group.ch.key, "/bench-%d-%d", shared->id, round);
#endif
    require(!MPIDI_CH3I_SHM_Get_mem(&group, SEGMENT_SIZE, rank, shared->ranks, TRUE), "Get");
    write_every_page(group.ch.addr, rank);
    pthread_barrier_wait(&shared->barrier);
#ifdef USE_SYSV_SHM
    shmctl(group.ch.id, IPC_RMID, NULL);
#else
    shm_unlink(group.ch.key);
#endif
    MPIDI_CH3I_SHM_Release_mem(&group, TRUE);
  }
}

int main(int argc, char **argv) {
  require(argc == 3, "usage");
  printf("%f\n", time_ranks(atoi(argv[1]), atoi(argv[2]), body));
}
