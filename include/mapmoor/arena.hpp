// Append-only records in a keyed segment.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_ARENA_HPP
#define MAPMOOR_ARENA_HPP

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// An attached arena. The creator's deletes it when it ends, unless it is persistent. Each method is
// the mapmoor_arena_* function of its name.
class Arena : public Owner<mapmoor_arena, mapmoor_arena_close> {
 public:
  using Options = mapmoor_arena_options;
  using Owner::Owner;

  static Result<Arena> create(int32_t key, uint64_t size, const Options &how = options<Options>()) {
    return detail::call<Arena, mapmoor_arena *>(mapmoor_arena_create, key, size, &how);
  }

  static Result<Arena> create_for_file(const detail::Text &path, uint64_t size,
                                       const Options &how = options<Options>()) {
    if (Status status = path.check("path"); !status) return status;
    return detail::call<Arena, mapmoor_arena *>(mapmoor_arena_create_for_file, path.c_str(), size,
                                                &how);
  }

  static Result<Arena> attach(int32_t key, uint64_t size = 0,
                              const Options &how = options<Options>()) {
    return detail::call<Arena, mapmoor_arena *>(mapmoor_arena_attach, key, size, &how);
  }

  Result<int32_t> key() const { return detail::call<int32_t>(mapmoor_arena_key, handle()); }
  Result<uint64_t> size() const { return detail::call<uint64_t>(mapmoor_arena_size, handle()); }

  // Gives the record's offset.
  Result<uint64_t> insert(const void *data, uint64_t size) {
    return detail::call<uint64_t>(mapmoor_arena_insert, handle(), data, size);
  }

  // Room for a record, to fill in place.
  struct Room {
    uint64_t offset = 0;
    uint64_t size = 0;
    void *data = nullptr;
  };

  Result<Room> reserve(uint64_t size, uint64_t alignment = 1) {
    Room room{0, size, nullptr};
    Status status = mapmoor_arena_reserve(handle(), size, alignment, &room.offset, &room.data);
    return {std::move(status), room};
  }

  Status commit(const Room &room, uint64_t size) {
    return mapmoor_arena_commit(handle(), room.offset, room.size, size);
  }

  Result<uint64_t> used() const { return detail::call<uint64_t>(mapmoor_arena_used, handle()); }

  Status get(uint64_t offset, uint64_t size, void *data) const {
    return mapmoor_arena_get(handle(), offset, size, data);
  }

#ifdef __cpp_lib_span
  template <detail::Source Range>
  Result<uint64_t> insert(Range &&data) {
    return insert(std::data(data), detail::size_bytes(data));
  }
  template <detail::Destination Range>
  Status get(uint64_t offset, Range &&data) const {
    return get(offset, detail::size_bytes(data), std::data(data));
  }
#endif

  Result<const void *> view(uint64_t offset, uint64_t size) const {
    return detail::call<const void *>(mapmoor_arena_view, handle(), offset, size);
  }

  // mapmoor_arena_delete, whose verb C++ reserves.
  Status remove() { return mapmoor_arena_delete(handle()); }
};

}  // namespace mapmoor

#endif  // MAPMOOR_ARENA_HPP
