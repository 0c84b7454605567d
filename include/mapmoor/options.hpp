// Typed options, in which one field's constant does not compile as another's. Each converts to the
// C struct of its part, where mapmoor.h describes the fields and flags of the same names.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_OPTIONS_HPP
#define MAPMOOR_OPTIONS_HPP

#include "base.hpp"

namespace mapmoor {

// In these two, `by_default` follows the environment's setting.
enum class Switch : uint32_t { by_default = MAPMOOR_DEFAULT, on = MAPMOOR_ON, off = MAPMOOR_OFF };

enum class HugePages : uint32_t {
  by_default = 0,
  off = MAPMOOR_HUGE_PAGES_OFF,
  prefer = MAPMOOR_HUGE_PAGES_PREFER,
  require = MAPMOOR_HUGE_PAGES_REQUIRE,
};

struct LoaderOptions {
  enum class Mode : uint32_t {
    lazy = MAPMOOR_LOADER_LAZY,
    lock = MAPMOOR_LOADER_LOCK,
    try_lock = MAPMOOR_LOADER_TRY_LOCK,
    prefetch = MAPMOOR_LOADER_PREFETCH,
  };

  Mode mode = Mode::lazy;
  Switch prefetch = Switch::by_default;
  uint32_t alignment = 0;

  constexpr operator mapmoor_loader_options() const noexcept {
    auto c = options<mapmoor_loader_options>();
    c.mode = static_cast<uint32_t>(mode);
    c.prefetch = static_cast<uint32_t>(prefetch);
    c.alignment = alignment;
    return c;
  }
};

struct ShmOptions {
  enum class Backend : uint32_t {
    anonymous = MAPMOOR_SHM_ANONYMOUS,
    posix = MAPMOOR_SHM_POSIX,
    system_v = MAPMOOR_SHM_SYSTEM_V,
    private_memory = MAPMOOR_SHM_PRIVATE,
  };
  enum class Meeting : uint32_t {
    all = MAPMOOR_SHM_MEET_ALL,
    mpich2_table = MAPMOOR_SHM_MEET_MPICH2_TABLE,
    mpich2_plain = MAPMOOR_SHM_MEET_MPICH2_PLAIN,
  };

  Backend backend = Backend::anonymous;
  Meeting meeting = Meeting::all;
  int32_t key = 0;
  uint32_t mode = 0;
  uint32_t timeout_ms = 0;
  HugePages huge_pages = HugePages::by_default;

  constexpr operator mapmoor_shm_options() const noexcept {
    auto c = options<mapmoor_shm_options>();
    c.backend = static_cast<uint32_t>(backend);
    c.meeting = static_cast<uint32_t>(meeting);
    c.key = key;
    c.mode = mode;
    c.timeout_ms = timeout_ms;
    c.huge_pages = static_cast<uint32_t>(huge_pages);
    return c;
  }
};

struct ArenaOptions {
  bool read_only = false;
  bool key_is_hint = false;
  uint32_t mode = 0;
  HugePages huge_pages = HugePages::by_default;
  bool exclusive = false;
  bool persistent = false;

  constexpr operator mapmoor_arena_options() const noexcept {
    auto c = options<mapmoor_arena_options>();
    if (read_only) c.flags |= MAPMOOR_ARENA_READ_ONLY;
    if (key_is_hint) c.flags |= MAPMOOR_ARENA_KEY_IS_HINT;
    if (exclusive) c.flags |= MAPMOOR_ARENA_EXCLUSIVE;
    if (persistent) c.flags |= MAPMOOR_ARENA_PERSISTENT;
    c.mode = mode;
    c.huge_pages = static_cast<uint32_t>(huge_pages);
    return c;
  }
};

struct SegmentOptions {
  bool exclusive = false;
  bool read_only = false;
  bool lazy = false;
  HugePages huge_pages = HugePages::by_default;
  uint32_t timeout_ms = 0;
  void *address = nullptr;

  constexpr operator mapmoor_segment_options() const noexcept {
    auto c = options<mapmoor_segment_options>();
    if (exclusive) c.flags |= MAPMOOR_SEGMENT_EXCLUSIVE;
    if (read_only) c.flags |= MAPMOOR_SEGMENT_READ_ONLY;
    if (lazy) c.flags |= MAPMOOR_SEGMENT_LAZY;
    c.huge_pages = static_cast<uint32_t>(huge_pages);
    c.timeout_ms = timeout_ms;
    c.address = address;
    return c;
  }
};

struct QueueOptions {
  bool exclusive = false;
  bool producer = false;
  bool keep_waiting = false;
  HugePages huge_pages = HugePages::by_default;
  uint32_t timeout_ms = 0;

  constexpr operator mapmoor_queue_options() const noexcept {
    auto c = options<mapmoor_queue_options>();
    if (exclusive) c.flags |= MAPMOOR_QUEUE_EXCLUSIVE;
    if (producer) c.flags |= MAPMOOR_QUEUE_PRODUCER;
    if (keep_waiting) c.flags |= MAPMOOR_QUEUE_KEEP_WAITING;
    c.huge_pages = static_cast<uint32_t>(huge_pages);
    c.timeout_ms = timeout_ms;
    return c;
  }
};

struct SharedFileOptions {
  enum class Access : uint32_t {
    read_write = 0,
    read_only = MAPMOOR_SHAREDFP_READ_ONLY,
    write_only = MAPMOOR_SHAREDFP_WRITE_ONLY,
  };

  Access access = Access::read_write;
  bool must_exist = false;
  bool truncate = false;
  bool append = false;
  Switch write_behind = Switch::by_default;
  uint32_t timeout_ms = 0;
  int32_t (*progress)(void *context) = nullptr;
  void *progress_context = nullptr;

  constexpr operator mapmoor_sharedfp_options() const noexcept {
    auto c = options<mapmoor_sharedfp_options>();
    c.flags = static_cast<uint32_t>(access);
    if (must_exist) c.flags |= MAPMOOR_SHAREDFP_MUST_EXIST;
    if (truncate) c.flags |= MAPMOOR_SHAREDFP_TRUNCATE;
    if (append) c.flags |= MAPMOOR_SHAREDFP_APPEND;
    c.write_behind = static_cast<uint32_t>(write_behind);
    c.timeout_ms = timeout_ms;
    c.progress = progress;
    c.progress_context = progress_context;
    return c;
  }
};

struct HugePageOptions {
  bool strict = false;
  bool lazy = false;
  uint64_t page_size = 0;
  // With a node, memory comes from that node only.
  std::optional<uint32_t> numa_node = std::nullopt;
  int32_t priority = 0;

  constexpr operator mapmoor_hugepage_options() const noexcept {
    auto c = options<mapmoor_hugepage_options>();
    if (strict) c.flags |= MAPMOOR_HUGEPAGE_STRICT;
    if (lazy) c.flags |= MAPMOOR_HUGEPAGE_LAZY;
    if (numa_node) c.flags |= MAPMOOR_HUGEPAGE_BIND;
    c.page_size = page_size;
    c.numa_node = numa_node.value_or(0);
    c.priority = priority;
    return c;
  }
};

}  // namespace mapmoor

#endif  // MAPMOOR_OPTIONS_HPP
