#include "search.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "../run/exports.h"

bool is_in_this_library(const void *address) {
  static const char here;
  Dl_info its, own;
  return dladdr(address, &its) && dladdr(&here, &own) && its.dli_fbase == own.dli_fbase;
}

struct search {
  int skip;
  char path[PATH_MAX];
};

static int take_path(struct dl_phdr_info *library, size_t size, void *context) {
  (void)size;
  struct search *search = context;
  if (search->skip-- > 0) return 0;
  snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
  return 1;
}

void *redirected_definition(const char *name) {
  return mapmoor_run_original ? mapmoor_run_original(name) : NULL;
}

void *hidden_definition(const char *name) {
  void *definition = redirected_definition(name);
  if (!definition) definition = dlsym(RTLD_NEXT, name);
  // Python loads libraries outside the global scope. The first object is the program itself.
  for (int index = 1; !definition; index++) {
    struct search search = {.skip = index};
    if (!dl_iterate_phdr(take_path, &search)) break;
    void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) continue;
    definition = dlsym(library, name);
    if (definition && is_in_this_library(definition)) definition = NULL;
    // The one that has it stays loaded, since callers keep the address.
    if (!definition) dlclose(library);
  }
  return definition;
}
