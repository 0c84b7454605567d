// What libmapmoor_executorch.so has beyond the adapter. The linker sends the adapter's calls of
// each NAME to __wrap_NAME.
#include <dlfcn.h>
#include <mapmoor.h>

#include <cstdlib>

#include "../run/exports.h"

extern "C" {

decltype(mapmoor_loader_open) __real_mapmoor_loader_open;

mapmoor_status __wrap_mapmoor_loader_open(const char *path, const mapmoor_loader_options *options,
                                          mapmoor_loader **loader) {
  REPORT(PART_EXECUTORCH, "mapmoor served MmapDataLoader", nullptr);
  return __real_mapmoor_loader_open(path, options, loader);
}

// `operator delete`. The program made the loader with its own `operator new`, which need not match
// the private C++ runtime of this library. Where none is in sight, it is the standard one.
void __wrap__ZdlPv(void *block) {
  auto *own = reinterpret_cast<void (*)(void *)>(dlsym(RTLD_DEFAULT, "_ZdlPv"));
  (own ? own : std::free)(block);
}
}
