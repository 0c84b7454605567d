// ExecuTorch's FileDataLoader, which maps its file if the user has asked for that.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// Otherwise it must succeed and fail just as the stock class does, on files that mapmoor's loader
// refuses too, so it copies through a descriptor of its own.
//
// The stock header fixes the class's layout and its move constructor, which leaves NULL in
// `file_name_` and -1 in `fd_`. A loader that copies has its path and descriptor there. One that
// maps has mapmoor's handle, and -1.

// ExecuTorch's libraries must see these definitions, even under -fvisibility=hidden.
#pragma GCC visibility push(default)
#include <executorch/extension/data_loader/file_data_loader.h>
#pragma GCC visibility pop

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <new>

#include <mapmoor/executorch.hpp>

// Last, since on Windows it defines `open` and `close` as macros.
#include <executorch/runtime/platform/compat_unistd.h>

// The linker is asked for this, so that it takes this file from a static library.
extern "C" void mapmoor_executorch_file_data_loader() {}

namespace executorch::extension {
namespace {

namespace et = mapmoor::detail::et;

#ifdef O_CLOEXEC
constexpr int kOpenFlags = O_RDONLY | O_CLOEXEC;
#else
constexpr int kOpenFlags = O_RDONLY;
#endif

// A mapping starts on a page, and no page is smaller.
constexpr size_t kMappingAlignment = 4096;

void free_copy(void *alignment, void *data, size_t) {
  ::operator delete(data, static_cast<std::align_val_t>(reinterpret_cast<uintptr_t>(alignment)));
}

bool holds(size_t file_size, size_t offset, size_t size) {
  return offset <= file_size && size <= file_size - offset;
}

et::Error read_fully(int fd, const char *path, size_t offset, size_t size, char *buffer) {
  for (size_t done = 0; done < size;) {
    // macOS refuses to read more at once.
    const auto count = pread(fd, buffer + done, std::min<size_t>(size - done, INT_MAX),
                             static_cast<off_t>(offset + done));
    if (count > 0) {
      done += static_cast<size_t>(count);
    } else if (count == 0 || errno != EINTR) {
      ET_LOG(Error, "cannot read %zu bytes at offset %zu of \"%s\": %s", size, offset, path,
             count ? std::strerror(errno) : "the file was truncated after it was opened");
      return et::Error::AccessFailed;
    }
  }
  return et::Error::Ok;
}

}  // namespace

// Weak, so that a program which compiles the stock file_data_loader.cpp links, and keeps that one.
#ifdef __GNUC__
#define REPLACEABLE __attribute__((weak))
#else
#define REPLACEABLE
#endif

REPLACEABLE et::Result<FileDataLoader> FileDataLoader::from(const char *file_name,
                                                            size_t alignment) {
  ET_CHECK_OR_RETURN_ERROR(alignment && !(alignment & (alignment - 1)), InvalidArgument,
                           "alignment is %zu; it must be a power of two", alignment);
  ET_CHECK_OR_RETURN_ERROR(file_name, InvalidArgument, "the file's name is NULL");

  uint32_t should_map = 0;
  if (auto status = mapmoor_loader_maps_models(&should_map)) return et::translate(status);
  // A file that cannot be mapped may still be read.
  mapmoor_loader *loader = nullptr;
  if (should_map && mapmoor_loader_open(file_name, nullptr, &loader) == MAPMOOR_OK) {
    const auto size = et::size<size_t>(loader);
    if (size.ok()) return FileDataLoader(-1, *size, alignment, et::as_field(loader));
    mapmoor_loader_close(loader);
  }

  const int fd = ::open(file_name, kOpenFlags);
  struct stat facts {};
  char *path = fd < 0 || ::fstat(fd, &facts) != 0 ? nullptr : strdup(file_name);
  if (path) return FileDataLoader(fd, static_cast<size_t>(facts.st_size), alignment, path);
  const int cause = errno;
  if (fd >= 0) ::close(fd);
  ET_LOG(Error, "cannot open \"%s\": %s", file_name, std::strerror(cause));
  return fd >= 0 && cause == ENOMEM ? et::Error::MemoryAllocationFailed : et::Error::AccessFailed;
}

REPLACEABLE FileDataLoader::~FileDataLoader() {
  if (fd_ < 0) {
    mapmoor_loader_close(et::from_field(file_name_));
  } else {
    std::free(const_cast<char *>(file_name_));
    ::close(fd_);
  }
}

REPLACEABLE et::Result<et::FreeableBuffer> FileDataLoader::load(size_t offset, size_t size,
                                                                const SegmentInfo &info) const {
  // These need no memory: they fail, or give no bytes.
  if (!file_name_ || size == 0 || !holds(file_size_, offset, size)) {
    char nothing = 0;
    if (auto error = load_into(offset, size, info, &nothing); error != et::Error::Ok) return error;
    return et::FreeableBuffer(nullptr, 0, nullptr);
  }

  const auto alignment = static_cast<size_t>(alignment_);
  mapmoor_loader_buffer mapped;
  if (fd_ < 0 && alignment <= kMappingAlignment && offset % alignment == 0 &&
      mapmoor_loader_load(et::from_field(file_name_), offset, size, &mapped) == MAPMOOR_OK) {
    return et::FreeableBuffer(mapped.data, size, mapped.free_fn, mapped.context);
  }

  void *data = ::operator new(size, static_cast<std::align_val_t>(alignment), std::nothrow);
  ET_CHECK_OR_RETURN_ERROR(data, MemoryAllocationFailed,
                           "no memory to copy %zu bytes at offset %zu, aligned to %zu", size,
                           offset, alignment);
  et::FreeableBuffer copy(data, size, free_copy, reinterpret_cast<void *>(alignment));
  if (auto error = load_into(offset, size, info, data); error != et::Error::Ok) return error;
  return copy;
}

REPLACEABLE et::Error FileDataLoader::load_into(size_t offset, size_t size, const SegmentInfo &,
                                                void *buffer) const {
  if (!file_name_) return et::moved_from();
  if (fd_ < 0) return et::load_into(et::from_field(file_name_), offset, size, buffer);
  ET_CHECK_OR_RETURN_ERROR(holds(file_size_, offset, size), InvalidArgument,
                           "cannot load %zu bytes at offset %zu of \"%s\": it has only %zu", size,
                           offset, file_name_, file_size_);
  if (!buffer) return et::no_destination();
  return read_fully(fd_, file_name_, offset, size, static_cast<char *>(buffer));
}

REPLACEABLE et::Result<size_t> FileDataLoader::size() const {
  if (!file_name_) return et::moved_from();
  et::last_asked = {this, et::from_field(file_name_), fd_};
  return file_size_;
}

}  // namespace executorch::extension
