// What libmapmoor_executorch.so has beyond the adapter. The linker sends the adapter's calls of
// each NAME to __wrap_NAME.
#include <dlfcn.h>
#include <mapmoor.h>

#include <cstdlib>

#include "../run/exports.h"

extern "C" {

#include "../preload/search.h"

void *mapmoor_executorch_host_symbol(const char *name) { return hidden_definition(name); }

decltype(mapmoor_cache_is_wanted) __real_mapmoor_cache_is_wanted;
decltype(mapmoor_loader_maps_models) __real_mapmoor_loader_maps_models;
decltype(mapmoor_loader_open) __real_mapmoor_loader_open;

mapmoor_status __wrap_mapmoor_cache_is_wanted(uint32_t *is_on) {
  const mapmoor_status status = __real_mapmoor_cache_is_wanted(is_on);
  if (status == MAPMOOR_OK && !*is_on) {
    REPORT(PART_CACHE, "it was not asked for", "use mapmoor run --fast or MAPMOOR_CACHE=1");
  }
  return status;
}

mapmoor_status __wrap_mapmoor_loader_maps_models(uint32_t *is_on) {
  const mapmoor_status status = __real_mapmoor_loader_maps_models(is_on);
  if (status == MAPMOOR_OK && !*is_on) {
    REPORT(
        PART_EXECUTORCH, "FileDataLoader, Module's default, was not asked to map the model",
        "use mapmoor run --fast or MAPMOOR_MAP_MODELS=1, if no model is overwritten while in use");
  }
  return status;
}

mapmoor_status __wrap_mapmoor_loader_open(const char *path, const mapmoor_loader_options *options,
                                          mapmoor_loader **loader) {
  const mapmoor_status status = __real_mapmoor_loader_open(path, options, loader);
  if (status == MAPMOOR_OK) {
    REPORT(PART_EXECUTORCH, "mapmoor mapped a model", nullptr);
  } else {
    REPORT(PART_EXECUTORCH, mapmoor_last_error(), "name a regular file that can be mapped");
  }
  return status;
}

// `operator delete`. The program made the loader with its own `operator new`, which need not match
// the private C++ runtime of this library. Where none is in sight, it is the standard one.
void __wrap__ZdlPv(void *block) {
  auto *own = reinterpret_cast<void (*)(void *)>(dlsym(RTLD_DEFAULT, "_ZdlPv"));
  (own ? own : std::free)(block);
}
}
