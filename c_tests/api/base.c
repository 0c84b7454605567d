// What all parts share: the version, the last error, and how options structs are read.
#include <errno.h>
#include <pthread.h>

#include "check.h"

static void the_library_has_its_package_version(void) {
  CHECK(strcmp(mapmoor_version(), PACKAGE_VERSION) == 0);
  char header[32];
  snprintf(header, sizeof header, "%d.%d.%d", MAPMOOR_VERSION_MAJOR, MAPMOOR_VERSION_MINOR,
           MAPMOOR_VERSION_PATCH);
  CHECK(strcmp(header, PACKAGE_VERSION) == 0);
}

static void every_status_has_a_name(void) {
  CHECK(strcmp(mapmoor_status_name(MAPMOOR_OK), "MAPMOOR_OK") == 0);
  CHECK(strcmp(mapmoor_status_name(MAPMOOR_ERROR_TIMEOUT), "MAPMOOR_ERROR_TIMEOUT") == 0);
  for (mapmoor_status status = 1; status <= MAPMOOR_ERROR_INTERNAL; status++) {
    CHECK(strstr(mapmoor_status_name(status), "MAPMOOR_ERROR_"));
  }
  CHECK(strcmp(mapmoor_status_name(-1), "unknown") == 0);
}

static void there_is_no_error_before_a_call_fails(void) {
  CHECK(strcmp(mapmoor_last_error(), "") == 0);
  CHECK_EQ(mapmoor_last_os_error(), 0);
}

static void an_error_lasts_until_the_next_failure(void) {
  mapmoor_loader *loader = NULL;
  uint64_t scope = 0;
  CHECK_FAILS(mapmoor_loader_open("absent", NULL, &loader), MAPMOOR_ERROR_NOT_FOUND, "absent");
  const char *message = mapmoor_last_error();
  CHECK_OK(mapmoor_shm_scope(&scope));
  CHECK(strstr(message, "absent"));
  CHECK_EQ(mapmoor_last_os_error(), ENOENT);  // Also Windows' ERROR_FILE_NOT_FOUND.

  CHECK_FAILS(mapmoor_shm_scope(NULL), MAPMOOR_ERROR_INVALID_ARGUMENT, "scope is NULL");
  CHECK_EQ(mapmoor_last_os_error(), 0);
}

static void an_error_is_claimed_once_and_by_its_own_status(void) {
  CHECK_REFUSES_NULL(mapmoor_shm_scope(NULL), "scope");
  CHECK(!mapmoor_claim_last_error(MAPMOOR_ERROR_IO));
  CHECK(mapmoor_claim_last_error(MAPMOOR_ERROR_INVALID_ARGUMENT));
  CHECK(!mapmoor_claim_last_error(MAPMOOR_ERROR_INVALID_ARGUMENT));
}

static void *fail_on_a_new_thread(void *unused) {
  there_is_no_error_before_a_call_fails();
  CHECK_FAILS(mapmoor_shm_barrier(NULL), MAPMOOR_ERROR_INVALID_ARGUMENT, "shm is NULL");
  return unused;
}

static void each_thread_has_its_own_error(void) {
  pthread_t thread;
  CHECK_FAILS(mapmoor_shm_scope(NULL), MAPMOOR_ERROR_INVALID_ARGUMENT, "scope is NULL");
  CHECK_EQ(pthread_create(&thread, NULL, fail_on_a_new_thread, NULL), 0);
  CHECK_EQ(pthread_join(thread, NULL), 0);
  CHECK(strstr(mapmoor_last_error(), "scope is NULL"));
}

static mapmoor_status try_shm(const void *options) {
  mapmoor_shm *shm = NULL;
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  mapmoor_status status = mapmoor_shm_get(name, 0, 1, 1, options, &shm);
  mapmoor_shm_release(shm);
  return status;
}

static mapmoor_status try_arena(const void *options) {
  mapmoor_arena *arena = NULL;
  mapmoor_status status = mapmoor_arena_create(0, 1, options, &arena);
  mapmoor_arena_close(arena);
  return status;
}

static mapmoor_status try_sharedfp(const void *options) {
  mapmoor_sharedfp *file = NULL;
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  mapmoor_status status = mapmoor_sharedfp_open("options", name, 0, 1, options, &file);
  CHECK_OK(mapmoor_sharedfp_close(file));
  return status;
}

static void check_struct_sizes(mapmoor_status (*call)(const void *), uint32_t size) {
  union {
    uint64_t alignment;
    uint32_t words[32];
  } options;
  // An older caller's struct: what follows it is not ours to read.
  for (uint32_t shorter = 4; shorter <= size; shorter += 4) {
    memset(&options, 0xff, sizeof options);
    memset(&options, 0, shorter);
    options.words[0] = shorter;
    CHECK_OK(call(&options));
  }
  // A newer caller's.
  memset(&options, 0, sizeof options);
  options.words[0] = sizeof options;
  CHECK_OK(call(&options));
  options.words[size / 4] = 1;
  CHECK_FAILS(call(&options), MAPMOOR_ERROR_UNSUPPORTED, "upgrade");
  // One that was never filled in.
  const uint32_t junk[] = {0, 3, 5, UINT32_MAX - 3};
  for (size_t i = 0; i < sizeof junk / sizeof junk[0]; i++) {
    options.words[0] = junk[i];
    CHECK_FAILS(call(&options), MAPMOOR_ERROR_INVALID_ARGUMENT, "struct_size");
  }
}

static void options_of_older_and_newer_releases_work(void) {
  check_struct_sizes(try_shm, sizeof(mapmoor_shm_options));
  check_struct_sizes(try_arena, sizeof(mapmoor_arena_options));
  check_struct_sizes(try_sharedfp, sizeof(mapmoor_sharedfp_options));
}

int main(void) {
  RUN(the_library_has_its_package_version);
  RUN(every_status_has_a_name);
  RUN(there_is_no_error_before_a_call_fails);
  RUN(an_error_lasts_until_the_next_failure);
  RUN(an_error_is_claimed_once_and_by_its_own_status);
  RUN(each_thread_has_its_own_error);
  RUN(options_of_older_and_newer_releases_work);
  return 0;
}
