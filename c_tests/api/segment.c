#include "check.h"
#include "child.h"

static const char *program;

static mapmoor_segment *create(const char *name, uint64_t size) {
  mapmoor_segment *segment;
  CHECK_OK(mapmoor_segment_create(name, size, NULL, &segment));
  return segment;
}

static char *data_of(const mapmoor_segment *segment) {
  void *data;
  CHECK_OK(mapmoor_segment_data(segment, &data));
  return data;
}

static const char *token_of(const mapmoor_segment *segment) {
  const char *token;
  CHECK_OK(mapmoor_segment_token(segment, &token));
  CHECK(strlen(token) < MAPMOOR_TOKEN_SIZE);
  return token;
}

static void die_with_the_lock(const char *token) {
  mapmoor_segment *segment;
  bool owner_died;
  CHECK_OK(mapmoor_segment_attach(token, NULL, &segment));
  CHECK_OK(mapmoor_segment_lock(segment, MAPMOOR_FOREVER, &owner_died));
  CHECK(!owner_died);
  data_of(segment)[0] = 'x';
  child_die();
}

static void a_waiter_learns_that_the_owner_died(void) {
  mapmoor_segment *segment = create(NULL, 1);
  uint64_t seen = 0;
  bool owner_died;
  child other = child_start(program, "die", token_of(segment));
  CHECK_OK(mapmoor_segment_wait(segment, MAPMOOR_FOREVER, &seen));
  CHECK_OK(mapmoor_segment_lock(segment, 0, &owner_died));
  CHECK(owner_died && data_of(segment)[0] == 'x');
  CHECK_FAILS(mapmoor_segment_lock(segment, 1, &owner_died), MAPMOOR_ERROR_TIMEOUT, "not unlocked");
  CHECK_OK(mapmoor_segment_unlock(segment));
  CHECK_FAILS(mapmoor_segment_unlock(segment), MAPMOOR_ERROR_DENIED, "does not have the lock");
  CHECK_OK(mapmoor_segment_wait(segment, 0, &seen));  // The lock's heir tells of the death too.
  CHECK_FAILS(mapmoor_segment_wait(segment, 1, &seen), MAPMOOR_ERROR_TIMEOUT, "nobody notified");
  CHECK_OK(mapmoor_segment_notify(segment));
  CHECK_OK(mapmoor_segment_wait(segment, 0, &seen));
  CHECK_EQ(seen, 3);
  CHECK_EQ(child_wait(other), CHILD_DIED);
  mapmoor_segment_close(segment);
}

static void a_name_is_taken_until_it_is_unlinked(void) {
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  mapmoor_segment *first = create(name, 100), *second = create(name, 100), *third;
  bool is_creator;
  uint32_t pid, same_pid;
  uint64_t size;
  CHECK_OK(mapmoor_segment_creator(first, &is_creator, &pid));
  CHECK(is_creator && pid != 0);
  CHECK_OK(mapmoor_segment_creator(second, &is_creator, &same_pid));
  CHECK(!is_creator && same_pid == pid);
  CHECK_OK(mapmoor_segment_size(second, &size));
  CHECK_EQ(size, 100);

  mapmoor_segment_options options = MAPMOOR_OPTIONS_INIT(mapmoor_segment_options);
  options.flags = MAPMOOR_SEGMENT_EXCLUSIVE | MAPMOOR_SEGMENT_LAZY;
  CHECK_FAILS(mapmoor_segment_create(name, 100, &options, &third), MAPMOOR_ERROR_IN_USE, name);
  CHECK_OK(mapmoor_segment_unlink(second));
  CHECK_FAILS(mapmoor_segment_unlink(first), MAPMOOR_ERROR_NOT_FOUND, "no name");
  CHECK_FAILS(mapmoor_segment_attach(name, NULL, &third), MAPMOOR_ERROR_NOT_FOUND, name);
  CHECK_OK(mapmoor_segment_create(name, 100, &options, &third));
  data_of(first)[99] = 1;
  CHECK(data_of(second)[99] == 1 && data_of(third)[99] == 0);
  mapmoor_segment_close(first);
  mapmoor_segment_close(second);
  mapmoor_segment_close(third);
}

static void bad_arguments_are_refused(void) {
  mapmoor_segment *segment = create(NULL, 1), *other;
  mapmoor_segment_options options = MAPMOOR_OPTIONS_INIT(mapmoor_segment_options);
  options.flags = 8;
  CHECK_FAILS(mapmoor_segment_create(NULL, 1, &options, &other), MAPMOOR_ERROR_INVALID_ARGUMENT,
              "unknown bits");
  options.flags = MAPMOOR_SEGMENT_READ_ONLY;
  options.address = data_of(segment);
  CHECK_FAILS(mapmoor_segment_attach(token_of(segment), &options, &other), MAPMOOR_ERROR_IN_USE,
              "cannot map");
  CHECK(other == NULL);
  CHECK_REFUSES_NULL(mapmoor_segment_create(NULL, 1, NULL, NULL), "segment");
  CHECK_REFUSES_NULL(mapmoor_segment_attach(NULL, NULL, &other), "name_or_token");
  CHECK_REFUSES_NULL(mapmoor_segment_data(segment, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_segment_lock(segment, 0, NULL), "owner_died");
  CHECK_REFUSES_NULL(mapmoor_segment_wait(segment, 0, NULL), "seen");
  CHECK_REFUSES_NULL(mapmoor_segment_notify(NULL), "segment");
  mapmoor_segment_close(segment);
  mapmoor_segment_close(NULL);
}

int main(int argc, char **argv) {
  program = argv[0];
  if (argc == 3) die_with_the_lock(argv[2]);
#ifndef __linux__
  mapmoor_segment *segment;
  CHECK_FAILS(mapmoor_segment_create(NULL, 1, NULL, &segment), MAPMOOR_ERROR_UNSUPPORTED, "later");
  return 0;
#endif
  RUN(a_waiter_learns_that_the_owner_died);
  RUN(a_name_is_taken_until_it_is_unlinked);
  RUN(bad_arguments_are_refused);
  return 0;
}
