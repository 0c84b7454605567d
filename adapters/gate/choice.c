#include "choice.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../preload/search.h"

enum { VERSION_SIZE = 32 };

// The path of `name` and `suffix`, from the folder of the library that holds `address`.
static const char *beside(const void *address, const char *name, const char *suffix,
                          char path[PATH_MAX]) {
  Dl_info library;
  const char *own = dladdr(address, &library) ? library.dli_fname : "", *slash = strrchr(own, '/');
  snprintf(path, PATH_MAX, "%.*s%s%s", slash ? (int)(slash + 1 - own) : 0, own, name, suffix);
  return path;
}

// Reads a version from the first line of a file that fits `pattern`.
static bool find_version(const char *path, const char *pattern, char version[VERSION_SIZE]) {
  FILE *file = fopen(path, "re");
  bool found = false;
  for (char line[256]; file && !found && fgets(line, sizeof line, file);) {
    found = sscanf(line, pattern, version) == 1;
  }
  if (file) fclose(file);
  return found;
}

// Both hosts are Python packages, with their libraries in the package's folder or one below.
static void find_release(const void *stock, char version[VERSION_SIZE]) {
  const char *pattern = "__version__ = %*['\"]%31[0-9a-z.]";
  char path[PATH_MAX];
  if (!find_version(beside(stock, "version", ".py", path), pattern, version)) {
    find_version(beside(stock, "../version", ".py", path), pattern, version);
  }
}

void *choose(const char *drop_in, const char *symbol) {
  char path[PATH_MAX], wanted[VERSION_SIZE] = "", found[VERSION_SIZE] = "unknown";
  void *stock = hidden_definition(symbol);
  if (!stock) {
    // Without the gate, the dynamic linker would have ended the program here.
    fprintf(stderr, "mapmoor: no loaded library has %s\n", symbol);
    _Exit(127);
  }
  if (!find_version(beside(choose, drop_in, ".host", path), "%*s %31s", wanted)) return stock;
  find_release(stock, found);
  if (strcmp(wanted, found) != 0) {
    // `mapmoor run` has put the setting in this form.
    const char *log = getenv("MAPMOOR_LOG");
    if (log && strcmp(log, "1") == 0) {
      fprintf(stderr, "mapmoor: %s is for release %s, and this one is %s\n", drop_in, wanted,
              found);
    }
    return stock;
  }
  void *library = dlopen(beside(choose, drop_in, ".so", path), RTLD_NOW | RTLD_LOCAL);
  void *ours = library ? dlsym(library, symbol) : NULL;
  if (!ours) {
    // Other members of the class may be the drop-in's already, so there is no way back.
    fprintf(stderr, "mapmoor: cannot use a drop-in: %s\n", dlerror());
    _Exit(127);
  }
  return ours;
}
