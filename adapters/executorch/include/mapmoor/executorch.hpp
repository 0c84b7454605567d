// An ExecuTorch DataLoader over a part of a file, such as a model stored in an APK.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_EXECUTORCH_HPP
#define MAPMOOR_EXECUTORCH_HPP

#include <cstdint>
#include <utility>

#include <executorch/runtime/core/data_loader.h>
#include <executorch/runtime/platform/log.h>

#include <mapmoor/loader.hpp>

namespace mapmoor {

// The C API in ExecuTorch's types. A NULL loader is one that has been moved from.
namespace detail::et {

using executorch::runtime::Error;
using executorch::runtime::FreeableBuffer;
using executorch::runtime::Result;

// Logs the failure that `status` reports, and gives the code that the stock loader has for it.
inline Error translate(mapmoor_status status) {
  if (status == MAPMOOR_OK) return Error::Ok;
  ET_LOG(Error, "%s", mapmoor_last_error());
  switch (status) {
    case MAPMOOR_ERROR_OUT_OF_RANGE:
      return Error::InvalidArgument;
    case MAPMOOR_ERROR_LOCK_REFUSED:
      return Error::NotSupported;
    case MAPMOOR_ERROR_NO_MEMORY:  // A mapping that the system refused is a failure of access.
      return mapmoor_last_os_error() ? Error::AccessFailed : Error::MemoryAllocationFailed;
    default:
      return Error::AccessFailed;
  }
}

inline Error moved_from() {
  ET_LOG(Error, "the loader has been moved from");
  return Error::InvalidState;
}

inline Error no_destination() {
  ET_LOG(Error, "the buffer to load into is NULL");
  return Error::InvalidArgument;
}

// The stock classes have no field for a handle, so it travels in the one for the file's name.
inline const char *as_field(mapmoor_loader *loader) { return reinterpret_cast<char *>(loader); }
inline mapmoor_loader *from_field(const char *field) {
  return reinterpret_cast<mapmoor_loader *>(const_cast<char *>(field));
}

// How the cache learns a loader's file: it calls `size()`, and each of mapmoor's loaders answers
// here too. One that only wraps them is told apart by its address.
struct Asked {
  const executorch::runtime::DataLoader *loader;
  const mapmoor_loader *handle;
  int fd;  // Of a loader that copies, and has no handle. Otherwise -1.
};
#ifdef __ELF__
__attribute__((visibility("hidden")))
#endif
inline thread_local Asked last_asked;

inline Result<FreeableBuffer> load(const mapmoor_loader *loader, uint64_t offset, uint64_t size) {
  if (!loader) return moved_from();
  mapmoor_loader_buffer buffer;
  if (auto status = mapmoor_loader_load(loader, offset, size, &buffer)) return translate(status);
  return FreeableBuffer(buffer.data, static_cast<size_t>(size), buffer.free_fn, buffer.context);
}

inline Error load_into(const mapmoor_loader *loader, uint64_t offset, size_t size, void *buffer) {
  if (!buffer) return no_destination();
  if (!loader) return moved_from();
  return translate(mapmoor_loader_load_into(loader, offset, size, buffer));
}

template <typename Size>
Result<Size> size(const mapmoor_loader *loader) {
  if (!loader) return moved_from();
  uint64_t size = 0;
  if (auto status = mapmoor_loader_size(loader, &size)) return translate(status);
  if (static_cast<Size>(size) != size) return Error::NotSupported;
  return static_cast<Size>(size);
}

}  // namespace detail::et

// Serves a mapmoor::Loader to ExecuTorch. Its buffers may outlive it.
class ExecuTorchLoader final : public executorch::runtime::DataLoader {
 public:
  explicit ExecuTorchLoader(Loader loader) noexcept : loader_(std::move(loader)) {}

  detail::et::Result<detail::et::FreeableBuffer> load(size_t offset, size_t size,
                                                      const SegmentInfo &) const override {
    return detail::et::load(loader_.handle(), offset, size);
  }

  detail::et::Error load_into(size_t offset, size_t size, const SegmentInfo &,
                              void *buffer) const override {
    return detail::et::load_into(loader_.handle(), offset, size, buffer);
  }

  detail::et::Result<size_t> size() const override {
    detail::et::last_asked = {this, loader_.handle(), -1};
    return detail::et::size<size_t>(loader_.handle());
  }

  // The same three, reaching past 4 GiB in a 32-bit process. They override nothing before
  // ExecuTorch 1.6, whose headers do not tell their release.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsuggest-override"
#ifdef __clang__
#pragma clang diagnostic ignored "-Winconsistent-missing-override"
#endif
  // NOLINTBEGIN(modernize-use-override)
  detail::et::Result<detail::et::FreeableBuffer> load_at_offset(uint64_t offset, uint64_t size,
                                                                const SegmentInfo &) const {
    return detail::et::load(loader_.handle(), offset, size);
  }

  detail::et::Error load_into_at_offset(uint64_t offset, size_t size, const SegmentInfo &,
                                        void *buffer) const {
    return detail::et::load_into(loader_.handle(), offset, size, buffer);
  }

  detail::et::Result<uint64_t> source_size() const {
    return detail::et::size<uint64_t>(loader_.handle());
  }
  // NOLINTEND(modernize-use-override)
#pragma GCC diagnostic pop

 private:
  Loader loader_;
};

}  // namespace mapmoor

#endif  // MAPMOOR_EXECUTORCH_HPP
