// usage: map mapmoor|malloc ms|MiB KEYS. Fills a pmr::unordered_map, finds each key and destroys
// the map. Prints the time for all that, or the process's private memory while the map is full.
#include <memory_resource>
#include <optional>
#include <string_view>
#include <unordered_map>

#include <mapmoor/hugepage.hpp>

#include "sample.h"

namespace {

// new_delete_resource would go through the aligned operator new, which is slower in most
// allocators.
class MallocResource : public std::pmr::memory_resource {
  void *do_allocate(size_t size, size_t /*alignment*/) override { return malloc(size); }
  void do_deallocate(void *block, size_t /*size*/, size_t /*alignment*/) override { free(block); }
  bool do_is_equal(const memory_resource &other) const noexcept override { return this == &other; }
};

}  // namespace

int main(int argc, char **argv) {
  if (argc != 4) quit(2, "usage: map mapmoor|malloc ms|MiB KEYS");
  const long keys = strtol(argv[3], nullptr, 10);
  mapmoor::HugePageResource ours;
  MallocResource theirs;
  std::pmr::memory_resource *resource = &theirs;
  if (std::string_view(argv[1]) == "mapmoor") resource = &ours;

  warm_up(128 << 20);
  double start = now_ns();
  std::optional<std::pmr::unordered_map<uint64_t, uint64_t>> map(std::in_place, resource);
  uint64_t state = 1;
  for (long i = 0; i < keys; i++) (*map)[next(&state)]++;
  state = 1;
  for (long i = 0; i < keys; i++) {
    if (map->count(next(&state)) == 0) quit(1, "a key is missing");
  }
  double time = now_ns() - start;

  const double taken = private_bytes();
  check_pages();
  start = now_ns();
  map.reset();
  time += now_ns() - start;
  printf("%f\n", std::string_view(argv[2]) == "ms" ? time / 1e6 : taken / (1 << 20));
  return 0;
}
