// The host's fork handlers may use the library, though they run between the library's own.
#include <pthread.h>

#include "guest.h"

static mapmoor_arena *arena;
static mapmoor_shm *anonymous, *posix;
static mapmoor_sharedfp *log_file;
static mapmoor_loader *loader;
static mapmoor_loader_buffer buffer;
static void *block;

static void use_handles(void) {
  if (!arena) return;
  void *another = NULL;
  CHECK_OK(mapmoor_hugepage_alloc(100, 0, NULL, &another));
  CHECK_OK(mapmoor_hugepage_free(another));
  CHECK_OK(mapmoor_sharedfp_write(log_file, "parent", 6));
  CHECK_OK(mapmoor_shm_barrier(posix));
}

static void close_handles(void) {
  if (!arena) return;
  alarm(100);
  mapmoor_arena_close(arena);
  mapmoor_shm_release(anonymous);
  mapmoor_shm_release(posix);
  CHECK_OK(mapmoor_sharedfp_close(log_file));
  buffer.free_fn(buffer.context, (void *)buffer.data, buffer.size);
  mapmoor_loader_close(loader);
  CHECK_OK(mapmoor_hugepage_free(block));
}

// Before any library's constructor, as a host does that loads mapmoor with dlopen.
static void register_first(void) { pthread_atfork(use_handles, use_handles, close_handles); }
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = register_first;

static void do_nothing(void) {}

static void pass_a_barrier_as_rank_1(void) {
  CHECK_OK(mapmoor_shm_barrier(get_segment(1, 2, MAPMOOR_SHM_ANONYMOUS)));
}

static void closing_in_the_child_s_handler_leaves_the_parent_s_handles_alone(void) {
  mapmoor_loader_options options = {.struct_size = sizeof options, .prefetch = MAPMOOR_ON};
  mapmoor_arena *reader = NULL;
  int32_t key = 0;
  make_file("model", 4 * MIB);
  name_the_group();
  pid_t peer = start(pass_a_barrier_as_rank_1);
  anonymous = get_segment(0, 2, MAPMOOR_SHM_ANONYMOUS);
  posix = get_segment(0, 1, MAPMOOR_SHM_POSIX);
  log_file = open_log(0, 1, MAPMOOR_ON);
  CHECK_OK(mapmoor_loader_open("model", &options, &loader));
  CHECK_OK(mapmoor_loader_load(loader, 0, MIB, &buffer));
  CHECK_OK(mapmoor_hugepage_alloc(100, 0, NULL, &block));
  CHECK_OK(mapmoor_arena_create(0, 100, NULL, &arena));

  CHECK_EQ(status_of(start(do_nothing)), 0);

  CHECK_OK(mapmoor_arena_key(arena, &key));
  CHECK_OK(mapmoor_arena_attach(key, 0, NULL, &reader));
  // Long enough for the peer to check on this rank.
  usleep(200000);
  CHECK_OK(mapmoor_shm_barrier(anonymous));
  CHECK_EQ(status_of(peer), 0);
  CHECK_EQ(size_of("log"), 0);
  close_handles();
  CHECK_EQ(size_of("log"), 12);
}

int main(void) {
  RUN_IN_CHILD(closing_in_the_child_s_handler_leaves_the_parent_s_handles_alone);
  return 0;
}
