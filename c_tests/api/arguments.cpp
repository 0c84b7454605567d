// The standard library's strings, paths and spans as arguments. This one is C++20.
#include <array>
#include <filesystem>
#include <fstream>
#include <span>
#include <vector>

#include <mapmoor.hpp>

#include "check.h"

namespace {

using namespace mapmoor;
using namespace std::literals;

template <typename Data>
constexpr bool can_write = requires(SharedFile file, Data data) {
  file.write(data);
};
template <typename Data>
constexpr bool can_read = requires(SharedFile file, Data data) {
  file.read(data);
};
static_assert(can_write<std::span<const int>> && !can_read<std::span<const int>>);
static_assert(!can_write<std::span<std::string>> && !can_read<std::span<std::string>>);
static_assert(!can_write<decltype("literal")> && !can_write<const char *>);

void strings_are_paths_and_names() {
  const std::string name = *Shm::unique_name();
  CHECK(SharedFile::open("text"s, name, 0, 1));
  CHECK(Loader::open("text, and more"sv.substr(0, 4)));
  CHECK(Arena::create_for_file("text"s, 1));
  CHECK(SharedFile::open_pointer(name, 0, 1));
  CHECK(Shm::get(name, 0, 1, 1));
}

void a_path_need_not_be_ascii() {
  const std::filesystem::path path = u8"caf\u00e9 \U0001F600";
  std::ofstream(path) << "four";
  CHECK_EQ(*Loader::open(path)->size(), 4);
  CHECK(Arena::create_for_file(path, 1));
  CHECK(SharedFile::open(path, *Shm::unique_name(), 0, 1, SharedFileOptions{.truncate = true}));
  CHECK_EQ(std::filesystem::file_size(path), 0);
  CHECK(std::filesystem::remove(path));
}

void a_nul_does_not_cut_a_text_short() {
  std::ofstream("text") << "four";
  const auto path = "text\0.bak"s, name = *Shm::unique_name() + '\0';
  const auto refused = [](const auto &result, const std::string &parameter) {
    return result.status().code() == MAPMOOR_ERROR_INVALID_ARGUMENT &&
           result.status().message() == parameter + " holds a NUL character";
  };
  CHECK(refused(Loader::open(path), "path"));
  CHECK(refused(Arena::create_for_file(std::filesystem::path(path), 1), "path"));
  CHECK(refused(SharedFile::open(path, name.c_str(), 0, 1), "path"));
  CHECK(refused(SharedFile::open("text", name, 0, 1), "name"));
  CHECK(refused(SharedFile::open_pointer(name, 0, 1), "name"));
  CHECK(refused(Shm::get(name, 0, 1, 1), "name"));
}

void spans_are_written_read_and_loaded() {
  const std::vector<uint32_t> numbers = {1, 2, 3};
  std::array<uint32_t, 3> copy{};
  auto file =
      *SharedFile::open("data", *Shm::unique_name(), 0, 1, SharedFileOptions{.truncate = true});
  CHECK(file.write(std::span(numbers)) && file.write_ordered("tail"sv) && file.seek(0));
  CHECK_EQ(*file.read(std::span(copy)), 12);
  CHECK_EQ(copy[2], 3);
  std::string tail(4, ' ');
  CHECK(*file.read_ordered(tail) == 4 && tail == "tail");
  CHECK(file.close());

  const Loader loader = *Loader::open("data");
  CHECK(loader.load_into(4, std::span(copy).first(2)));
  CHECK((copy == std::array<uint32_t, 3>{2, 3, 3}));
  const Buffer buffer = *loader.load(12, 4);
  const std::span<const unsigned char> bytes = buffer;
  CHECK(bytes.size() == 4 && bytes[0] == 't');
}

void spans_are_records() {
  const double values[] = {0.25, 0.5};
  double second = 0;
  Arena arena = *Arena::create(0, 32);
  CHECK_EQ(*arena.insert(values), 0);
  CHECK_EQ(*arena.insert(std::as_bytes(std::span(values))), 16);
  CHECK(arena.get(24, std::span(&second, 1)) && second == 0.5);
}

void spans_reach_a_peer() {
  const Shm shm = *Shm::get(*Shm::unique_name(), 0, 1, 1);
  std::array<int, 2> theirs = {1, 2}, copy{};
  const auto address = reinterpret_cast<uintptr_t>(theirs.data());
  const Status status = shm.peer_read(0, address, copy);
  if (status.code() == MAPMOOR_ERROR_DENIED || status.code() == MAPMOOR_ERROR_UNSUPPORTED) {
    SKIP_PART(IS_EMULATED ? "the emulator has no peer access" : status.message().c_str());
    return;
  }
  CHECK(status && copy == theirs);
  CHECK(shm.peer_write(0, address, std::array{3, 4}) && theirs[1] == 4);
}

}  // namespace

int main() {
  RUN(strings_are_paths_and_names);
  RUN(a_path_need_not_be_ascii);
  RUN(a_nul_does_not_cut_a_text_short);
  RUN(spans_are_written_read_and_loaded);
  RUN(spans_are_records);
  RUN(spans_reach_a_peer);
}
