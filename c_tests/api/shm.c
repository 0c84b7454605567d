// mapmoor_shm_*, between real processes.
#include "group.h"

static mapmoor_shm *get(const char *name, uint32_t rank, uint32_t backend) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .backend = backend};
  mapmoor_shm *shm = NULL;
  CHECK_OK(mapmoor_shm_get(name, rank, RANKS, RANKS * sizeof(uint64_t), &options, &shm));
  return shm;
}

static uint64_t *slots(const mapmoor_shm *shm) {
  void *address = NULL;
  CHECK_OK(mapmoor_shm_address(shm, &address));
  return address;
}

static void exchange(const char *name, uint32_t rank, uint32_t backend) {
  mapmoor_shm *shm = get(name, rank, backend);
  uint64_t size = 0;
  int64_t id = -1;
  CHECK_OK(mapmoor_shm_size(shm, &size));
  CHECK_EQ(size, RANKS * sizeof(uint64_t));
  if (backend == MAPMOOR_SHM_ANONYMOUS) {
    CHECK_FAILS(mapmoor_shm_system_id(shm, &id), MAPMOOR_ERROR_UNSUPPORTED, "have an id");
  } else {
    CHECK_OK(mapmoor_shm_system_id(shm, &id));
    CHECK(id >= 0);
  }
  CHECK_EQ(slots(shm)[rank], 0);
  slots(shm)[rank] = 100 + rank;
  CHECK_OK(mapmoor_shm_barrier(shm));
  for (uint32_t other = 0; other < RANKS; other++) CHECK_EQ(slots(shm)[other], 100 + other);
  mapmoor_shm_release(shm);
}

static void ranks_share_anonymous_memory(const char *name, uint32_t rank) {
  exchange(name, rank, MAPMOOR_SHM_ANONYMOUS);
}

static void ranks_share_a_named_segment(const char *name, uint32_t rank) {
  exchange(name, rank, MAPMOOR_SHM_POSIX);
}

#ifndef _WIN32
static void ranks_share_a_system_v_segment(const char *name, uint32_t rank) {
  exchange(name, rank, MAPMOOR_SHM_SYSTEM_V);
}
#endif

static void private_memory_is_not_shared(const char *name, uint32_t rank) {
  mapmoor_shm *own = get(name, rank, MAPMOOR_SHM_PRIVATE);
  slots(own)[rank] = 1;
  mapmoor_shm_release(get(name, rank, MAPMOOR_SHM_ANONYMOUS));  // Waits until all have written.
  for (uint32_t other = 0; other < RANKS; other++) CHECK_EQ(slots(own)[other], other == rank);
  CHECK_FAILS(mapmoor_shm_barrier(own), MAPMOOR_ERROR_UNSUPPORTED, "private");
  mapmoor_shm_release(own);
}

static void ranks_have_one_scope(const char *name, uint32_t rank) {
  mapmoor_shm *shm = get(name, rank, MAPMOOR_SHM_ANONYMOUS);
  CHECK_OK(mapmoor_shm_scope(&slots(shm)[rank]));
  CHECK_OK(mapmoor_shm_barrier(shm));
  CHECK(slots(shm)[rank] != 0);
  CHECK_EQ(slots(shm)[rank], slots(shm)[0]);
  mapmoor_shm_release(shm);
}

static void ranks_reach_into_each_other(const char *name, uint32_t rank) {
  mapmoor_shm *shm = get(name, rank, MAPMOOR_SHM_ANONYMOUS);
  const uint32_t next = (rank + 1) % RANKS;
  volatile uint32_t mine = rank;
  uint32_t theirs = RANKS, own_pid = 0, next_pid = 0;
  slots(shm)[rank] = (uintptr_t)&mine;
  CHECK_OK(mapmoor_shm_barrier(shm));
  CHECK_OK(mapmoor_shm_peer_pid(shm, rank, &own_pid));
  CHECK_OK(mapmoor_shm_peer_pid(shm, next, &next_pid));
  CHECK(own_pid != 0 && next_pid != 0 && own_pid != next_pid);

  const uint64_t address = slots(shm)[next];
  const mapmoor_status status = mapmoor_shm_peer_read(shm, next, address, sizeof theirs, &theirs);
  const bool forbidden = status == MAPMOOR_ERROR_DENIED || status == MAPMOOR_ERROR_UNSUPPORTED;
  if (forbidden) {
    SKIP_PART(IS_EMULATED ? "the emulator has no peer access" : mapmoor_last_error());
  } else {
    CHECK_OK(status);
    CHECK_EQ(theirs, next);
    theirs += 10;
    CHECK_OK(mapmoor_shm_peer_write(shm, next, address, &theirs, sizeof theirs));
    CHECK(mapmoor_shm_peer_read(shm, next, 0, sizeof theirs, &theirs) != MAPMOOR_OK);
    CHECK(mapmoor_shm_peer_write(shm, next, UINT64_MAX, &theirs, sizeof theirs) != MAPMOOR_OK);
  }
  // Yama lets a parent into its child but not the reverse, so each rank says how it fared.
  CHECK_OK(mapmoor_shm_barrier(shm));
  slots(shm)[next] = forbidden ? next : next + 10;
  CHECK_OK(mapmoor_shm_barrier(shm));
  CHECK_EQ(mine, slots(shm)[rank]);
  mapmoor_shm_release(shm);
}

static void a_barrier_names_the_rank_that_died(const char *name, uint32_t rank) {
  mapmoor_shm *shm = get(name, rank, MAPMOOR_SHM_ANONYMOUS);
  if (rank == 2) child_die();
  CHECK_FAILS(mapmoor_shm_barrier(shm), MAPMOOR_ERROR_PEER_GONE, "rank 2");
  CHECK_FAILS(mapmoor_shm_barrier(shm), MAPMOOR_ERROR_PEER_GONE, "rank 2");
  mapmoor_shm_release(shm);
}

static void a_timeout_names_the_missing_rank(void) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .timeout_ms = 50};
  mapmoor_shm *shm = NULL;
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  CHECK_FAILS(mapmoor_shm_get(name, 0, 2, 1, &options, &shm), MAPMOOR_ERROR_TIMEOUT, "rank 1");
}

static void unique_names_differ_and_fit(void) {
  char first[MAPMOOR_UNIQUE_NAME_SIZE], second[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(first, sizeof first));
  CHECK_OK(mapmoor_shm_unique_name(second, sizeof second));
  CHECK(strlen(first) < sizeof first && strcmp(first, second) != 0);
  CHECK_FAILS(mapmoor_shm_unique_name(first, 0), MAPMOOR_ERROR_INVALID_ARGUMENT, "room");
  CHECK_REFUSES_NULL(mapmoor_shm_unique_name(NULL, sizeof first), "name");
}

static void refused(const char *name, uint32_t rank, uint32_t ranks, uint64_t size,
                    mapmoor_shm_options options, mapmoor_status status, const char *text) {
  mapmoor_shm *shm = (mapmoor_shm *)&options;
  options.struct_size = sizeof options;
  CHECK_FAILS(mapmoor_shm_get(name, rank, ranks, size, &options, &shm), status, text);
  CHECK(shm == NULL);
}

static void get_refuses_bad_arguments(void) {
  typedef mapmoor_shm_options options;
  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT, range = MAPMOOR_ERROR_OUT_OF_RANGE;
  const options plain = {0};
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  CHECK_REFUSES_NULL(mapmoor_shm_get(name, 0, 1, 1, NULL, NULL), "shm");
  refused(NULL, 0, 1, 1, plain, invalid, "name is NULL");
  refused("", 0, 1, 1, plain, invalid, "empty");
  refused(name, 0, 0, 1, plain, invalid, "group of 0");
  refused(name, 2, 2, 1, plain, invalid, "no rank 2");
  refused(name, 0, MAPMOOR_MAX_RANKS + 1, 1, plain, range, "limit");
  refused(name, 0, 1, 0, plain, invalid, "size is 0");
  refused(name, 0, 1, UINT64_MAX, plain, range, "");
  refused(name, 0, 1, UINT64_MAX - 3, (options){.backend = MAPMOOR_SHM_POSIX}, range, "");
  refused(name, 0, 1, UINT64_MAX - 3, (options){.backend = MAPMOOR_SHM_PRIVATE}, range, "");
  refused(name, 0, 1, 1, (options){.backend = 99}, invalid, "options.backend");
  refused(name, 0, 1, 1, (options){.meeting = 99}, invalid, "options.meeting");
  refused(name, 0, 1, 1, (options){.meeting = MAPMOOR_SHM_MEET_MPICH2_TABLE}, invalid, "MPICH2");
  refused(name, 0, 1, 1, (options){.key = 5}, invalid, "System V");
  refused(name, 0, 1, 1, (options){.backend = MAPMOOR_SHM_POSIX, .mode = 07777}, invalid, "mode");
  refused("a/b", 0, 1, 1, (options){.backend = MAPMOOR_SHM_POSIX}, invalid, "a/b");
}

static void other_calls_refuse_bad_arguments(void) {
  mapmoor_shm *shm = NULL;
  char name[MAPMOOR_UNIQUE_NAME_SIZE], byte = 0;
  void *address = NULL;
  uint64_t size = 0;
  int64_t id = 0;
  uint32_t pid = 0;
  const uint64_t here = (uintptr_t)&byte;
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  name[1] = '\xff';  // A name is bytes, not text.
  CHECK_OK(mapmoor_shm_get(name, 0, 1, 1, NULL, &shm));

  CHECK_REFUSES_NULL(mapmoor_shm_address(NULL, &address), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_address(shm, NULL), "address");
  CHECK_REFUSES_NULL(mapmoor_shm_size(NULL, &size), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_size(shm, NULL), "size");
  CHECK_REFUSES_NULL(mapmoor_shm_system_id(NULL, &id), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_system_id(shm, NULL), "id");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_pid(NULL, 0, &pid), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_pid(shm, 0, NULL), "pid");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_read(NULL, 0, here, 1, &byte), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_read(shm, 0, here, 1, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_write(NULL, 0, here, &byte, 1), "shm");
  CHECK_REFUSES_NULL(mapmoor_shm_peer_write(shm, 0, here, NULL, 1), "data");
  CHECK_FAILS(mapmoor_shm_peer_pid(shm, 1, &pid), MAPMOOR_ERROR_INVALID_ARGUMENT, "no rank 1");
  CHECK_FAILS(mapmoor_shm_peer_read(shm, UINT32_MAX, here, 1, &byte),
              MAPMOOR_ERROR_INVALID_ARGUMENT, "no rank");
  CHECK_FAILS(mapmoor_shm_peer_write(shm, 0, here, &byte, UINT64_MAX), MAPMOOR_ERROR_OUT_OF_RANGE,
              "can address");
  CHECK_OK(mapmoor_shm_peer_read(shm, 0, here, 0, NULL));
  mapmoor_shm_release(shm);
  mapmoor_shm_release(NULL);
}

int main(int argc, char **argv) {
  const group_test groups[] = {
      GROUP_TEST(ranks_share_anonymous_memory, 0),
      GROUP_TEST(ranks_share_a_named_segment, 0),
#ifndef _WIN32
      GROUP_TEST(ranks_share_a_system_v_segment, 0),
#endif
      GROUP_TEST(private_memory_is_not_shared, 0),
      GROUP_TEST(ranks_have_one_scope, 0),
      GROUP_TEST(ranks_reach_into_each_other, 0),
      GROUP_TEST(a_barrier_names_the_rank_that_died, 1),
  };
  RUN_GROUPS(groups, argc, argv);
  RUN(a_timeout_names_the_missing_rank);
  RUN(unique_names_differ_and_fit);
  RUN(get_refuses_bad_arguments);
  RUN(other_calls_refuse_bad_arguments);
  return 0;
}
