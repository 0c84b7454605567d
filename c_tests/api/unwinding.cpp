// Whether a SharedFile that ends closes or leaves, as the other ranks see it.
#include <fstream>
#include <functional>
#include <thread>

#include <mapmoor.hpp>

#include "group.h"

namespace {

using mapmoor::SharedFile;
using mapmoor::Shm;

SharedFile open_file(const char *name, uint32_t rank) {
  mapmoor::SharedFileOptions how;
  how.truncate = true;
  how.write_behind = mapmoor::Switch::on;
  return *SharedFile::open("file", name, rank, RANKS, how);
}

// Throws, and runs `body` in a destructor on the way to the handler.
void while_unwinding(std::function<void()> body) {
  struct Guard {
    std::function<void()> body;
    ~Guard() { body(); }
  };
  try {
    const Guard guard{std::move(body)};
    throw 1;
  } catch (int) {
    return;
  }
}

// Rank 1 plays `part`. The others open the file, and must get `expected` from their close.
void others_see(mapmoor_status expected, const char *name, uint32_t rank,
                const std::function<void()> &part) {
  if (rank == 1) return part();
  CHECK_EQ(open_file(name, rank).close().code(), expected);
}

void an_exception_does_not_wait_for_ranks_that_wait_elsewhere(const char *name, uint32_t rank) {
  Shm elsewhere = *Shm::get(name + std::string("-shm"), rank, RANKS, 1);
  try {
    SharedFile file = open_file(name, rank);
    if (rank == 1) {
      CHECK(file.write("kept", 4));
      throw 1;
    }
    CHECK(elsewhere.barrier());
    std::string text;
    std::ifstream("file") >> text;
    CHECK(text == "kept");
    const auto status = file.write_ordered("x", 1);
    CHECK_EQ(status.code(), MAPMOOR_ERROR_PEER_GONE);
    CHECK(status.message().find("rank 1") != std::string::npos);
  } catch (int) {
    CHECK(elsewhere.barrier());
  }
}

void a_destructor_closes(const char *name, uint32_t rank) {
  others_see(MAPMOOR_OK, name, rank, [&] { open_file(name, rank); });
}

void leave_leaves(const char *name, uint32_t rank) {
  others_see(MAPMOOR_ERROR_PEER_GONE, name, rank, [&] { open_file(name, rank).leave(); });
}

void a_file_that_is_newer_than_the_exception_closes(const char *name, uint32_t rank) {
  others_see(MAPMOOR_OK, name, rank, [&] {
    SharedFile file;
    while_unwinding([&] {
      file = open_file(name, rank);
      file = {};
    });
  });
}

void a_second_exception_makes_that_file_leave(const char *name, uint32_t rank) {
  others_see(MAPMOOR_ERROR_PEER_GONE, name, rank, [&] {
    while_unwinding([&] {
      SharedFile file = open_file(name, rank);
      while_unwinding([&] { file = {}; });
    });
  });
}

void a_file_that_is_moved_during_unwinding_leaves(const char *name, uint32_t rank) {
  others_see(MAPMOOR_ERROR_PEER_GONE, name, rank, [&] {
    SharedFile file = open_file(name, rank);
    while_unwinding([&] { const SharedFile moved = std::move(file); });
  });
}

// Some MinGW compilers have no std::thread.
#if !defined(__GLIBCXX__) || defined(_GLIBCXX_HAS_GTHREADS)
#define HAS_THREADS
void each_thread_has_its_own_exceptions(const char *name, uint32_t rank) {
  others_see(MAPMOOR_ERROR_PEER_GONE, name, rank, [&] {
    SharedFile file;
    while_unwinding([&] { file = open_file(name, rank); });
    std::thread([&] { while_unwinding([&] { file = {}; }); }).join();
  });
}
#endif

}  // namespace

int main(int argc, char **argv) {
  const group_test groups[] = {
      GROUP_TEST(a_destructor_closes, 0),
      GROUP_TEST(leave_leaves, 0),
      GROUP_TEST(a_file_that_is_newer_than_the_exception_closes, 0),
      GROUP_TEST(a_second_exception_makes_that_file_leave, 0),
      GROUP_TEST(a_file_that_is_moved_during_unwinding_leaves, 0),
#ifdef HAS_THREADS
      GROUP_TEST(each_thread_has_its_own_exceptions, 0),
#endif
      GROUP_TEST(an_exception_does_not_wait_for_ranks_that_wait_elsewhere, 0)};
  RUN_GROUPS(groups, argc, argv);
}
