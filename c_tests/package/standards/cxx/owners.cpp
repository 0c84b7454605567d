// Prints its own first four bytes, read through the C++ API.
#include <cstdio>

#include <mapmoor.hpp>

int main(int, char **argv) {
  auto magic = mapmoor::Loader::open(argv[0])->load(0, 4);
  std::printf("%.3s\n", reinterpret_cast<const char *>(magic->data()) + 1);
}
