// Under a limit, the library takes no more than the job needs, and runs out with an error.
#include <sys/resource.h>

#include "guest.h"

// The number after `name` in this process's status, in bytes.
static uint64_t in_status(const char *name) {
  static char text[8192];
  int file = open("/proc/self/status", O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return strtoull(strstr(text, name) + strlen(name), NULL, 10) << 10;
}

static void allow_more_addresses(uint64_t size) {
  struct rlimit limit = {in_status("VmSize:") + size, RLIM_INFINITY};
  CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

static mapmoor_loader *open_and_load_a_little(uint32_t mode) {
  mapmoor_loader_options options = {.struct_size = sizeof options, .mode = mode};
  mapmoor_loader *loader = NULL;
  CHECK_OK(mapmoor_loader_open("model", &options, &loader));
  for (uint64_t offset = 0; offset < 200 * MIB; offset += 10 * MIB) {
    CHECK_OK(mapmoor_loader_load(loader, offset + 128, 3000, &(mapmoor_loader_buffer){0}));
  }
  return loader;
}

static void the_loader_leaves_the_addresses_that_it_does_not_need(void) {
  make_file("model", 300 * MIB);
  allow_more_addresses(400 * MIB);
  open_and_load_a_little(MAPMOOR_LOADER_PREFETCH);
  CHECK(mmap(NULL, 395 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void under_mlockall_the_loader_locks_only_what_is_loaded(void) {
  make_file("model", 300 * MIB);
  CHECK_EQ(mlockall(MCL_FUTURE), 0);
  open_and_load_a_little(MAPMOOR_LOADER_PREFETCH);
  CHECK(in_status("VmLck:") < 2 * MIB);
}

static void a_prefetch_thread_that_cannot_start_is_no_error(void) {
  make_file("model", 300 * MIB);
  int model = open("model", O_RDONLY);
  mapmoor_loader_options options = {.struct_size = sizeof options, .prefetch = MAPMOOR_ON};
  mapmoor_loader *loader = NULL;
  // The limit does not bind root.
  CHECK(geteuid() != 0 || setuid(54321) == 0);
  CHECK_EQ(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}), 0);
  CHECK_OK(mapmoor_loader_open_fd(model, 0, MAPMOOR_LOADER_TO_END, &options, &loader));
  CHECK_OK(mapmoor_loader_load(loader, 0, MIB, &(mapmoor_loader_buffer){0}));
  CHECK_EQ(in_status("Threads:") >> 10, 1);
  mapmoor_loader_close(loader);
}

static void the_allocator_gives_up_its_cache_before_it_fails(void) {
  void *block = NULL;
  allow_more_addresses(100 * MIB);
  CHECK_OK(mapmoor_hugepage_alloc(60 * MIB, 0, NULL, &block));
  CHECK_OK(mapmoor_hugepage_free(block));
  CHECK_OK(mapmoor_hugepage_alloc(44 * MIB, 0, NULL, &block));
}

static uint64_t allowance, block_size;

static void allocate_until_refused(void) {
  mapmoor_hugepage_options lazy = {.struct_size = sizeof lazy, .flags = MAPMOOR_HUGEPAGE_LAZY};
  mapmoor_status status = MAPMOOR_OK;
  allow_more_addresses(allowance);
  while (!status) status = mapmoor_hugepage_alloc(block_size, 0, &lazy, &(void *){NULL});
  CHECK_EQ(status, MAPMOOR_ERROR_NO_MEMORY);
}

// A part that starts at an odd offset is served as copies, on the heap.
static void load_copies_until_refused(void) {
  mapmoor_loader *loader = NULL;
  mapmoor_status status = MAPMOOR_OK;
  CHECK_OK(
      mapmoor_loader_open_fd(open("model", O_RDONLY), 1, MAPMOOR_LOADER_TO_END, NULL, &loader));
  allow_more_addresses(allowance);
  while (!status) status = mapmoor_loader_load(loader, 0, block_size, &(mapmoor_loader_buffer){0});
  CHECK_EQ(status, MAPMOOR_ERROR_NO_MEMORY);
}

// Which allocation meets the limit depends on just where that is.
static void running_out_is_an_error_wherever_the_limit_falls(void) {
  make_file("model", MIB);
  for (uint64_t slack = 0; slack < 5 * MIB; slack += 192 << 10) {
    const uint64_t jobs[][2] = {{4096, 16 * MIB}, {20000, 400 * MIB}, {1024 * MIB, 1024 * MIB}};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
      block_size = jobs[i][0], allowance = jobs[i][1] + slack;
      CHECK_EQ(status_of(start(allocate_until_refused)), 0);
    }
    block_size = 1 + slack / 100, allowance = slack;
    CHECK_EQ(status_of(start(load_copies_until_refused)), 0);
  }
}

int main(void) {
  RUN_IN_CHILD(the_loader_leaves_the_addresses_that_it_does_not_need);
  RUN_IN_CHILD(under_mlockall_the_loader_locks_only_what_is_loaded);
  RUN_IN_CHILD(a_prefetch_thread_that_cannot_start_is_no_error);
  RUN_IN_CHILD(the_allocator_gives_up_its_cache_before_it_fails);
  RUN_IN_CHILD(running_out_is_an_error_wherever_the_limit_falls);
  return remove("model");
}
