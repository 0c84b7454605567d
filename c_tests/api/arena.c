// mapmoor_arena_*, between real processes.
#include "group.h"

static mapmoor_arena *create(uint64_t size) {
  mapmoor_arena *arena = NULL;
  CHECK_OK(mapmoor_arena_create(0, size, NULL, &arena));
  return arena;
}

static int32_t key_of(const mapmoor_arena *arena) {
  int32_t key = 0;
  CHECK_OK(mapmoor_arena_key(arena, &key));
  return key;
}

static void processes_insert_without_overlap(const char *name, uint32_t rank) {
  enum { EACH = 1000, SIZE = sizeof(uint32_t) * RANKS * EACH };
  mapmoor_shm *group = NULL;
  mapmoor_arena *arena = NULL;
  void *key = NULL;
  CHECK_OK(mapmoor_shm_get(name, rank, RANKS, sizeof(int32_t), NULL, &group));
  CHECK_OK(mapmoor_shm_address(group, &key));
  if (rank == 0) *(int32_t *)key = key_of(arena = create(SIZE));
  CHECK_OK(mapmoor_shm_barrier(group));
  if (rank != 0) CHECK_OK(mapmoor_arena_attach(*(int32_t *)key, 0, NULL, &arena));

  uint64_t offset = 0;
  for (uint32_t record = rank * EACH; record < (rank + 1) * EACH; record++) {
    CHECK_OK(mapmoor_arena_insert(arena, &record, sizeof record, &offset));
  }
  CHECK_OK(mapmoor_shm_barrier(group));

  bool seen[RANKS * EACH] = {false};
  for (offset = 0; offset < SIZE; offset += sizeof(uint32_t)) {
    uint32_t record = UINT32_MAX;
    CHECK_OK(mapmoor_arena_get(arena, offset, sizeof record, &record));
    CHECK(record < RANKS * EACH && !seen[record]);
    seen[record] = true;
  }
  CHECK_FAILS(mapmoor_arena_insert(arena, "x", 1, &offset), MAPMOOR_ERROR_NO_SPACE, "");
  mapmoor_arena_close(arena);
  mapmoor_shm_release(group);
}

static void records_are_packed_and_a_refused_one_takes_no_space(void) {
  mapmoor_arena *arena = create(5);
  uint64_t offset = 9, size = 0;
  const void *view = NULL;
  CHECK_OK(mapmoor_arena_size(arena, &size));
  CHECK_EQ(size, 5);
  CHECK_OK(mapmoor_arena_insert(arena, "abc", 3, &offset));
  CHECK_EQ(offset, 0);
  CHECK_FAILS(mapmoor_arena_insert(arena, "xyz", 3, &offset), MAPMOOR_ERROR_NO_SPACE, "3 bytes");
  CHECK_OK(mapmoor_arena_insert(arena, "de", 2, &offset));
  CHECK_EQ(offset, 3);
  CHECK_OK(mapmoor_arena_view(arena, 1, 4, &view));
  CHECK(memcmp(view, "bcde", 4) == 0);
  mapmoor_arena_close(arena);
}

static void a_reader_cannot_write_or_delete_and_outlives_the_creator(void) {
  mapmoor_arena_options options = {.struct_size = sizeof options, .flags = MAPMOOR_ARENA_READ_ONLY};
  mapmoor_arena *creator = create(8), *reader = NULL, *late = NULL;
  const int32_t key = key_of(creator);
  uint64_t offset = 0;
  char text[3] = "";
  CHECK_OK(mapmoor_arena_attach(key, 4, &options, &reader));
  CHECK_OK(mapmoor_arena_insert(creator, "hi", 3, &offset));
  CHECK_FAILS(mapmoor_arena_insert(reader, "x", 1, &offset), MAPMOOR_ERROR_DENIED, "read-only");
  CHECK_FAILS(mapmoor_arena_delete(reader), MAPMOOR_ERROR_DENIED, "creator");
  CHECK_FAILS(mapmoor_arena_get(reader, 4, 1, text), MAPMOOR_ERROR_OUT_OF_RANGE, "the end, at 4");
  mapmoor_arena_close(creator);
  CHECK_OK(mapmoor_arena_get(reader, 0, sizeof text, text));
  CHECK(strcmp(text, "hi") == 0);
  mapmoor_arena_close(reader);
  CHECK_FAILS(mapmoor_arena_attach(key, 0, NULL, &late), MAPMOOR_ERROR_NOT_FOUND, "");
}

static void creating_a_taken_key_attaches_and_deleting_frees_it(void) {
  mapmoor_arena *first = create(8), *second = NULL, *late = NULL;
  uint64_t offset = 0;
  CHECK_OK(mapmoor_arena_create(key_of(first), 8, NULL, &second));
  CHECK_OK(mapmoor_arena_delete(first));
  CHECK_OK(mapmoor_arena_delete(first));
  CHECK_FAILS(mapmoor_arena_attach(key_of(first), 0, NULL, &late), MAPMOOR_ERROR_NOT_FOUND, "");
  CHECK_OK(mapmoor_arena_insert(first, "a", 1, &offset));
  CHECK_OK(mapmoor_arena_insert(second, "b", 1, &offset));
  CHECK_EQ(offset, 1);
  mapmoor_arena_close(first);
  mapmoor_arena_close(second);
}

static void two_arenas_for_one_file_get_different_keys(void) {
  mapmoor_arena *first = NULL, *second = NULL;
  FILE *file = OPEN_ODD_PATH("w");
  CHECK(file && fclose(file) == 0);
  CHECK_OK(mapmoor_arena_create_for_file(ODD_PATH, 8, NULL, &first));
  CHECK_OK(mapmoor_arena_create_for_file(ODD_PATH, 8, NULL, &second));
  CHECK(key_of(first) != key_of(second));
  mapmoor_arena_close(first);
  mapmoor_arena_close(second);
  CHECK_EQ(REMOVE_ODD_PATH(), 0);
  CHECK_FAILS(mapmoor_arena_create_for_file(ODD_PATH, 8, NULL, &first), MAPMOOR_ERROR_NOT_FOUND,
              "caf");
  CHECK(first == NULL);
}

static void opening_refuses_bad_arguments(void) {
  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT, range = MAPMOOR_ERROR_OUT_OF_RANGE;
  const mapmoor_arena_options flags = {.struct_size = sizeof flags, .flags = 1 << 20};
  const mapmoor_arena_options mode = {.struct_size = sizeof mode, .mode = 07777};
  mapmoor_arena *live = create(8), *arena = NULL;
  CHECK_REFUSES_NULL(mapmoor_arena_create(0, 8, NULL, NULL), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_create_for_file(NULL, 8, NULL, &arena), "path");
  CHECK_REFUSES_NULL(mapmoor_arena_create_for_file(".", 8, NULL, NULL), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_attach(key_of(live), 8, NULL, NULL), "arena");
  CHECK_FAILS(mapmoor_arena_create(0, 0, NULL, &arena), invalid, "size");
  CHECK_FAILS(mapmoor_arena_create(0, UINT64_MAX, NULL, &arena), range, "");
  CHECK_FAILS(mapmoor_arena_create(0, 8, &flags, &arena), invalid, "options.flags");
  CHECK_FAILS(mapmoor_arena_create(0, 8, &mode, &arena), invalid, "mode");
  CHECK_FAILS(mapmoor_arena_attach(0, 0, NULL, &arena), invalid, "key");
  CHECK_FAILS(mapmoor_arena_attach(key_of(live), 9, NULL, &arena), MAPMOOR_ERROR_MISMATCH, "9");
  CHECK(arena == NULL);
  mapmoor_arena_close(live);
}

static void other_calls_refuse_bad_arguments(void) {
  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT, range = MAPMOOR_ERROR_OUT_OF_RANGE;
  mapmoor_arena *arena = create(8);
  char data[8] = "";
  const void *view = NULL;
  uint64_t number = 0;
  int32_t key = 0;
  CHECK_REFUSES_NULL(mapmoor_arena_key(NULL, &key), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_key(arena, NULL), "key");
  CHECK_REFUSES_NULL(mapmoor_arena_size(NULL, &number), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_size(arena, NULL), "size");
  CHECK_REFUSES_NULL(mapmoor_arena_insert(NULL, data, 1, &number), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_insert(arena, NULL, 1, &number), "data");
  CHECK_REFUSES_NULL(mapmoor_arena_insert(arena, data, 1, NULL), "offset");
  CHECK_REFUSES_NULL(mapmoor_arena_get(NULL, 0, 1, data), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_get(arena, 0, 1, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_arena_view(NULL, 0, 1, &view), "arena");
  CHECK_REFUSES_NULL(mapmoor_arena_view(arena, 0, 1, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_arena_delete(NULL), "arena");
  CHECK_FAILS(mapmoor_arena_insert(arena, data, 0, &number), invalid, "empty");
  CHECK_FAILS(mapmoor_arena_insert(arena, data, UINT64_MAX, &number), range, "can address");
  CHECK_FAILS(mapmoor_arena_get(arena, 0, 0, data), invalid, "0 bytes");
  CHECK_FAILS(mapmoor_arena_get(arena, 1, 8, data), range, "pass the end");
  CHECK_FAILS(mapmoor_arena_get(arena, UINT64_MAX, 2, data), range, "pass the end");
  CHECK_FAILS(mapmoor_arena_view(arena, 2, UINT64_MAX, &view), range, "pass the end");
  CHECK_OK(mapmoor_arena_insert(arena, data, 8, &number));  // None of those took any space.
  mapmoor_arena_close(arena);
  mapmoor_arena_close(NULL);
}

static void a_record_is_filled_in_place(void) {
  mapmoor_arena_options options = MAPMOOR_OPTIONS_INIT(mapmoor_arena_options);
  mapmoor_arena *arena, *other;
  uint64_t offset, used;
  int32_t key;
  void *data;
  char text[3];
  options.flags = MAPMOOR_ARENA_EXCLUSIVE;
  CHECK_OK(mapmoor_arena_create(0, 8192, &options, &arena));
  CHECK_OK(mapmoor_arena_key(arena, &key));
  CHECK_FAILS(mapmoor_arena_create(key, 8192, &options, &other), MAPMOOR_ERROR_IN_USE, "attached");
  CHECK_OK(mapmoor_arena_insert(arena, "x", 1, &offset));
  CHECK_OK(mapmoor_arena_reserve(arena, 100, 4096, &offset, &data));
  CHECK(offset == 4096 && (uintptr_t)data % 4096 == 0);
  memcpy(data, "ab", sizeof text);
  CHECK_OK(mapmoor_arena_commit(arena, offset, 100, sizeof text));
  CHECK_OK(mapmoor_arena_get(arena, offset, sizeof text, text));
  CHECK_OK(mapmoor_arena_used(arena, &used));
  CHECK(strcmp(text, "ab") == 0 && used == 4099);
  CHECK_REFUSES_NULL(mapmoor_arena_reserve(arena, 1, 1, &offset, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_arena_used(arena, NULL), "used");
  mapmoor_arena_close(arena);
}

int main(int argc, char **argv) {
  const group_test groups[] = {GROUP_TEST(processes_insert_without_overlap, 0)};
  RUN_GROUPS(groups, argc, argv);
  RUN(records_are_packed_and_a_refused_one_takes_no_space);
  RUN(a_reader_cannot_write_or_delete_and_outlives_the_creator);
  RUN(creating_a_taken_key_attaches_and_deleting_frees_it);
  RUN(two_arenas_for_one_file_get_different_keys);
  RUN(a_record_is_filled_in_place);
  RUN(opening_refuses_bad_arguments);
  RUN(other_calls_refuse_bad_arguments);
  return 0;
}
