// Runs in place of tests whose host was not found. Its argument is the reason.
#include "check.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  SKIP_MISSING_HOST(argv[1]);
}
