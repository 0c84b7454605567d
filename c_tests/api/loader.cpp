// The loader's C++ owners.
#include <fstream>
#include <type_traits>

#include <mapmoor.hpp>

#include "check.h"

static_assert(!std::is_copy_constructible_v<mapmoor::Buffer> &&
              !std::is_copy_assignable_v<mapmoor::Buffer>);

int main() {
  std::ofstream("sample.txt") << "0123456789";
  mapmoor::Buffer buffer;
  {
    auto loader = mapmoor::Loader::open("sample.txt");
    CHECK_EQ(*loader->size(), 10);
    buffer = *loader->load(0, 1);
    buffer = *loader->load(2, 3);
    char last = 0;
    CHECK(loader->load_into(9, 1, &last) && last == '9');
    CHECK_EQ(loader->load(9, 2).status().code(), MAPMOOR_ERROR_OUT_OF_RANGE);
  }
  CHECK(buffer.size() == 3 && memcmp(buffer.data(), "234", 3) == 0 && !buffer.locked());
  CHECK_EQ(mapmoor::Loader::open_fd(-1, 0, 0).status().code(), MAPMOOR_ERROR_INVALID_ARGUMENT);
  return 0;
}
