// pthread_cancel of a thread that is in the library takes effect once the call has returned.
#include <pthread.h>

#include "guest.h"

static void use_the_loader(void) {
  mapmoor_loader *loader = NULL;
  mapmoor_loader_buffer buffer;
  mapmoor_loader_options options = {.struct_size = sizeof options, .prefetch = MAPMOOR_ON};
  char copy[8];
  CHECK_OK(mapmoor_loader_open("model", &options, &loader));
  CHECK_OK(mapmoor_loader_load(loader, 0, MIB, &buffer));
  CHECK_OK(mapmoor_loader_load_into(loader, 0, sizeof copy, copy));
  CHECK_FAILS(mapmoor_loader_load(loader, 0, UINT64_MAX, &(mapmoor_loader_buffer){0}),
              MAPMOOR_ERROR_OUT_OF_RANGE, "");
  mapmoor_loader_close(loader);
  buffer.free_fn(buffer.context, (void *)buffer.data, buffer.size);
}

static void use_groups(void) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .timeout_ms = 1};
  CHECK_FAILS(mapmoor_shm_get(group, 0, 2, 1, &options, &(mapmoor_shm *){NULL}),
              MAPMOOR_ERROR_TIMEOUT, "");
  mapmoor_shm_release(get_segment(0, 1, MAPMOOR_SHM_POSIX));
}

static void use_an_arena(void) {
  mapmoor_arena *arena = NULL;
  static char record[MIB];
  uint64_t offset = 0;
  CHECK_OK(mapmoor_arena_create(0, sizeof record, NULL, &arena));
  CHECK_OK(mapmoor_arena_insert(arena, record, sizeof record, &offset));
  CHECK_FAILS(mapmoor_arena_insert(arena, record, 1, &offset), MAPMOOR_ERROR_NO_SPACE, "");
  CHECK_OK(mapmoor_arena_get(arena, 0, sizeof record, record));
  mapmoor_arena_close(arena);
}

static void use_a_shared_file(void) {
  static const char record[100000];
  // Copied together, gathered by the kernel, and written directly.
  const size_t sizes[] = {100, 5000, sizeof record};
  mapmoor_sharedfp *log = open_log(0, 1, MAPMOOR_ON);
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    for (size_t done = 0; done < MIB; done += sizes[i]) {
      CHECK_OK(mapmoor_sharedfp_write(log, record, sizes[i]));
    }
  }
  CHECK_OK(mapmoor_sharedfp_read(log, &(char){0}, 1, &(uint64_t){0}));
  CHECK_OK(mapmoor_sharedfp_close(log));
}

static void use_the_allocator(void) {
  void *block = NULL;
  CHECK_OK(mapmoor_hugepage_alloc(100, 0, NULL, &block));
  CHECK_OK(mapmoor_hugepage_realloc(block, 16 * MIB, &block));
  CHECK_OK(mapmoor_hugepage_backing(block, &(mapmoor_backing){0}, &(uint64_t){0}));
  CHECK_OK(mapmoor_hugepage_free(block));
  mapmoor_hugepage_trim();
}

static void *use_everything(void *has_finished) {
  // From here on, any system call that can block would end the thread.
  pthread_cancel(pthread_self());
  use_the_loader();
  use_groups();
  use_an_arena();
  use_a_shared_file();
  use_the_allocator();
  *(bool *)has_finished = true;
  pthread_testcancel();
  return NULL;
}

static void a_pending_cancellation_waits_for_every_call(void) {
  pthread_t thread;
  bool has_finished = false;
  void *result = NULL;
  // Writing the log is such a system call too.
  setenv("MAPMOOR_LOG", "1", 1);
  make_file("model", 4 * MIB);
  name_the_group();
  CHECK_EQ(pthread_create(&thread, NULL, use_everything, &has_finished), 0);
  CHECK_EQ(pthread_join(thread, &result), 0);
  CHECK(has_finished && result == PTHREAD_CANCELED);
}

int main(void) {
  RUN_IN_CHILD(a_pending_cancellation_waits_for_every_call);
  return 0;
}
