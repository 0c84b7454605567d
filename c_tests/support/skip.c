// Runs in place of tests that the build leaves out. Its argument is the reason.
#include "check.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  SKIP(argv[1]);
}
