// Tells `mapmoor run --report` that the drop-in is in use. The adapter asks for the key of each
// arena that it opens, and the linker sends that call here.

#include <mapmoor.h>

#include "../../run/exports.h"

extern "C" {

decltype(mapmoor_arena_key) __real_mapmoor_arena_key;

mapmoor_status __wrap_mapmoor_arena_key(const mapmoor_arena *arena, int32_t *key) {
  REPORT(PART_MINDSPORE, "mapmoor served GraphSharedMemory", nullptr);
  return __real_mapmoor_arena_key(arena, key);
}
}
