// sample WORK MODE FILE: prints one sample. MODE is an MlockConfig, or 4 for FileDataLoader.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <thread>

#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/runtime/platform/runtime.h>

#include "inference.hpp"

namespace {

using executorch::extension::FileDataLoader;
using executorch::extension::MmapDataLoader;
using executorch::runtime::DataLoader;

constexpr size_t kPage = 4096, kMiB = 1 << 20;
constexpr int kFileMode = 4;

void require(bool condition, const char *problem, int code = 1) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", problem);
  std::exit(code);
}

template <typename Loader>
std::unique_ptr<DataLoader> boxed(executorch::runtime::Result<Loader> loader) {
  require(loader.ok(), "cannot open the file");
  return std::make_unique<Loader>(std::move(*loader));
}

std::unique_ptr<DataLoader> open_loader(int mode, const char *path) {
  return mode == kFileMode
             ? boxed(FileDataLoader::from(path))
             : boxed(MmapDataLoader::from(path, static_cast<MmapDataLoader::MlockConfig>(mode)));
}

// Loads a range, and touches each of its pages.
executorch::runtime::FreeableBuffer touch(const DataLoader &loader, size_t offset, size_t size) {
  auto buffer =
      loader.load(offset, size, DataLoader::SegmentInfo(DataLoader::SegmentInfo::Type::Constant));
  require(buffer.ok(), "a load failed");
  const volatile char *bytes = static_cast<const char *>(buffer->data());
  for (size_t i = 0; i < size; i += kPage) bytes[i];
  return std::move(*buffer);
}

template <typename Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double resident_megabytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * getpagesize()) / 1e6;
}

// Drops the file from the page cache, and confirms that it is gone.
void chill(const char *path) {
  const int fd = open(path, O_RDONLY);
  const size_t size = std::filesystem::file_size(path);
  void *map = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  std::vector<unsigned char> cached(size / getpagesize() + 1);
  fdatasync(fd);
  // Pages that an earlier sample is still reading ahead cannot be dropped yet.
  for (int tries = 0;; ++tries) {
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    require(mincore(map, size, cached.data()) == 0, "mincore failed");
    if (std::none_of(cached.begin(), cached.end(), [](auto page) { return page & 1; })) break;
    require(tries < 100, "the file cannot be dropped from the page cache", 77);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  munmap(map, size);
  close(fd);
}

// A virtual machine may have handed its free memory back to its host, which makes the first touch
// many times slower. That would fall on whichever contender came next.
void warm_free_memory(size_t size) {
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "not enough memory", 77);
  madvise(memory, size, MADV_HUGEPAGE);
  for (size_t i = 0; i < size; i += kPage) static_cast<volatile char *>(memory)[i] = 1;
  munmap(memory, size);
}

double first_output(int mode, const char *path) {
  std::unique_ptr<Module> module;
  return milliseconds([&] {
    module = std::make_unique<Module>(open_loader(mode, path));
    require(run_on_ones(*module, "forward").ok(), "the model failed; may it lock that much?", 77);
  });
}

double cold_first_output(int mode, const char *path) {
  chill(path);
  warm_free_memory(2 * std::filesystem::file_size(path));
  return first_output(mode, path);
}

double resident_after_load(int mode, const char *path) {
  Module module(open_loader(mode, path));
  require(module.load_method("forward") == executorch::runtime::Error::Ok, "the model failed");
  return resident_megabytes();
}

// Nanoseconds to load, touch and free a range, at random 128-byte offsets.
template <size_t kSize, size_t kCount>
double random_loads(int mode, const char *path) {
  const auto loader = open_loader(mode, path);
  const size_t places = (*loader->size() - kSize) / 128;
  std::minstd_rand random;
  const auto all = [&] {
    for (size_t i = 0; i < kCount; ++i) touch(*loader, random() % places * 128, kSize);
  };
  return milliseconds(all) * 1e6 / kCount;
}

// Keeps 1% of the file, as ten ranges spread over it. Gives the time or the memory that took.
double one_percent(int mode, const char *path, bool memory) {
  chill(path);
  const double before = resident_megabytes();
  std::unique_ptr<DataLoader> loader;
  std::vector<executorch::runtime::FreeableBuffer> buffers;
  const double time = milliseconds([&] {
    loader = open_loader(mode, path);
    const size_t tenth = *loader->size() / 10;
    for (size_t i = 0; i < 10; ++i) buffers.push_back(touch(*loader, i * tenth, tenth / 100));
  });
  return memory ? resident_megabytes() - before : time;
}

// Reads the whole file as fast as the disk allows: past the page cache, four requests at a time.
double disk(int, const char *path) {
  constexpr size_t kThreads = 4, kChunk = 2 * kMiB;
  const int fd = open(path, O_RDONLY | O_DIRECT);
  require(fd >= 0, "this file system has no O_DIRECT", 77);
  const auto read_share = [&](size_t share) {
    void *chunk = std::aligned_alloc(kChunk, kChunk);
    madvise(chunk, kChunk, MADV_HUGEPAGE);
    ssize_t got = kChunk;
    for (size_t i = share; got == kChunk; i += kThreads) {
      got = pread(fd, chunk, kChunk, static_cast<off_t>(i * kChunk));
    }
    require(got >= 0, "a read failed");
    std::free(chunk);
  };
  return milliseconds([&] {
    std::vector<std::thread> threads(kThreads);
    for (size_t i = 0; i < kThreads; ++i) threads[i] = std::thread(read_share, i);
    for (auto &thread : threads) thread.join();
  });
}

}  // namespace

int main(int argc, char **argv) {
  const std::map<std::string, double (*)(int, const char *)> works = {
      {"warm", first_output},
      {"cold", cold_first_output},
      {"resident", resident_after_load},
      {"small", random_loads<3000, 30'000>},
      {"medium", random_loads<64 << 10, 2000>},
      {"sparse-time", [](int mode, const char *path) { return one_percent(mode, path, false); }},
      {"sparse-memory", [](int mode, const char *path) { return one_percent(mode, path, true); }},
      {"disk", disk},
  };
  require(argc == 4 && works.count(argv[1]), "usage: sample WORK MODE FILE");
  executorch::runtime::runtime_init();
  std::printf("%f\n", works.at(argv[1])(std::stoi(argv[2]), argv[3]));
}
