// Shared memory that one process creates, and others attach to later.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_SEGMENT_HPP
#define MAPMOOR_SEGMENT_HPP

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// An attached segment. Each method is the mapmoor_segment_* function of its name.
class Segment : public Owner<mapmoor_segment, mapmoor_segment_close> {
 public:
  using Options = mapmoor_segment_options;
  using Owner::Owner;

  // The segment's lock, which is given up when this ends. It must end before its Segment does.
  class Lock : public Owner<mapmoor_segment, mapmoor_segment_unlock> {
   public:
    Lock() noexcept = default;
    Lock(mapmoor_segment *locked, bool died) noexcept : Owner(locked), owner_died_(died) {}

    // Whether the last owner may have left the data half changed.
    bool owner_died() const noexcept { return owner_died_; }

   private:
    bool owner_died_ = false;
  };

  struct Creator {
    bool is_this_handle = false;
    uint32_t pid = 0;
  };

  // With the name nullptr, only the token leads to it.
  static Result<Segment> create(const detail::Text &name, uint64_t size,
                                const Options &how = options<Options>()) {
    if (Status status = name.check("name"); !status) return status;
    return detail::call<Segment, mapmoor_segment *>(mapmoor_segment_create, name.c_str(), size,
                                                    &how);
  }

  static Result<Segment> attach(const detail::Text &name_or_token,
                                const Options &how = options<Options>()) {
    if (Status status = name_or_token.check("name_or_token"); !status) return status;
    return detail::call<Segment, mapmoor_segment *>(mapmoor_segment_attach, name_or_token.c_str(),
                                                    &how);
  }

  Result<void *> data() const { return detail::call<void *>(mapmoor_segment_data, handle()); }
  Result<uint64_t> size() const { return detail::call<uint64_t>(mapmoor_segment_size, handle()); }

  Result<std::string> token() const {
    const char *text = "";
    Status status = mapmoor_segment_token(handle(), &text);
    return {std::move(status), text};
  }

  Result<Creator> creator() const {
    Creator who;
    Status status = mapmoor_segment_creator(handle(), &who.is_this_handle, &who.pid);
    return {std::move(status), who};
  }

  Status unlink() { return mapmoor_segment_unlink(handle()); }

  Result<Lock> lock(uint32_t timeout_ms = MAPMOOR_FOREVER) {
    bool died = false;
    if (Status status = mapmoor_segment_lock(handle(), timeout_ms, &died); !status) return status;
    return {Status(), Lock(handle(), died)};
  }

  Status wait(uint64_t &seen, uint32_t timeout_ms = MAPMOOR_FOREVER) {
    return mapmoor_segment_wait(handle(), timeout_ms, &seen);
  }

  Status notify() { return mapmoor_segment_notify(handle()); }
};

}  // namespace mapmoor

#endif  // MAPMOOR_SEGMENT_HPP
