// mapmoor_sharedfp_*, between real processes.
#include "group.h"

typedef mapmoor_sharedfp_options options;

static mapmoor_status try_open(const char *path, options how, mapmoor_sharedfp **file) {
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  how.struct_size = sizeof how;
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  return mapmoor_sharedfp_open(path, name, 0, 1, &how, file);
}

static mapmoor_sharedfp *open_alone(uint32_t flags) {
  mapmoor_sharedfp *file = NULL;
  CHECK_OK(try_open(ODD_PATH, (options){.flags = flags}, &file));
  return file;
}

static mapmoor_sharedfp *open_empty(const char *name, uint32_t rank, mapmoor_switch write_behind) {
  const options how = {
      .struct_size = sizeof how, .flags = MAPMOOR_SHAREDFP_TRUNCATE, .write_behind = write_behind};
  mapmoor_sharedfp *file = NULL;
  CHECK_OK(mapmoor_sharedfp_open(ODD_PATH, name, rank, RANKS, &how, &file));
  return file;
}

static uint64_t position(const mapmoor_sharedfp *file) {
  uint64_t position = UINT64_MAX;
  CHECK_OK(mapmoor_sharedfp_position(file, &position));
  return position;
}

// Reads the file without mapmoor.
static size_t slurp(void *data, size_t size) {
  FILE *file = OPEN_ODD_PATH("rb");
  CHECK(file);
  size = fread(data, 1, size, file);
  CHECK_EQ(fclose(file), 0);
  return size;
}

static void write_records(const char *name, uint32_t rank, mapmoor_switch write_behind) {
  enum { EACH = 1000, ALL = RANKS * EACH };
  mapmoor_sharedfp *file = open_empty(name, rank, write_behind);
  for (uint32_t record = rank * EACH; record < (rank + 1) * EACH; record++) {
    CHECK_OK(mapmoor_sharedfp_write(file, &record, sizeof record));
  }
  CHECK_OK(mapmoor_sharedfp_close(file));
  if (rank != 0) return;

  uint32_t records[ALL + 1], counts[RANKS] = {0};
  CHECK_EQ(slurp(records, sizeof records), ALL * sizeof records[0]);
  for (int i = 0; i < ALL; i++) {
    CHECK(records[i] < ALL);
    CHECK_EQ(records[i] % EACH, counts[records[i] / EACH]++);
  }
}

static void every_record_is_written_once(const char *name, uint32_t rank) {
  write_records(name, rank, MAPMOOR_OFF);
}

static void also_with_write_behind(const char *name, uint32_t rank) {
  write_records(name, rank, MAPMOOR_ON);
}

static void ordered_calls_go_in_rank_order(const char *name, uint32_t rank) {
  const char *const written[RANKS] = {"a", "", "bcde"}, *const read[RANKS] = {"ab", "cd", "e"};
  mapmoor_sharedfp *file = open_empty(name, rank, MAPMOOR_DEFAULT);
  char text[3] = "";
  uint64_t count = 0;
  CHECK_OK(mapmoor_sharedfp_write_ordered(file, written[rank], strlen(written[rank])));
  CHECK_OK(mapmoor_sharedfp_seek(file, -5, MAPMOOR_SHAREDFP_SEEK_END));
  CHECK_OK(mapmoor_sharedfp_read_ordered(file, text, 2, &count));
  CHECK_EQ(count, strlen(read[rank]));
  CHECK(strcmp(text, read[rank]) == 0);
  CHECK_EQ(position(file), 6);
  CHECK_OK(mapmoor_sharedfp_close(file));
}

static void a_bare_pointer_hands_out_ranges_past_4_gib(const char *name, uint32_t rank) {
  const uint64_t step = UINT64_C(3) << 30;
  mapmoor_sharedfp *pointer = NULL;
  uint64_t offset = 0;
  CHECK_OK(mapmoor_sharedfp_open_pointer(name, rank, RANKS, NULL, &pointer));
  CHECK_OK(mapmoor_sharedfp_advance_ordered(pointer, step, &offset));
  CHECK_EQ(offset, rank * step);
  CHECK_OK(mapmoor_sharedfp_advance(pointer, 1, &offset));
  CHECK(offset >= RANKS * step && offset < RANKS * step + RANKS);
  CHECK_OK(mapmoor_sharedfp_seek(pointer, -RANKS, MAPMOOR_SHAREDFP_SEEK_CURRENT));
  CHECK_EQ(position(pointer), RANKS * step);
  CHECK_FAILS(mapmoor_sharedfp_write(pointer, "x", 1), MAPMOOR_ERROR_UNSUPPORTED, "without a file");
  CHECK_OK(mapmoor_sharedfp_close(pointer));
}

// Rank 1 alone passes a bad argument. Every rank is told, and the group goes on.
static void one_bad_argument_fails_a_collective_call_in_all(const char *name, uint32_t rank) {
  mapmoor_sharedfp *file = open_empty(name, rank, MAPMOOR_DEFAULT);
  uint64_t number = 0, *out = rank == 1 ? NULL : &number;
  char byte = 0, *data = rank == 1 ? NULL : &byte;
  CHECK(mapmoor_sharedfp_write_ordered(file, data, 1) != MAPMOOR_OK);
  CHECK(strstr(mapmoor_last_error(), rank == 1 ? "data is NULL" : "rank 1"));
  CHECK(mapmoor_sharedfp_read_ordered(file, data, 1, out) != MAPMOOR_OK);
  CHECK(mapmoor_sharedfp_read_ordered(file, &byte, 1, out) != MAPMOOR_OK);
  CHECK(mapmoor_sharedfp_advance_ordered(file, 1, out) != MAPMOOR_OK);
  CHECK(mapmoor_sharedfp_seek(file, 1, rank == 1 ? 99 : MAPMOOR_SHAREDFP_SEEK_START) != MAPMOOR_OK);
  CHECK_FAILS(mapmoor_sharedfp_seek(file, -1, MAPMOOR_SHAREDFP_SEEK_START),
              MAPMOOR_ERROR_OUT_OF_RANGE, "");
  CHECK_EQ(position(file), 0);
  CHECK_OK(mapmoor_sharedfp_close(file));
}

static void one_bad_path_fails_the_open_in_all(const char *name, uint32_t rank) {
  mapmoor_sharedfp *file = NULL;
  const char *path = rank == 1 ? "absent/file" : ODD_PATH;
  CHECK(mapmoor_sharedfp_open(path, name, rank, RANKS, NULL, &file) != MAPMOOR_OK);
  CHECK(strstr(mapmoor_last_error(), rank == 1 ? "absent" : "rank 1"));
  CHECK(file == NULL);
}

static void survivors_learn_which_rank_died(const char *name, uint32_t rank) {
  mapmoor_sharedfp *file = open_empty(name, rank, MAPMOOR_DEFAULT);
  if (rank == 2) child_die();
  CHECK_FAILS(mapmoor_sharedfp_write_ordered(file, "x", 1), MAPMOOR_ERROR_PEER_GONE, "rank 2");
  CHECK_FAILS(mapmoor_sharedfp_close(file), MAPMOOR_ERROR_PEER_GONE, "rank 2");
}

static void flags_choose_access_and_the_starting_place(void) {
  char text[8] = "";
  uint64_t count = 0;
  mapmoor_sharedfp *file = open_alone(MAPMOOR_SHAREDFP_TRUNCATE | MAPMOOR_SHAREDFP_WRITE_ONLY);
  CHECK_OK(mapmoor_sharedfp_write(file, "abc", 3));
  CHECK_FAILS(mapmoor_sharedfp_read(file, text, 1, &count), MAPMOOR_ERROR_DENIED, "only");
  CHECK_OK(mapmoor_sharedfp_close(file));

  file = open_alone(MAPMOOR_SHAREDFP_APPEND | MAPMOOR_SHAREDFP_MUST_EXIST);
  CHECK_EQ(position(file), 3);
  CHECK_OK(mapmoor_sharedfp_write(file, "d", 1));
  CHECK_OK(mapmoor_sharedfp_close(file));

  file = open_alone(MAPMOOR_SHAREDFP_READ_ONLY);
  CHECK_FAILS(mapmoor_sharedfp_write(file, "x", 1), MAPMOOR_ERROR_DENIED, "only");
  CHECK_OK(mapmoor_sharedfp_read(file, text, 7, &count));
  CHECK(count == 4 && strcmp(text, "abcd") == 0);
  CHECK_EQ(position(file), 7);
  CHECK_OK(mapmoor_sharedfp_close(file));
}

static void a_flush_shows_pending_records_to_other_readers(void) {
  const options how = {.flags = MAPMOOR_SHAREDFP_TRUNCATE, .write_behind = MAPMOOR_ON};
  mapmoor_sharedfp *file = NULL;
  char text[4] = "";
  CHECK_OK(try_open(ODD_PATH, how, &file));
  CHECK_OK(mapmoor_sharedfp_write(file, "abc", 3));
  CHECK_OK(mapmoor_sharedfp_flush(file));
  CHECK(slurp(text, sizeof text) == 3 && strcmp(text, "abc") == 0);
  CHECK_OK(mapmoor_sharedfp_close(file));
}

static int32_t count_down(void *calls) { return --*(int *)calls == 0; }

static void a_wait_ends_by_timeout_or_by_the_progress_function(void) {
  options how = {.struct_size = sizeof how, .timeout_ms = 50};
  mapmoor_sharedfp *pointer = NULL;
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  int calls = 3;
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  CHECK_FAILS(mapmoor_sharedfp_open_pointer(name, 0, 2, &how, &pointer), MAPMOOR_ERROR_TIMEOUT,
              "rank 1");
  how.timeout_ms = MAPMOOR_FOREVER;
  how.progress = count_down;
  how.progress_context = &calls;
  CHECK_FAILS(mapmoor_sharedfp_open_pointer(name, 0, 2, &how, &pointer), MAPMOOR_ERROR_CANCELLED,
              "progress");
  CHECK_EQ(calls, 0);
}

static void opening_refuses_bad_arguments(void) {
  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT;
  const uint32_t reading = MAPMOOR_SHAREDFP_READ_ONLY;
  mapmoor_sharedfp *file = NULL;
  CHECK_REFUSES_NULL(mapmoor_sharedfp_open(NULL, "n", 0, 1, NULL, &file), "path");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_open("f", NULL, 0, 1, NULL, &file), "name");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_open("f", "n", 0, 1, NULL, NULL), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_open_pointer(NULL, 0, 1, NULL, &file), "name");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_open_pointer("n", 0, 1, NULL, NULL), "sharedfp");
  CHECK_FAILS(mapmoor_sharedfp_open("f", "", 0, 1, NULL, &file), invalid, "empty");
  CHECK_FAILS(mapmoor_sharedfp_open("f", "n", 0, 0, NULL, &file), invalid, "group of 0");
  CHECK_FAILS(mapmoor_sharedfp_open_pointer("n", 0, UINT32_MAX, NULL, &file),
              MAPMOOR_ERROR_OUT_OF_RANGE, "limit");
  CHECK_FAILS(try_open("f", (options){.flags = 1U << 31}, &file), invalid, "options.flags");
  CHECK_FAILS(try_open("f", (options){.write_behind = 3}, &file), invalid, "options.write_behind");
  CHECK_FAILS(try_open("f", (options){.flags = reading | MAPMOOR_SHAREDFP_WRITE_ONLY}, &file),
              invalid, "both");
  CHECK_FAILS(try_open("f", (options){.flags = reading | MAPMOOR_SHAREDFP_TRUNCATE}, &file),
              invalid, "read");
  // So none of those made the file.
  CHECK_FAILS(try_open("f", (options){.flags = MAPMOOR_SHAREDFP_MUST_EXIST}, &file),
              MAPMOOR_ERROR_NOT_FOUND, "\"f\"");
  CHECK(file == NULL);
}

static void other_calls_refuse_bad_arguments(void) {
  const mapmoor_status range = MAPMOOR_ERROR_OUT_OF_RANGE;
  mapmoor_sharedfp *file = open_alone(MAPMOOR_SHAREDFP_TRUNCATE);
  uint64_t number = 1;
  char byte = 0;
  CHECK_REFUSES_NULL(mapmoor_sharedfp_read(NULL, &byte, 1, &number), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_read(file, NULL, 1, &number), "data");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_read(file, &byte, 1, NULL), "count");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_write(NULL, &byte, 1), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_write(file, NULL, 1), "data");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_read_ordered(NULL, &byte, 1, &number), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_write_ordered(NULL, &byte, 1), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_advance(NULL, 1, &number), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_advance(file, 1, NULL), "offset");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_advance_ordered(NULL, 1, &number), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_seek(NULL, 0, MAPMOOR_SHAREDFP_SEEK_START), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_position(NULL, &number), "sharedfp");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_position(file, NULL), "position");
  CHECK_REFUSES_NULL(mapmoor_sharedfp_flush(NULL), "sharedfp");
  CHECK_OK(mapmoor_sharedfp_write(file, NULL, 0));
  CHECK_OK(mapmoor_sharedfp_read(file, NULL, 0, &number));
  CHECK_EQ(number, 0);

  CHECK_OK(mapmoor_sharedfp_advance(file, 5, &number));
  CHECK_FAILS(mapmoor_sharedfp_write(file, &byte, UINT64_MAX), range, "can address");
  CHECK_FAILS(mapmoor_sharedfp_advance(file, UINT64_MAX, &number), range, "");
  CHECK_FAILS(mapmoor_sharedfp_advance(file, INT64_MAX, &number), range, "");
  CHECK_FAILS(mapmoor_sharedfp_advance_ordered(file, UINT64_MAX - 1, &number), range, "");
  CHECK_FAILS(mapmoor_sharedfp_seek(file, INT64_MAX, MAPMOOR_SHAREDFP_SEEK_CURRENT), range, "");
  CHECK_FAILS(mapmoor_sharedfp_seek(file, INT64_MIN, MAPMOOR_SHAREDFP_SEEK_END), range, "");
  CHECK_EQ(position(file), 5);
  CHECK_OK(mapmoor_sharedfp_close(file));
  CHECK_OK(mapmoor_sharedfp_close(NULL));
}

static void the_others_learn_which_rank_left(const char *name, uint32_t rank) {
  mapmoor_sharedfp *pointer = NULL;
  CHECK_OK(mapmoor_sharedfp_open_pointer(name, rank, RANKS, NULL, &pointer));
  if (rank == 0) {
    mapmoor_sharedfp_leave(pointer);
    mapmoor_sharedfp_leave(NULL);
  } else {
    CHECK_FAILS(mapmoor_sharedfp_close(pointer), MAPMOOR_ERROR_PEER_GONE, "rank 0");
  }
}

int main(int argc, char **argv) {
  const group_test groups[] = {
      GROUP_TEST(every_record_is_written_once, 0),
      GROUP_TEST(also_with_write_behind, 0),
      GROUP_TEST(ordered_calls_go_in_rank_order, 0),
      GROUP_TEST(a_bare_pointer_hands_out_ranges_past_4_gib, 0),
      GROUP_TEST(one_bad_argument_fails_a_collective_call_in_all, 0),
      GROUP_TEST(one_bad_path_fails_the_open_in_all, 0),
      GROUP_TEST(survivors_learn_which_rank_died, 1),
      GROUP_TEST(the_others_learn_which_rank_left, 0),
  };
  RUN_GROUPS(groups, argc, argv);
  RUN(flags_choose_access_and_the_starting_place);
  RUN(a_flush_shows_pending_records_to_other_readers);
  RUN(a_wait_ends_by_timeout_or_by_the_progress_function);
  RUN(opening_refuses_bad_arguments);
  RUN(other_calls_refuse_bad_arguments);
  return 0;
}
