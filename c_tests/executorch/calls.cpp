// calls SEED FILE...: makes random calls on MmapDataLoader, and prints what each gave.
#include <cstdio>
#include <list>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/runtime/platform/runtime.h>

using executorch::extension::MmapDataLoader;
using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;

namespace {

const MmapDataLoader::SegmentInfo kInfo(MmapDataLoader::SegmentInfo::Type::Program);

size_t hash(const void *data, size_t size) {
  return std::hash<std::string_view>()({static_cast<const char *>(data), size});
}

class Session {
 public:
  explicit Session(unsigned long seed) : random_(seed) {}

  void use(const char *path) {
    const auto mode = static_cast<MmapDataLoader::MlockConfig>(below(4));
    auto first = MmapDataLoader::from(path, mode);
    std::printf("from %s: %#x\n", path, static_cast<unsigned>(first.error()));
    if (!first.ok()) return;
    const size_t size = *first->size();
    const MmapDataLoader second(std::move(*first));
    std::printf("size: %zu, moved %#x\n", size, static_cast<unsigned>(first->size().error()));
    for (int i = 0; i < 200; ++i) call(below(20) ? second : *first, size);
  }

  // Buffers are checked as they are freed, which may be long after their loader has gone.
  void free_down_to(size_t count) {
    while (live_.size() > count) {
      const auto buffer = std::next(live_.begin(), static_cast<ptrdiff_t>(below(live_.size())));
      std::printf("free: %zu bytes, null %d, alignment %zu, hash %zx\n", buffer->size(),
                  !buffer->data(), reinterpret_cast<uintptr_t>(buffer->data()) % 4096,
                  hash(buffer->data(), buffer->size()));
      live_.erase(buffer);
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Mostly near an edge: zero, a page, `end`, or the largest size.
  size_t near_edge(size_t end) {
    const size_t edges[] = {0, 4096 * below(4), end, below(end + 1), below(end + 1), SIZE_MAX - 99};
    return edges[below(std::size(edges))] + below(5) - 2;
  }

  void call(const MmapDataLoader &loader, size_t file_size) {
    const size_t offset = near_edge(file_size);
    const size_t size = near_edge(file_size - std::min(offset, file_size));
    // Marked, since the original file lets such a sum wrap around.
    const char *mark = offset + size < offset ? "overflowing " : "";
    if (below(4) == 0) {
      std::vector<char> copy(file_size + 1);
      const Error error = loader.load_into(offset, size, kInfo, below(10) ? copy.data() : nullptr);
      std::printf("load_into %zu %zu: %#x, hash %zx\n", offset, size, static_cast<unsigned>(error),
                  hash(copy.data(), copy.size()));
      return;
    }
    auto buffer = loader.load(offset, size, kInfo);
    std::printf("%sload %zu %zu: %#x\n", mark, offset, size, static_cast<unsigned>(buffer.error()));
    if (buffer.ok() && !*mark) live_.push_back(std::move(*buffer));
    free_down_to(10);
  }

  std::mt19937_64 random_;
  std::list<FreeableBuffer> live_;
};

}  // namespace

int main(int argc, char **argv) {
  executorch::runtime::runtime_init();
  Session session(std::stoul(argv[1]));
  for (int round = 0; round < 8; ++round) {
    for (int i = 2; i < argc; ++i) session.use(argv[i]);
  }
  session.free_down_to(0);
}
