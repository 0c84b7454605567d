// Maps this source file, which is the argument, and checks how it starts.
#include <cstring>

#include <mapmoor.hpp>

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  auto start = mapmoor::Loader::open(argv[1])->load(0, 7);
  return std::memcmp(start->data(), "// Maps", 7) != 0;
}
