// One file pointer, shared by a group of ranks.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_SHAREDFP_HPP
#define MAPMOOR_SHAREDFP_HPP

#include "base.hpp"

namespace mapmoor {

// A rank's handle on a file and its pointer. Each method is the mapmoor_sharedfp_* function of its
// name. The destructor closes, which waits for the other ranks; call close() to learn how that
// went.
class SharedFile : public Owner<mapmoor_sharedfp, mapmoor_sharedfp_close> {
 public:
  using Options = mapmoor_sharedfp_options;
  using Owner::Owner;

  static Result<SharedFile> open(const char *path, const char *name, uint32_t rank, uint32_t ranks,
                                 const Options &how = options<Options>()) {
    return detail::call<SharedFile, mapmoor_sharedfp *>(mapmoor_sharedfp_open, path, name, rank,
                                                        ranks, &how);
  }

  static Result<SharedFile> open_pointer(const char *name, uint32_t rank, uint32_t ranks,
                                         const Options &how = options<Options>()) {
    return detail::call<SharedFile, mapmoor_sharedfp *>(mapmoor_sharedfp_open_pointer, name, rank,
                                                        ranks, &how);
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
};

}  // namespace mapmoor

#endif  // MAPMOOR_SHAREDFP_HPP
