#include "release.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

// Opens the file whose name is `path` with `ending` in the place of all from its last `cut` on.
static FILE *open_beside(const char *path, char cut, const char *ending) {
  char name[PATH_MAX];
  const char *end = strrchr(path, cut);
  if (!end) return NULL;
  snprintf(name, sizeof name, "%.*s%s", (int)(end - path), path, ending);
  return fopen(name, "re");
}

// Finds the first line with `before` in such a file, and reads the release that follows.
static bool read_release(const char *path, char cut, const char *ending, const char *before,
                         char release[RELEASE_SIZE]) {
  char line[256];
  FILE *file = open_beside(path, cut, ending);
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

static size_t count_cpp_functions(const struct object *library) {
  size_t count = 0;
  for (size_t i = 0, all = object_symbol_count(library); i < all; i++) {
    const symbol *entry = &library->symbols[i];
    count += symbol_is_exported_function(entry) && ELF32_ST_BIND(entry->st_info) == STB_GLOBAL &&
             strncmp(library->names + entry->st_name, "_Z", 2) == 0;
  }
  return count;
}

bool has_functions_of_release(const struct object *library, const char *drop_in) {
  FILE *file = open_beside(drop_in, '.', ".functions");
  if (!file) return false;
  char name[4096];
  size_t listed = 0;
  bool has_all = true;
  for (; has_all && fgets(name, sizeof name, file); listed++) {
    name[strcspn(name, "\n")] = 0;
    has_all = object_function(library, name);
  }
  fclose(file);
  return has_all && listed == count_cpp_functions(library);
}
