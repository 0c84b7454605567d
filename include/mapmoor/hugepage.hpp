// Huge pages for C++: an owned block, and a memory resource for std::pmr containers.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_HUGEPAGE_HPP
#define MAPMOOR_HUGEPAGE_HPP

#include <cstddef>
#include <cstring>
#include <new>
#if __has_include(<memory_resource>)
#include <memory_resource>
#endif

#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// One block of huge pages.
class HugeBlock : public Owner<void, mapmoor_hugepage_free> {
 public:
  using Owner::Owner;

  static Result<HugeBlock> alloc(uint64_t size, uint64_t alignment = 0,
                                 const mapmoor_hugepage_options *options = nullptr) {
    return detail::call<HugeBlock, void *>(mapmoor_hugepage_alloc, size, alignment, options);
  }

  static Result<HugeBlock> alloc_zeroed(uint64_t size, uint64_t alignment = 0,
                                        const mapmoor_hugepage_options *options = nullptr) {
    return detail::call<HugeBlock, void *>(mapmoor_hugepage_alloc_zeroed, size, alignment, options);
  }

  void *data() const noexcept { return handle(); }

  // At least what was asked for.
  Result<uint64_t> usable_size() const {
    uint64_t size = 0;
    Status status = mapmoor_hugepage_usable_size(handle(), &size);
    return {std::move(status), size};
  }

  // The block may move. On failure it is left as it was.
  Status realloc(uint64_t size) {
    void *block = into_handle();
    Status status = mapmoor_hugepage_realloc(block, size, &block);
    *this = HugeBlock(block);
    return status;
  }

  Result<mapmoor_backing> backing() const {
    mapmoor_backing backing = 0;
    uint64_t page_size = 0;
    Status status = mapmoor_hugepage_backing(handle(), &backing, &page_size);
    return {std::move(status), backing};
  }
};

#ifdef __cpp_lib_memory_resource

// Thread-safe. A failure throws std::bad_alloc, and mapmoor_last_error() tells why; without
// exceptions it prints that message and aborts. Those with the same options are equal.
class HugePageResource : public std::pmr::memory_resource {
 public:
  HugePageResource() noexcept = default;
  explicit HugePageResource(const mapmoor_hugepage_options &options) noexcept : options_(options) {}

 private:
  void *do_allocate(std::size_t size, std::size_t alignment) override {
    void *block = nullptr;
    if (mapmoor_hugepage_alloc(size ? size : 1, alignment, &options_, &block) != MAPMOOR_OK) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
      throw std::bad_alloc();
#else
      std::fprintf(stderr, "mapmoor: %s\n", mapmoor_last_error());
      std::abort();
#endif
    }
    return block;
  }

  void do_deallocate(void *block, std::size_t /*size*/, std::size_t /*alignment*/) override {
    static_cast<void>(mapmoor_hugepage_free(block));
  }

  bool do_is_equal(const memory_resource &other) const noexcept override {
    if (!has_this_type(*this) || !has_this_type(other)) return this == &other;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): checked above.
    const auto &theirs = static_cast<const HugePageResource &>(other);
    return options_.flags == theirs.options_.flags && page_size() == theirs.page_size() &&
           options_.numa_node == theirs.options_.numa_node;
  }

  // Compares the pointers to the virtual functions, which start the objects in every ABI. typeid
  // would need RTTI, and would also match the class in a plug-in that has a heap of its own.
  static bool has_this_type(const memory_resource &resource) noexcept {
    const HugePageResource sample;
    return std::memcmp(static_cast<const void *>(&resource), static_cast<const void *>(&sample),
                       sizeof(void *)) == 0;
  }

  uint64_t page_size() const noexcept { return options_.page_size ? options_.page_size : 2U << 20; }

  mapmoor_hugepage_options options_ = options<mapmoor_hugepage_options>();
};

#endif

}  // namespace mapmoor

#endif  // MAPMOOR_HUGEPAGE_HPP
