// `holder anonymous|posix|system-v|arena|sharedfp NAME`: holds one of those until its input ends.
#include "check.h"

int main(int argc, char **argv) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .backend = MAPMOOR_SHM_ANONYMOUS};
  mapmoor_shm *shm = NULL;
  mapmoor_arena *arena = NULL;
  mapmoor_sharedfp *pointer = NULL;
  CHECK_EQ(argc, 3);
  if (strcmp(argv[1], "posix") == 0) options.backend = MAPMOOR_SHM_POSIX;
  if (strcmp(argv[1], "system-v") == 0) {
    options.backend = MAPMOOR_SHM_SYSTEM_V;
    options.key = (int32_t)strtol(argv[2], NULL, 0);
  }
  if (strcmp(argv[1], "arena") == 0) {
    CHECK_OK(mapmoor_arena_create((int32_t)strtol(argv[2], NULL, 0), 2048, NULL, &arena));
  } else if (strcmp(argv[1], "sharedfp") == 0) {
    CHECK_OK(mapmoor_sharedfp_open_pointer(argv[2], 0, 1, NULL, &pointer));
  } else {
    CHECK_OK(mapmoor_shm_get(argv[2], 0, 1, 2048, &options, &shm));
  }
  puts("holding");
  fflush(stdout);
  getchar();
  mapmoor_shm_release(shm);
  mapmoor_arena_close(arena);
  return mapmoor_sharedfp_close(pointer);
}
