// What FileDataLoader's callers rely on. The same checks run on the stock class and on the drop-in.
// With the argument `mapped`, they expect the trade-off that mapping makes.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/runtime/platform/runtime.h>

#include "check.h"

using executorch::extension::FileDataLoader;
using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;

namespace {

const FileDataLoader::SegmentInfo kInfo(FileDataLoader::SegmentInfo::Type::Program);
constexpr size_t kSize = 300'000;
const std::string kPath = "file_loader." + std::to_string(getpid());
bool is_mapped;

std::string pattern(char first) {
  std::string bytes(kSize, 0);
  for (size_t i = 0; i < kSize; ++i) bytes[i] = static_cast<char>(first + i % 251);
  return bytes;
}

// Writes over the file in place.
const char *sample(char first = 0) {
  std::ofstream(kPath) << pattern(first);
  return kPath.c_str();
}

std::string_view text(const FreeableBuffer &buffer) {
  return {static_cast<const char *>(buffer.data()), buffer.size()};
}

void every_buffer_has_the_alignment_at_any_offset() {
  for (size_t alignment = 1; alignment <= 1 << 22; alignment *= 2) {
    auto loader = FileDataLoader::from(sample(), alignment);
    for (size_t offset : {0, 1, 24, 128, 4096, 8192, 65'536}) {
      auto buffer = loader->load(offset, 70'000, kInfo);
      CHECK_EQ(reinterpret_cast<uintptr_t>(buffer->data()) % alignment, 0);
      CHECK(text(*buffer) == pattern(0).substr(offset, 70'000));
    }
  }
}

void bad_arguments_have_their_codes() {
  for (size_t alignment : {size_t{0}, size_t{3}, size_t{48}, SIZE_MAX}) {
    CHECK_EQ(FileDataLoader::from(sample(), alignment).error(), Error::InvalidArgument);
  }
  CHECK_EQ(FileDataLoader::from(nullptr).error(), Error::InvalidArgument);
  CHECK_EQ(FileDataLoader::from("missing").error(), Error::AccessFailed);

  auto loader = FileDataLoader::from(sample());
  char byte = 0;
  CHECK(loader->load(kSize, 0, kInfo)->data() == nullptr);
  CHECK_EQ(loader->load(kSize + 1, 0, kInfo).error(), Error::InvalidArgument);
  CHECK_EQ(loader->load(16, kSize, kInfo).error(), Error::InvalidArgument);
  CHECK_EQ(loader->load(200, SIZE_MAX - 100, kInfo).error(), Error::InvalidArgument);
  CHECK_EQ(loader->load_into(kSize, 1, kInfo, &byte), Error::InvalidArgument);
  CHECK_EQ(loader->load_into(0, 0, kInfo, nullptr), Error::InvalidArgument);

  const FileDataLoader moved(std::move(*loader));
  CHECK_EQ(*moved.size(), kSize);
  CHECK(moved.load_into(7, 1, kInfo, &byte) == Error::Ok && byte == 7);
  CHECK_EQ(loader->size().error(), Error::InvalidState);
  CHECK_EQ(loader->load(0, 0, kInfo).error(), Error::InvalidState);
  CHECK_EQ(loader->load_into(0, 1, kInfo, nullptr), Error::InvalidState);
}

void only_a_copy_survives_the_file_being_overwritten() {
  auto buffer = FileDataLoader::from(sample())->load(0, kSize, kInfo);
  sample(1);
  CHECK(text(*buffer) == pattern(is_mapped ? 1 : 0));
}

void a_copy_is_writable_and_private() {
  auto loader = FileDataLoader::from(sample());
  // Even a loader that maps must copy what is not aligned.
  const size_t offset = is_mapped ? 1 : 0;
  auto first = loader->load(offset, 10, kInfo), second = loader->load(offset, 10, kInfo);
  std::memset(const_cast<void *>(first->data()), 'x', 10);
  CHECK(text(*first) == "xxxxxxxxxx" && text(*second) == pattern(0).substr(offset, 10));
}

void a_truncated_range_is_an_error() {
  auto loader = FileDataLoader::from(sample());
  std::filesystem::resize_file(kPath, 100);
  char byte = 0;
  CHECK_EQ(*loader->size(), kSize);
  CHECK_EQ(loader->load(0, 100, kInfo).error(), Error::Ok);
  CHECK_EQ(loader->load(0, 101, kInfo).error(), Error::AccessFailed);
  CHECK_EQ(loader->load_into(100, 1, kInfo, &byte), Error::AccessFailed);
}

void files_that_cannot_be_mapped_open() {
  CHECK_EQ(*FileDataLoader::from("/dev/null")->size(), 0);
  auto folder = FileDataLoader::from("/");
  if (*folder->size() > 0) CHECK_EQ(folder->load(0, 1, kInfo).error(), Error::AccessFailed);
  auto processors = FileDataLoader::from("/sys/devices/system/cpu/possible");
  CHECK(text(*processors->load(0, 1, kInfo)) == "0");
}

void nothing_is_left_open() {
  const auto count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = count();
  for (const char *path : {sample(), "/", "missing"}) static_cast<void>(FileDataLoader::from(path));
  CHECK_EQ(count(), before);
}

void a_load_with_no_room_is_a_failed_allocation() {
#ifdef __SANITIZE_ADDRESS__
  SKIP_PART("a sanitizer cannot run with its address space limited");
#else
  constexpr size_t kGiB = 1 << 30;
  const rlimit limit{kGiB, kGiB};
  CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  std::filesystem::resize_file(sample(), kGiB);
  auto loader = FileDataLoader::from(kPath.c_str());
  CHECK_EQ(loader->load(0, kGiB, kInfo).error(), Error::MemoryAllocationFailed);
#endif
}

}  // namespace

int main(int argc, char **argv) {
  is_mapped = argc > 1 && argv[1] == std::string_view("mapped");
  executorch::runtime::runtime_init();
  RUN(every_buffer_has_the_alignment_at_any_offset);
  RUN(bad_arguments_have_their_codes);
  RUN(only_a_copy_survives_the_file_being_overwritten);
  RUN(a_copy_is_writable_and_private);
  RUN(a_truncated_range_is_an_error);
  RUN(files_that_cannot_be_mapped_open);
  RUN(nothing_is_left_open);
  RUN(a_load_with_no_room_is_a_failed_allocation);
  return unlink(kPath.c_str());
}
