// Each plug-in that links the static library has a heap of its own, whatever dlopen's flags are.
#include <dlfcn.h>

#include "check.h"

struct plugin {
  void *handle;
  void *(*take)(void);
  mapmoor_status (*give)(void *block);
};

static struct plugin load(const char *path, int scope) {
  struct plugin plugin = {.handle = dlopen(path, RTLD_NOW | scope)};
  CHECK(plugin.handle != NULL);
  CHECK(dlsym(plugin.handle, "mapmoor_hugepage_alloc") == NULL);
  *(void **)&plugin.take = dlsym(plugin.handle, "take");
  *(void **)&plugin.give = dlsym(plugin.handle, "give");
  return plugin;
}

// usage: two_plugins LOCAL|GLOBAL FIRST SECOND
int main(int argc, char **argv) {
  CHECK_EQ(argc, 4);
  int scope = strcmp(argv[1], "GLOBAL") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
  struct plugin first = load(argv[2], scope);
  struct plugin second = load(argv[3], scope);
  void *block = first.take();
  CHECK_EQ(second.give(block), MAPMOOR_ERROR_INVALID_ARGUMENT);
  CHECK_EQ(first.give(block), MAPMOOR_OK);
  return 0;
}
