// Preloaded, this makes Open MPI claim to be the release in $CLAIMED_VERSION.
#include <stdio.h>
#include <stdlib.h>

char opal_version_string[32];

__attribute__((constructor)) static void claim(void) {
  snprintf(opal_version_string, sizeof opal_version_string, "%s", getenv("CLAIMED_VERSION"));
}
