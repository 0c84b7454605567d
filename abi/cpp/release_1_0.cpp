// Uses all of the C++ API of release 1.0. Frozen: if this stops compiling or passing, mend the
// headers. A later release gets a file of its own.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <type_traits>
#include <vector>

#include <mapmoor.hpp>
#include <mapmoor/arena.hpp>
#include <mapmoor/base.hpp>
#include <mapmoor/hugepage.hpp>
#include <mapmoor/loader.hpp>
#include <mapmoor/sharedfp.hpp>
#include <mapmoor/shm.hpp>

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : (std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__), std::exit(1)))

namespace {

using namespace mapmoor;

template <typename Expected, typename T>
T is(T &&value) {
  static_assert(std::is_same_v<T, Expected>);
  return std::forward<T>(value);
}

template <typename T, typename Base>
constexpr bool owner = (std::is_base_of_v<Base, T> && std::is_nothrow_default_constructible_v<T> &&
                        std::is_nothrow_move_constructible_v<T> &&
                        std::is_nothrow_move_assignable_v<T> && !std::is_copy_constructible_v<T>);
static_assert(owner<Loader, Owner<mapmoor_loader, mapmoor_loader_close>>);
static_assert(owner<Shm, Owner<mapmoor_shm, mapmoor_shm_release>>);
static_assert(owner<Arena, Owner<mapmoor_arena, mapmoor_arena_close>>);
static_assert(owner<SharedFile, Owner<mapmoor_sharedfp, mapmoor_sharedfp_close>>);
static_assert(owner<HugeBlock, Owner<void, mapmoor_hugepage_free>>);

static_assert(std::is_same_v<Loader::Options, mapmoor_loader_options>);
static_assert(std::is_same_v<Shm::Options, mapmoor_shm_options>);
static_assert(std::is_same_v<Arena::Options, mapmoor_arena_options>);
static_assert(std::is_same_v<SharedFile::Options, mapmoor_sharedfp_options>);
static_assert(options<Shm::Options>().struct_size == sizeof(mapmoor_shm_options));

struct OwnString {
  operator const char *() const { return "file"; }
};

void statuses() {
  CHECK(Status().ok() && Status(MAPMOOR_OK) && Status{0}.message().empty());
  mapmoor_loader *none = nullptr;
  const Status failure = mapmoor_loader_open("absent", nullptr, &none);
  CHECK(!failure && is<mapmoor_status>(failure.code()) == MAPMOOR_ERROR_NOT_FOUND);
  CHECK(is<int32_t>(failure.os_error()) != 0);
  CHECK(is<const std::string &>(failure.message()).find("absent") != std::string::npos);
  const Status by_hand = MAPMOOR_ERROR_IO;
  CHECK(by_hand.code() == MAPMOOR_ERROR_IO);

  Result<std::string> text = {MAPMOOR_OK, "a"};
  const Result<std::string> copy = text, failed(failure, "b");
  text->append("b");
  CHECK(text.ok() && is<std::string &>(*text) == "ab" && is<std::string>(*std::move(text)) == "ab");
  CHECK(copy && is<const std::string &>(*copy) == "a" && copy->size() == 1);
  CHECK(!failed && is<const Status &>(failed.status()).message() == failure.message());
}

void shared_files() {
  const std::string name = *is<Result<std::string>>(Shm::unique_name());
  auto how = options<SharedFile::Options>();
  how.flags = MAPMOOR_SHAREDFP_TRUNCATE;
  how.write_behind = MAPMOOR_ON;
  SharedFile file = *is<Result<SharedFile>>(SharedFile::open("file", name.c_str(), 0, 1, how));
  char text[5] = "";
  CHECK(is<Status>(file.write("ab", 2)) && is<Status>(file.write_ordered("cd", 2)));
  CHECK(is<Status>(file.flush()) && is<Status>(file.seek(0)));
  CHECK(*is<Result<uint64_t>>(file.read(text, 2)) == 2);
  CHECK(*is<Result<uint64_t>>(file.read_ordered(text + 2, 2)) == 2 && !std::strcmp(text, "abcd"));
  CHECK(file.seek(-1, MAPMOOR_SHAREDFP_SEEK_END) && *is<Result<uint64_t>>(file.position()) == 3);
#if __cplusplus < 202002L
  CHECK(std::invoke(&SharedFile::write, file, "d", 1U));
#endif
  CHECK(is<Status>(file.close()) && !file);
  CHECK(SharedFile::open("file", name.c_str(), 0, 1));

  file = *SharedFile::open_pointer(name.c_str(), 0, 1);
  CHECK(*is<Result<uint64_t>>(file.advance(7)) == 0);
  CHECK(*is<Result<uint64_t>>(file.advance_ordered(1)) == 7);
  file = SharedFile(file.into_handle());
  CHECK(*file.position() == 8);
  file = {};
  CHECK(SharedFile::open_pointer(name.c_str(), 0, 1, options<SharedFile::Options>()));
}

void loaders() {
  Loader loader = *is<Result<Loader>>(Loader::open("file"));
  char letter = 0;
  CHECK(*is<Result<uint64_t>>(loader.size()) == 4);
  CHECK(is<Status>(loader.load_into(1, 1, &letter)) && letter == 'b');
  Buffer buffer;
  buffer = *is<Result<Buffer>>(loader.load(2, 2));
  const Buffer moved(std::move(buffer));
  CHECK(*is<const unsigned char *>(moved.data()) == 'c' && is<size_t>(moved.size()) == 2);
  CHECK(!is<bool>(moved.locked()));
  mapmoor_loader_buffer raw;
  CHECK(!mapmoor_loader_load(loader.handle(), 0, 1, &raw) && Buffer(raw).size() == 1);

  auto how = options<Loader::Options>();
  how.mode = MAPMOOR_LOADER_TRY_LOCK;
  char path[] = "file";
  CHECK(Loader::open(path, how) && Loader::open(OwnString()));
  CHECK(!Loader::open(nullptr) && !Loader::open(NULL) && !Loader::open({}));
  const auto open = &Loader::open;
  CHECK(open("file", how));
  std::FILE *file = std::fopen("file", "r");
  CHECK(*Loader::open_fd(fileno(file), 1, 2)->size() == 2);
  CHECK(*Loader::open_fd(fileno(file), 1, MAPMOOR_LOADER_TO_END, how)->size() == 3);
  std::fclose(file);
}

void segments() {
  CHECK(is<Result<uint64_t>>(Shm::scope()));
  auto how = options<Shm::Options>();
  how.huge_pages = MAPMOOR_HUGE_PAGES_OFF;
  CHECK(Shm::get(Shm::unique_name()->c_str(), 0, 1, 8, how));
  Shm shm = *is<Result<Shm>>(Shm::get(Shm::unique_name()->c_str(), 0, 1, 8));
  void *address = *is<Result<void *>>(shm.address());
  CHECK(*is<Result<uint64_t>>(shm.size()) == 8 && is<Status>(shm.barrier()));
  CHECK(!is<Result<int64_t>>(shm.system_id()) && *is<Result<uint32_t>>(shm.peer_pid(0)) > 0);
  CHECK(!is<Status>(shm.peer_read(1, 0, 1, address)));
  CHECK(!is<Status>(shm.peer_write(1, 0, address, 1)));
}

void arenas() {
  auto how = options<Arena::Options>();
  how.mode = 0600;
  CHECK(Arena::create(0, 1, how) && Arena::create_for_file("file", 1, how));
  CHECK(is<Result<Arena>>(Arena::create_for_file("file", 1)));
  Arena arena = *is<Result<Arena>>(Arena::create(0, 4));
  const int32_t key = *is<Result<int32_t>>(arena.key());
  CHECK(*is<Result<uint64_t>>(arena.insert("abc", 4)) == 0);
  CHECK(Arena::attach(key, 2) && Arena::attach(key, 0, options<Arena::Options>()));
  const Arena reader = *is<Result<Arena>>(Arena::attach(key));
  char letter = 0;
  CHECK(*is<Result<uint64_t>>(reader.size()) == 4);
  CHECK(is<Status>(reader.get(2, 1, &letter)) && letter == 'c');
  CHECK(!std::memcmp(*is<Result<const void *>>(reader.view(1, 2)), "bc", 2));
  CHECK(is<Status>(arena.remove()) && !Arena::attach(key));
}

void huge_pages() {
  const auto how = options<mapmoor_hugepage_options>();
  CHECK(HugeBlock::alloc(1, 128) && HugeBlock::alloc(1, 0, &how) && HugeBlock::alloc(1, 0, {}));
  HugeBlock block = *is<Result<HugeBlock>>(HugeBlock::alloc(2));
  std::memcpy(is<void *>(block.data()), "a", 2);
  CHECK(is<Status>(block.realloc(4096)) && !std::memcmp(block.data(), "a", 2));
  CHECK(is<Result<mapmoor_backing>>(block.backing()));

  auto lazy = how;
  lazy.flags = MAPMOOR_HUGEPAGE_LAZY;
  HugePageResource plain, chosen(lazy);
  const std::pmr::vector<int> numbers({1, 2}, &chosen);
  CHECK(numbers[1] == 2 && !plain.is_equal(chosen));
}

}  // namespace

int main() {
  statuses();
  shared_files();
  loaders();
  segments();
  arenas();
  huge_pages();
}
