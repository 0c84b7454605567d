// The error codes that the drop-in gives where the stock class misbehaves, and ExecuTorchLoader.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/runtime/platform/runtime.h>

#include <mapmoor/executorch.hpp>

#include "check.h"

using executorch::extension::MmapDataLoader;
using executorch::runtime::Error;
using Mode = MmapDataLoader::MlockConfig;

namespace {

const MmapDataLoader::SegmentInfo kInfo(MmapDataLoader::SegmentInfo::Type::Program);
constexpr size_t kGiB = 1 << 30;

const char *sample(uintmax_t size) {
  std::ofstream("sample") << "0123456789";
  std::filesystem::resize_file("sample", size);
  return "sample";
}

void what_is_not_a_regular_file_fails_to_open() {
  mkfifo("fifo", 0600);
  for (const char *path : {".", "fifo"}) {
    CHECK_EQ(MmapDataLoader::from(path).error(), Error::AccessFailed);
  }
  CHECK_EQ(unlink("fifo"), 0);
}

void a_truncated_file_is_an_error() {
  auto loader = MmapDataLoader::from(sample(100'000));
  sample(10);
  char byte = 0;
  CHECK_EQ(loader->load(50'000, 1, kInfo).error(), Error::AccessFailed);
  CHECK_EQ(loader->load_into(50'000, 1, kInfo, &byte), Error::AccessFailed);
}

void a_part_of_a_file_serves_every_call() {
  const int fd = open(sample(10), O_RDONLY);
  const mapmoor::ExecuTorchLoader loader(*mapmoor::Loader::open_fd(fd, 4, 5));
  close(fd);
  char bytes[2];
  CHECK(*loader.size() == 5 && *loader.source_size() == 5);
  CHECK(memcmp(loader.load(0, 2, kInfo)->data(), "45", 2) == 0);
  CHECK(memcmp(loader.load_at_offset(3, 2, kInfo)->data(), "78", 2) == 0);
  CHECK_EQ(loader.load_into(1, 1, kInfo, bytes), Error::Ok);
  CHECK_EQ(loader.load_into_at_offset(2, 1, kInfo, bytes + 1), Error::Ok);
  CHECK(memcmp(bytes, "56", 2) == 0);
  CHECK_EQ(loader.load(4, 2, kInfo).error(), Error::InvalidArgument);
}

void a_refused_lock_is_not_supported_unless_it_is_ignored() {
  auto strict = MmapDataLoader::from(sample(100'000));
  auto lenient = MmapDataLoader::from("sample", Mode::UseMlockIgnoreErrors);
  const rlimit none{0, 0};
  CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &none), 0);
  const bool root = geteuid() == 0;  // Root ignores the limit.
  CHECK(!root || seteuid(65534) == 0);
  CHECK_EQ(strict->load(0, 100'000, kInfo).error(), Error::NotSupported);
  CHECK_EQ(lenient->load(0, 100'000, kInfo).error(), Error::Ok);
  CHECK(!root || seteuid(0) == 0);
}

void a_failed_mapping_is_told_from_a_failed_copy() {
#ifdef __SANITIZE_ADDRESS__
  SKIP_PART("a sanitizer cannot run with its address space limited");
#else
  const rlimit limit{kGiB, kGiB};
  CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  auto mapped = MmapDataLoader::from(sample(2 * kGiB), Mode::NoMlock);
  CHECK_EQ(mapped->load(0, kGiB, kInfo).error(), Error::AccessFailed);
  const int fd = open("sample", O_RDONLY);
  const mapmoor::ExecuTorchLoader copied(*mapmoor::Loader::open_fd(fd, 4, kGiB));
  close(fd);
  CHECK_EQ(copied.load(0, kGiB, kInfo).error(), Error::MemoryAllocationFailed);
#endif
}

}  // namespace

int main() {
  executorch::runtime::runtime_init();
  RUN(what_is_not_a_regular_file_fails_to_open);
  RUN(a_truncated_file_is_an_error);
  RUN(a_part_of_a_file_serves_every_call);
  RUN(a_refused_lock_is_not_supported_unless_it_is_ignored);
  RUN(a_failed_mapping_is_told_from_a_failed_copy);
  return unlink("sample");
}
