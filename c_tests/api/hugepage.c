// The huge page allocator's C API, with whatever pages this machine has.
#include "check.h"

#define MIB ((uint64_t)1 << 20)
#define INVALID MAPMOOR_ERROR_INVALID_ARGUMENT

static mapmoor_hugepage_options with_flags(uint32_t flags) {
  mapmoor_hugepage_options options = {.struct_size = sizeof options, .flags = flags};
  return options;
}

static void a_block_keeps_its_bytes_through_realloc(void) {
  void *block = NULL;
  CHECK_OK(mapmoor_hugepage_alloc(100, 256, NULL, &block));
  memcpy(block, "kept", 5);
  CHECK_OK(mapmoor_hugepage_realloc(block, 3 * MIB, &block));
  CHECK(strcmp(block, "kept") == 0 && (uintptr_t)block % 256 == 0);
  CHECK_FAILS(mapmoor_hugepage_realloc(block, UINT64_MAX, &block), MAPMOOR_ERROR_OUT_OF_RANGE,
              "limit");
  CHECK(mapmoor_hugepage_bytes_allocated() >= 3 * MIB);

  mapmoor_backing backing = 0;
  uint64_t page_size = 0;
  CHECK_OK(mapmoor_hugepage_backing(block, &backing, &page_size));
  CHECK_EQ(page_size >= 2 * MIB,
           backing == MAPMOOR_BACKING_RESERVED || backing == MAPMOOR_BACKING_TRANSPARENT);

  CHECK_OK(mapmoor_hugepage_free(block));
  CHECK_FAILS(mapmoor_hugepage_free(block), INVALID, "freed already");
  mapmoor_hugepage_trim();
  CHECK_EQ(mapmoor_hugepage_bytes_allocated(), 0);
}

static void a_zeroed_block_is_zeros_and_tells_its_usable_size(void) {
  static const char zeros[100];
  for (int round = 0; round < 3; round++) {
    void *block = NULL;
    uint64_t size = 0;
    CHECK_OK(mapmoor_hugepage_alloc_zeroed(sizeof zeros, 0, NULL, &block));
    CHECK(memcmp(block, zeros, sizeof zeros) == 0);
    CHECK_OK(mapmoor_hugepage_usable_size(block, &size));
    CHECK_EQ(size, 128);
    memset(block, 1, (size_t)size);
    CHECK_FAILS(mapmoor_hugepage_usable_size(block, NULL), INVALID, "size is NULL");
    CHECK_OK(mapmoor_hugepage_free(block));
    CHECK_FAILS(mapmoor_hugepage_free(block), INVALID, "freed already");
    CHECK_FAILS(mapmoor_hugepage_usable_size(block, &size), INVALID, "freed already");
  }
}

static void a_query_agrees_with_the_sizes(void) {
  uint64_t sizes[8];
  uint64_t page_size = 0;
  uint32_t count = 0;
  int32_t priority = 0;
  CHECK_OK(mapmoor_hugepage_sizes(NULL, 0, &count));
  CHECK_OK(mapmoor_hugepage_sizes(sizes, 8, &count));
  if (count == 0) {
    CHECK_FAILS(mapmoor_hugepage_query(NULL, NULL, &page_size, &priority),
                MAPMOOR_ERROR_UNSUPPORTED, "no huge pages");
    SKIP_PART(IS_EMULATED ? "the emulator has no huge pages" : "this system has no huge pages");
    return;
  }
  mapmoor_hugepage_options options = with_flags(0);
  options.page_size = sizes[0];
  CHECK_OK(mapmoor_hugepage_query(NULL, &options, &page_size, &priority));
  CHECK(page_size == sizes[0] && priority == 20);

  char hints[64];
  snprintf(hints, sizeof hints, "page_size=%uk", (unsigned)(sizes[0] >> 10));
  CHECK_OK(mapmoor_hugepage_query(hints, NULL, &page_size, &priority));
  CHECK(page_size == sizes[0] && priority == 70);
  options.priority = 10;
  CHECK_OK(mapmoor_hugepage_query(hints, &options, &page_size, &priority));
  CHECK_EQ(priority, 30);
  CHECK_FAILS(mapmoor_hugepage_query("page_size=\xff", NULL, &page_size, &priority), INVALID,
              "not a size");
}

static void every_argument_is_checked(void) {
  void *block = &block;
  uint64_t size = 0;
  uint32_t word = 0;
  mapmoor_hugepage_options options = with_flags(8);
  CHECK_FAILS(mapmoor_hugepage_alloc(1, 0, &options, &block), INVALID, "options.flags");
  CHECK(block == NULL);
  options = with_flags(MAPMOOR_HUGEPAGE_STRICT | MAPMOOR_HUGEPAGE_LAZY);
  CHECK_FAILS(mapmoor_hugepage_alloc(1, 0, &options, &block), INVALID, "strict and lazy");
  options = with_flags(0);
  options.numa_node = 1;
  CHECK_FAILS(mapmoor_hugepage_alloc(1, 0, &options, &block), INVALID, "MAPMOOR_HUGEPAGE_BIND");
  CHECK_FAILS(mapmoor_hugepage_alloc(0, 0, NULL, &block), INVALID, "cannot be 0");
  CHECK_FAILS(mapmoor_hugepage_alloc(1, 48, NULL, &block), INVALID, "power of two");
  CHECK_FAILS(mapmoor_hugepage_alloc(1, 0, NULL, NULL), INVALID, "block is NULL");
  CHECK_FAILS(mapmoor_hugepage_alloc_zeroed(1, 0, NULL, NULL), INVALID, "block is NULL");
  CHECK_FAILS(mapmoor_hugepage_usable_size(NULL, &size), INVALID, "block is NULL");
  CHECK_FAILS(mapmoor_hugepage_realloc(NULL, 1, &block), INVALID, "block is NULL");
  CHECK_FAILS(mapmoor_hugepage_realloc(&size, 1, NULL), INVALID, "resized is NULL");
  CHECK_FAILS(mapmoor_hugepage_backing(&size, &word, &size), INVALID, "another allocator");
  CHECK_FAILS(mapmoor_hugepage_sizes(NULL, 1, &word), INVALID, "sizes is NULL");
  CHECK_FAILS(mapmoor_hugepage_sizes(&size, 1, NULL), INVALID, "count is NULL");
  CHECK_FAILS(mapmoor_hugepage_query("", NULL, &size, NULL), INVALID, "priority is NULL");
  CHECK_OK(mapmoor_hugepage_free(NULL));
}

static void shm_and_arena_take_a_huge_pages_option(void) {
  mapmoor_shm *shm = NULL;
  mapmoor_arena *arena = NULL;
  mapmoor_shm_options for_shm = {.struct_size = sizeof for_shm, .huge_pages = 4};
  mapmoor_arena_options for_arena = {.struct_size = sizeof for_arena, .huge_pages = 4};
  for_shm.backend = MAPMOOR_SHM_PRIVATE;
  CHECK_FAILS(mapmoor_shm_get("", 0, 1, MIB, &for_shm, &shm), INVALID, "options.huge_pages");
  CHECK_FAILS(mapmoor_arena_create(0, MIB, &for_arena, &arena), INVALID, "options.huge_pages");
  for_shm.huge_pages = for_arena.huge_pages = MAPMOOR_HUGE_PAGES_PREFER;
  CHECK_OK(mapmoor_shm_get("", 0, 1, MIB, &for_shm, &shm));
  CHECK_OK(mapmoor_arena_create(0, MIB, &for_arena, &arena));
  mapmoor_shm_release(shm);
  mapmoor_arena_close(arena);
}

int main(void) {
  RUN(a_block_keeps_its_bytes_through_realloc);
  RUN(a_zeroed_block_is_zeros_and_tells_its_usable_size);
  RUN(a_query_agrees_with_the_sizes);
  RUN(every_argument_is_checked);
  RUN(shm_and_arena_take_a_huge_pages_option);
  return 0;
}
