// The cache's C++ owner.
#include <mapmoor.hpp>

#include "check.h"

int main(int, char **argv) {
  using mapmoor::CacheEntry;
  CHECK(!*CacheEntry::is_wanted());
  CHECK_EQ(CacheEntry::open({}, "recipe").status().code(), MAPMOOR_ERROR_INVALID_ARGUMENT);
  CHECK_EQ(CacheEntry().publish().code(), MAPMOOR_ERROR_INVALID_ARGUMENT);

  auto program = mapmoor::Loader::open(argv[0]);
  auto entry = CacheEntry::open({program->handle()}, "recipe", "cache");
#ifdef _WIN32
  CHECK_EQ(entry.status().code(), MAPMOOR_ERROR_UNSUPPORTED);
#else
  CHECK(entry->file()->fd > 2 && !entry->file()->found);
  CHECK(entry->save_reads());
#endif
  return 0;
}
