// One segment, shared by a group of ranks.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_SHM_HPP
#define MAPMOOR_SHM_HPP

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// A rank's hold on the segment. Each method is the mapmoor_shm_* function of its name.
class Shm : public Owner<mapmoor_shm, mapmoor_shm_release> {
 public:
  using Options = mapmoor_shm_options;
  using Owner::Owner;

  static Result<std::string> unique_name() {
    char name[MAPMOOR_UNIQUE_NAME_SIZE] = "";
    Status status = mapmoor_shm_unique_name(name, sizeof name);
    return {std::move(status), name};
  }

  static Result<uint64_t> scope() { return detail::call<uint64_t>(mapmoor_shm_scope); }

  static Result<Shm> get(const detail::Text &name, uint32_t rank, uint32_t ranks, uint64_t size,
                         const Options &how = options<Options>()) {
    if (Status status = name.check("name"); !status) return status;
    return detail::call<Shm, mapmoor_shm *>(mapmoor_shm_get, name.c_str(), rank, ranks, size, &how);
  }

  Result<void *> address() const { return detail::call<void *>(mapmoor_shm_address, handle()); }
  Result<uint64_t> size() const { return detail::call<uint64_t>(mapmoor_shm_size, handle()); }

  Result<int64_t> system_id() const {
    return detail::call<int64_t>(mapmoor_shm_system_id, handle());
  }

  Status barrier() { return mapmoor_shm_barrier(handle()); }

  Result<uint32_t> peer_pid(uint32_t rank) const {
    return detail::call<uint32_t>(mapmoor_shm_peer_pid, handle(), rank);
  }

  Status peer_read(uint32_t rank, uint64_t address, uint64_t size, void *data) const {
    return mapmoor_shm_peer_read(handle(), rank, address, size, data);
  }

  Status peer_write(uint32_t rank, uint64_t address, const void *data, uint64_t size) const {
    return mapmoor_shm_peer_write(handle(), rank, address, data, size);
  }

#ifdef __cpp_lib_span
  template <detail::Destination Range>
  Status peer_read(uint32_t rank, uint64_t address, Range &&data) const {
    return peer_read(rank, address, detail::size_bytes(data), std::data(data));
  }
  template <detail::Source Range>
  Status peer_write(uint32_t rank, uint64_t address, Range &&data) const {
    return peer_write(rank, address, std::data(data), detail::size_bytes(data));
  }
#endif
};

}  // namespace mapmoor

#endif  // MAPMOOR_SHM_HPP
