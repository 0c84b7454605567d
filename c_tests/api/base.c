// What all parts share: the version and the last error.
#include "check.h"

static void the_library_has_its_package_version(void) {
  CHECK(strcmp(mapmoor_version(), PACKAGE_VERSION) == 0);
}

static void there_is_no_error_before_a_call_fails(void) {
  CHECK(strcmp(mapmoor_last_error(), "") == 0);
  CHECK_EQ(mapmoor_last_os_error(), 0);
}

int main(void) {
  RUN(the_library_has_its_package_version);
  RUN(there_is_no_error_before_a_call_fails);
  return 0;
}
