// Byte ranges of a file, without copying.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_LOADER_HPP
#define MAPMOOR_LOADER_HPP

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// Loaded bytes, freed with this object. Move-only. It may outlive its loader.
class Buffer {
 public:
  Buffer() noexcept = default;
  explicit Buffer(const mapmoor_loader_buffer &buffer) noexcept : buffer_(buffer) {}
  Buffer(Buffer &&other) noexcept : buffer_(std::exchange(other.buffer_, {})) {}
  Buffer &operator=(Buffer other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Buffer() {
    if (buffer_.data) buffer_.free_fn(buffer_.context, const_cast<void *>(buffer_.data), size());
  }

  const unsigned char *data() const noexcept {
    return static_cast<const unsigned char *>(buffer_.data);
  }
  size_t size() const noexcept { return static_cast<size_t>(buffer_.size); }
  const unsigned char *begin() const noexcept { return data(); }
  const unsigned char *end() const noexcept { return data() + size(); }
  bool locked() const noexcept { return buffer_.locked != 0; }

 private:
  mapmoor_loader_buffer buffer_{};
};

// An open file, or a part of one. Threads may share it.
class Loader : public Owner<mapmoor_loader, mapmoor_loader_close> {
 public:
  using Options = mapmoor_loader_options;
  using Owner::Owner;

  static Result<Loader> open(const detail::Text &path, const Options &how = options<Options>()) {
    if (Status status = path.check("path"); !status) return status;
    return detail::call<Loader, mapmoor_loader *>(mapmoor_loader_open, path.c_str(), &how);
  }

  // The caller keeps `fd`, and may close it at once.
  static Result<Loader> open_fd(int fd, uint64_t offset, uint64_t length,
                                const Options &how = options<Options>()) {
    return detail::call<Loader, mapmoor_loader *>(mapmoor_loader_open_fd, fd, offset, length, &how);
  }

  Result<uint64_t> size() const { return detail::call<uint64_t>(mapmoor_loader_size, handle()); }

  Result<Buffer> load(uint64_t offset, uint64_t size) const {
    return detail::call<Buffer, mapmoor_loader_buffer>(mapmoor_loader_load, handle(), offset, size);
  }

  Status load_into(uint64_t offset, uint64_t size, void *destination) const {
    return mapmoor_loader_load_into(handle(), offset, size, destination);
  }

#ifdef __cpp_lib_span
  template <detail::Destination Range>
  Status load_into(uint64_t offset, Range &&data) const {
    return load_into(offset, detail::size_bytes(data), std::data(data));
  }
#endif
};

}  // namespace mapmoor

#endif  // MAPMOOR_LOADER_HPP
