// sample WORK MODE FILE: prints one sample. MODE is an MlockConfig, or 4 for FileDataLoader.
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>

#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/runtime/platform/runtime.h>

#include "cold.hpp"
#include "inference.hpp"

namespace {

using executorch::extension::FileDataLoader;
using executorch::extension::MmapDataLoader;
using executorch::runtime::DataLoader;

constexpr size_t kPage = 4096;
constexpr int kFileMode = 4;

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
  };
  require(argc == 4 && works.count(argv[1]), "usage: sample WORK MODE FILE");
  executorch::runtime::runtime_init();
  std::printf("%f\n", works.at(argv[1])(std::stoi(argv[2]), argv[3]));
}
