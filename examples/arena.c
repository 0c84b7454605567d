// A server stores a record. A client that knows the key and the offset reads it with no copy.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mapmoor.h>

static int fail(void) {
  fprintf(stderr, "%s\n", mapmoor_last_error());
  return 1;
}

static int client(int32_t key, uint64_t offset, uint64_t size) {
  mapmoor_arena_options options = MAPMOOR_OPTIONS_INIT(mapmoor_arena_options);
  options.flags = MAPMOOR_ARENA_READ_ONLY;
  mapmoor_arena *arena;
  const void *record;
  if (mapmoor_arena_attach(key, 0, &options, &arena) ||
      mapmoor_arena_view(arena, offset, size, &record)) {
    return fail();
  }
  printf("the client finds \"%s\" in arena %#x\n", (const char *)record, (unsigned)key);
  mapmoor_arena_close(arena);
  return 0;
}

int main(void) {
  const char record[] = "node 7: 0.25 0.5";
  mapmoor_arena *arena;
  int32_t key;
  uint64_t offset;
  if (mapmoor_arena_create(0, 1 << 20, NULL, &arena) || mapmoor_arena_key(arena, &key) ||
      mapmoor_arena_insert(arena, record, sizeof record, &offset)) {
    return fail();
  }
  if (fork() == 0) return client(key, offset, sizeof record);

  int status = 1;
  wait(&status);
  mapmoor_arena_close(arena);  // The creator's close deletes the arena.
  return status != 0;
}
