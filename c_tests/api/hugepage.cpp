// The C++ block and memory resource.
#include <numeric>
#include <vector>

#include <mapmoor.hpp>

#include "check.h"

namespace {

void a_block_is_freed_with_its_last_owner() {
  {
    auto block = mapmoor::HugeBlock::alloc(100);
    memcpy(block->data(), "kept", 5);
    mapmoor::HugeBlock owner = *std::move(block);
    CHECK(owner.realloc(1 << 20).ok());
    CHECK_EQ(owner.realloc(0).code(), MAPMOOR_ERROR_INVALID_ARGUMENT);
    CHECK(memcmp(owner.data(), "kept", 5) == 0);
    CHECK(*owner.backing() != MAPMOOR_BACKING_UNTOUCHED);
  }
  mapmoor_hugepage_trim();
  CHECK_EQ(mapmoor_hugepage_bytes_allocated(), 0);
}

void a_pmr_container_lives_in_huge_page_blocks() {
  mapmoor::HugePageResource resource;
  {
    std::pmr::vector<long long> numbers(&resource);
    for (int i = 1; i <= 100000; i++) numbers.push_back(i);
    CHECK_EQ(std::accumulate(numbers.begin(), numbers.end(), 0LL), 5000050000LL);
    mapmoor_backing backing = 0;
    uint64_t page_size = 0;
    CHECK_OK(mapmoor_hugepage_backing(numbers.data(), &backing, &page_size));
  }
  void *empty = resource.allocate(0, 8192);
  CHECK_EQ(reinterpret_cast<uintptr_t>(empty) % 8192, 0);
  resource.deallocate(empty, 0, 8192);
  mapmoor_hugepage_trim();
  CHECK_EQ(mapmoor_hugepage_bytes_allocated(), 0);
}

void a_zeroed_block_tells_its_usable_size() {
  auto block = mapmoor::HugeBlock::alloc_zeroed(20, 8);
  CHECK_EQ(*block->usable_size(), 32);
  CHECK_EQ(static_cast<char *>(block->data())[19], 0);
}

void resources_with_the_same_options_are_equal() {
  struct Derived : mapmoor::HugePageResource {};
  auto options = mapmoor::options<mapmoor_hugepage_options>();
  CHECK(mapmoor::HugePageResource() == mapmoor::HugePageResource(options));
  options.page_size = 2 << 20;
  mapmoor::HugePageResource first;
  mapmoor::HugePageResource second(options);
  options.flags = MAPMOOR_HUGEPAGE_LAZY;
  CHECK(first == mapmoor::HugePageResource());
  CHECK(first == second && first != mapmoor::HugePageResource(options));
  CHECK(mapmoor::HugePageResource(options) == mapmoor::HugePageResource(options));
  CHECK(first != *std::pmr::new_delete_resource() && first != Derived() && Derived() != first);

  std::pmr::vector<int> from(1000, 1, &first);
  std::pmr::vector<int> to(&second);
  const int *data = from.data();
  to = std::move(from);
  CHECK(to.data() == data);
}

#ifdef __cpp_exceptions
void a_resource_that_fails_throws_bad_alloc() {
  auto options = mapmoor::options<mapmoor_hugepage_options>();
  options.page_size = 3;
  mapmoor::HugePageResource resource(options);
  try {
    resource.deallocate(resource.allocate(1), 1);
    CHECK_END(1, "allocated with pages of 3 bytes\n");
  } catch (const std::bad_alloc &) {
    CHECK(strstr(mapmoor_last_error(), "page size") != nullptr);
  }
}
#endif

}  // namespace

int main() {
  RUN(a_block_is_freed_with_its_last_owner);
  RUN(a_pmr_container_lives_in_huge_page_blocks);
  RUN(a_zeroed_block_tells_its_usable_size);
  RUN(resources_with_the_same_options_are_equal);
#ifdef __cpp_exceptions
  RUN(a_resource_that_fails_throws_bad_alloc);
#endif
  return 0;
}
