// Runs a model straight out of a zip or an APK, in which it is stored uncompressed.
//
//   zip -0 app.zip model.pte && run_from_zip app.zip model.pte
//
// On Android, AAsset_openFileDescriptor64 gives the descriptor, offset and length in one call.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include <mapmoor/executorch.hpp>

#include "inference.hpp"

namespace {

[[noreturn]] void quit(const std::string &message) {
  std::fprintf(stderr, "run_from_zip: %s\n", message.c_str());
  std::exit(1);
}

template <typename T>
T value(mapmoor::Result<T> result) {
  if (!result) quit(result.status().message());
  return *std::move(result);
}

struct Extent {
  uint64_t offset, length;
};

// Looks `name` up in the archive's central directory.
Extent find_entry(const mapmoor::Loader &zip, std::string_view name) {
  const auto text = [&](uint64_t offset, uint64_t size) {
    const auto bytes = value(zip.load(offset, size));
    return std::string(bytes.data(), bytes.data() + bytes.size());
  };
  const auto number = [&](uint64_t offset, size_t size) {
    const auto bytes = value(zip.load(offset, size));
    uint64_t sum = 0;
    while (size--) sum = sum << 8 | bytes.data()[size];
    return sum;
  };

  // The directory's 22-byte end record is followed only by a comment.
  const uint64_t size = value(zip.size()), tail = size - std::min<uint64_t>(size, 22 + 0xFFFF);
  const size_t end = text(tail, size - tail).rfind("PK\5\6");
  if (end == std::string::npos) quit("that is not a zip file");
  for (uint64_t entry = number(tail + end + 16, 4); text(entry, 4) == "PK\1\2";) {
    const uint64_t name_size = number(entry + 28, 2);
    if (text(entry + 46, name_size) == name) {
      if (number(entry + 10, 2) != 0) quit("the model is compressed; store it with zip -0");
      const uint64_t length = number(entry + 24, 4), header = number(entry + 42, 4);
      if (length == UINT32_MAX || header == UINT32_MAX) quit("this example does not read zip64");
      return {header + 30 + number(header + 26, 2) + number(header + 28, 2), length};
    }
    entry += 46 + name_size + number(entry + 30, 2) + number(entry + 32, 2);
  }
  quit("the archive has no entry of that name");
}

}  // namespace

int main(int argc, char **argv) {
  if (argc != 3) quit("usage: run_from_zip ARCHIVE ENTRY");
  const Extent entry = find_entry(value(mapmoor::Loader::open(argv[1])), argv[2]);

  const int fd = open(argv[1], O_RDONLY | O_CLOEXEC);
  auto loader = value(mapmoor::Loader::open_fd(fd, entry.offset, entry.length));
  close(fd);

  Module module(std::make_unique<mapmoor::ExecuTorchLoader>(std::move(loader)));
  return run_and_print(module);
}
