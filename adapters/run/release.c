#include "release.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

// Finds the first line with `before`, and reads the release that follows. The file's name is `path`
// with `ending` in the place of all from its last `cut` on.
static bool read_release(const char *path, char cut, const char *ending, const char *before,
                         char release[RELEASE_SIZE]) {
  char name[PATH_MAX], line[256];
  const char *end = strrchr(path, cut);
  if (!end) return false;
  snprintf(name, sizeof name, "%.*s%s", (int)(end - path), path, ending);
  FILE *file = fopen(name, "re");
  if (!file) return false;
  const char *at = NULL;
  while (!at && fgets(line, sizeof line, file)) at = strstr(line, before);
  fclose(file);
  if (!at) return false;
  at += strlen(before);
  at += strspn(at, "'\"");
  snprintf(release, RELEASE_SIZE, "%.*s", (int)strcspn(at, "'\"+\n"), at);
  return true;
}

// The library is in the package's folder, or in one below it.
bool release_of_package(const char *library, char release[RELEASE_SIZE]) {
  return read_release(library, '/', "/version.py", "__version__ = ", release) ||
         read_release(library, '/', "/../version.py", "__version__ = ", release);
}

bool release_of_drop_in(const char *drop_in, char release[RELEASE_SIZE]) {
  return read_release(drop_in, '.', ".host", " ", release);
}
