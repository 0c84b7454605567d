// The two members of Status that the adapter calls, passed on to MindSpore's own.
//
// Python loads MindSpore long after this library, and privately, so the linker cannot find them.
// Linking to MindSpore instead would load all of it into every process that inherits LD_PRELOAD.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "include/api/status.h"

namespace mindspore {
namespace {

template <typename Function>
Function *Find(const char *symbol) {
  void *core = dlopen("libmindspore_core.so", RTLD_LAZY | RTLD_NOLOAD);
  void *found = core ? dlsym(core, symbol) : nullptr;
  if (!found) {
    // With no Status there is no way to return an error.
    std::fprintf(stderr, "mapmoor: this is not the MindSpore that the drop-in was built for\n");
    std::abort();
  }
  return reinterpret_cast<Function *>(found);
}

}  // namespace

Status Status::OK() {
  static auto *const ok = Find<Status()>("_ZN9mindspore6Status2OKEv");
  return ok();
}

Status::Status(enum StatusCode code, int line_of_code, const char *file_name,
               const std::vector<char> &extra) {
  using Constructor = void(Status *, enum StatusCode, int, const char *, const std::vector<char> &);
  static auto *const construct =
      Find<Constructor>("_ZN9mindspore6StatusC1ENS_10StatusCodeEiPKcRKSt6vectorIcSaIcEE");
  // The only member is still an empty pointer, so constructing over it loses nothing.
  construct(this, code, line_of_code, file_name, extra);
}

}  // namespace mindspore
