// Runs one function as each rank of a group, with a process for each.
#ifndef GROUP_H
#define GROUP_H

#include "check.h"
#include "child.h"

enum { RANKS = 3 };

typedef struct group_test {
  const char *title;
  // `name` is new for each test, and the same in all of its ranks.
  void (*body)(const char *name, uint32_t rank);
  // How many of the ranks call child_die().
  int deaths;
} group_test;

#define GROUP_TEST(body, deaths) \
  { #body, body, deaths }

// Call this first in main(). The first process runs the tests as rank 0, and returns. The others
// play their rank in one test, and exit.
#define RUN_GROUPS(tests, argc, argv) \
  run_groups(tests, sizeof(tests) / sizeof((tests)[0]), argc, argv)

static inline void run_group(const group_test *test, const char *program) {
  char name[MAPMOOR_UNIQUE_NAME_SIZE], argument[MAPMOOR_UNIQUE_NAME_SIZE + 1];
  child others[RANKS];
  int deaths = 0;
  puts(test->title);
  fflush(stdout);
  CHECK_OK(mapmoor_shm_unique_name(name, sizeof name));
  for (int rank = 1; rank < RANKS; rank++) {
    snprintf(argument, sizeof argument, "%c%s", '0' + rank, name);
    others[rank] = child_start(program, test->title, argument);
  }
  test->body(name, 0);
  for (int rank = 1; rank < RANKS; rank++) {
    int code = child_wait(others[rank]);
    CHECK(code == 0 || code == CHILD_DIED);
    deaths += code == CHILD_DIED;
  }
  CHECK_EQ(deaths, test->deaths);
}

static inline void run_groups(const group_test *tests, size_t count, int argc, char **argv) {
  for (size_t i = 0; i < count; i++) {
    if (argc == 1) {
      run_group(&tests[i], argv[0]);
    } else if (strcmp(argv[1], tests[i].title) == 0) {
      tests[i].body(argv[2] + 1, (uint32_t)(argv[2][0] - '0'));
      exit(0);
    }
  }
  CHECK_EQ(argc, 1);
}

#endif  // GROUP_H
