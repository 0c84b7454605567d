// One file pointer, shared by a group of ranks.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_SHAREDFP_HPP
#define MAPMOOR_SHAREDFP_HPP

#include <exception>
#include <thread>

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {
namespace detail {

// A close waits for the other ranks, which know nothing of an exception in this one and may be
// waiting for it elsewhere. So an exception that is newer than the handle makes the rank leave.
// This object moves with its handle.
template <>
struct Closer<mapmoor_sharedfp, mapmoor_sharedfp_close> {
  void operator()(mapmoor_sharedfp *handle) const noexcept {
    // Each thread counts its own exceptions.
    const int older = std::this_thread::get_id() == opener ? exceptions_at_open : 0;
    if (std::uncaught_exceptions() > older) {
      mapmoor_sharedfp_leave(handle);
    } else {
      static_cast<void>(mapmoor_sharedfp_close(handle));
    }
  }

  std::thread::id opener = std::this_thread::get_id();
  int exceptions_at_open = std::uncaught_exceptions();
};

}  // namespace detail

// A rank's handle on a file and its pointer. Each method is the mapmoor_sharedfp_* function of its
// name. The destructor closes, which waits for the other ranks; call close() to learn how that
// went. If an exception ends the handle, the rank leaves instead, and waits for nobody.
class SharedFile : public Owner<mapmoor_sharedfp, mapmoor_sharedfp_close> {
 public:
  using Options = mapmoor_sharedfp_options;
  using Owner::Owner;

  static Result<SharedFile> open(const detail::Text &path, const detail::Text &name, uint32_t rank,
                                 uint32_t ranks, const Options &how = options<Options>()) {
    if (Status status = path.check("path"); !status) return status;
    if (Status status = name.check("name"); !status) return status;
    return detail::call<SharedFile, mapmoor_sharedfp *>(mapmoor_sharedfp_open, path.c_str(),
                                                        name.c_str(), rank, ranks, &how);
  }

  static Result<SharedFile> open_pointer(const detail::Text &name, uint32_t rank, uint32_t ranks,
                                         const Options &how = options<Options>()) {
    if (Status status = name.check("name"); !status) return status;
    return detail::call<SharedFile, mapmoor_sharedfp *>(mapmoor_sharedfp_open_pointer, name.c_str(),
                                                        rank, ranks, &how);
  }

  // These two give the count of bytes read.
  Result<uint64_t> read(void *data, uint64_t size) {
    return detail::call<uint64_t>(mapmoor_sharedfp_read, handle(), data, size);
  }
  Result<uint64_t> read_ordered(void *data, uint64_t size) {
    return detail::call<uint64_t>(mapmoor_sharedfp_read_ordered, handle(), data, size);
  }

  Status write(const void *data, uint64_t size) {
    return mapmoor_sharedfp_write(handle(), data, size);
  }
  Status write_ordered(const void *data, uint64_t size) {
    return mapmoor_sharedfp_write_ordered(handle(), data, size);
  }

#ifdef __cpp_lib_span
  template <detail::Destination Range>
  Result<uint64_t> read(Range &&data) {
    return read(std::data(data), detail::size_bytes(data));
  }
  template <detail::Destination Range>
  Result<uint64_t> read_ordered(Range &&data) {
    return read_ordered(std::data(data), detail::size_bytes(data));
  }
  template <detail::Source Range>
  Status write(Range &&data) {
    return write(std::data(data), detail::size_bytes(data));
  }
  template <detail::Source Range>
  Status write_ordered(Range &&data) {
    return write_ordered(std::data(data), detail::size_bytes(data));
  }
#endif

  // These two give the offset of the range.
  Result<uint64_t> advance(uint64_t size) {
    return detail::call<uint64_t>(mapmoor_sharedfp_advance, handle(), size);
  }
  Result<uint64_t> advance_ordered(uint64_t size) {
    return detail::call<uint64_t>(mapmoor_sharedfp_advance_ordered, handle(), size);
  }

  Status seek(int64_t offset, uint32_t whence = MAPMOOR_SHAREDFP_SEEK_START) {
    return mapmoor_sharedfp_seek(handle(), offset, whence);
  }

  Result<uint64_t> position() const {
    return detail::call<uint64_t>(mapmoor_sharedfp_position, handle());
  }

  Status flush() { return mapmoor_sharedfp_flush(handle()); }
  Status close() { return mapmoor_sharedfp_close(into_handle()); }
  void leave() noexcept { mapmoor_sharedfp_leave(into_handle()); }
};

}  // namespace mapmoor

#endif  // MAPMOOR_SHAREDFP_HPP
