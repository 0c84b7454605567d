// The C++ owners of shm, arena and sharedfp.
#include <type_traits>

#include <mapmoor.hpp>

#include "group.h"

namespace {

using mapmoor::Arena;
using mapmoor::SharedFile;
using mapmoor::Shm;

template <typename... T>
constexpr bool move_only = ((std::is_nothrow_move_constructible_v<T> &&
                             std::is_nothrow_move_assignable_v<T> &&
                             !std::is_copy_constructible_v<T>)&&...);
static_assert(move_only<Arena, SharedFile, Shm>);

void ranks_share_a_segment(const char *name, uint32_t rank) {
  Shm shm = *Shm::get(name, rank, RANKS, RANKS * sizeof(uint64_t));
  auto *scopes = static_cast<uint64_t *>(*shm.address());
  scopes[rank] = *Shm::scope();
  CHECK(shm.barrier());
  CHECK_EQ(scopes[(rank + 1) % RANKS], scopes[rank]);
  CHECK_EQ(*shm.size(), RANKS * sizeof(uint64_t));
  CHECK(*shm.peer_pid(rank) > 0);
  CHECK_EQ(shm.system_id().status().code(), MAPMOOR_ERROR_UNSUPPORTED);
  CHECK(shm.peer_read(RANKS, 0, 1, scopes).message().find("no rank 3") != std::string::npos);
  CHECK(shm.peer_write(RANKS, 0, scopes, 1).message().find("no rank 3") != std::string::npos);
}

void ranks_share_a_file(const char *name, uint32_t rank) {
  auto options = mapmoor::options<SharedFile::Options>();
  options.flags = MAPMOOR_SHAREDFP_TRUNCATE;
  SharedFile file = *SharedFile::open("file", name, rank, RANKS, options);
  char letter = 0;
  CHECK(file.write_ordered(&"abc"[rank], 1));
  CHECK(file.write("z", 1));
  CHECK(file.flush());
  CHECK(file.seek(0));
  CHECK_EQ(*file.read_ordered(&letter, 1), 1);
  CHECK_EQ(letter, "abc"[rank]);
  CHECK_EQ(*file.read(&letter, 1), 1);
  CHECK_EQ(letter, 'z');
  CHECK_EQ(*file.advance_ordered(10), 2 * RANKS + 10 * rank);
  CHECK(file.close());
  CHECK(!file && !file.position());
}

void a_bare_pointer_advances() {
  SharedFile pointer = *SharedFile::open_pointer((*Shm::unique_name()).c_str(), 0, 1);
  CHECK_EQ(*pointer.advance(7), 0);
  CHECK_EQ(*pointer.position(), 7);
}

void an_arena_ends_with_its_last_owner() {
  Arena first = *Arena::create_for_file(".", 4);
  const int32_t key = *first.key();
  Arena second = std::move(first);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_EQ(first.size().status().code(), MAPMOOR_ERROR_INVALID_ARGUMENT);
  CHECK_EQ(*second.insert("abc", 4), 0);
  char letter = 0;
  CHECK(Arena::attach(key)->get(2, 1, &letter));
  CHECK_EQ(letter, 'c');
  CHECK(strcmp(static_cast<const char *>(*second.view(1, 3)), "bc") == 0);

  second = *Arena::create(0, 1);
  CHECK_EQ(Arena::attach(key).status().code(), MAPMOOR_ERROR_NOT_FOUND);
  CHECK(second.remove());
  CHECK(!Arena::attach(*second.key()));
}

}  // namespace

int main(int argc, char **argv) {
  const group_test groups[] = {GROUP_TEST(ranks_share_a_segment, 0),
                               GROUP_TEST(ranks_share_a_file, 0)};
  RUN_GROUPS(groups, argc, argv);
  RUN(a_bare_pointer_advances);
  RUN(an_arena_ends_with_its_last_owner);
}
