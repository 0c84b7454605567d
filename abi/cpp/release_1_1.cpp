// Uses all that release 1.1 added to the C++ API. Frozen, like release_1_0.cpp.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <type_traits>
#include <vector>

#include <mapmoor.hpp>
#include <mapmoor/arguments.hpp>
#include <mapmoor/cache.hpp>
#include <mapmoor/options.hpp>
#include <mapmoor/queue.hpp>
#include <mapmoor/segment.hpp>

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : (std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__), std::exit(1)))

namespace {

using namespace mapmoor;

template <typename Expected, typename T>
T is(T &&value) {
  static_assert(std::is_same_v<T, Expected>);
  return std::forward<T>(value);
}

template <typename T>
constexpr bool move_only = (std::is_nothrow_default_constructible_v<T> &&
                            std::is_nothrow_move_constructible_v<T> &&
                            std::is_nothrow_move_assignable_v<T> &&
                            !std::is_copy_constructible_v<T>);
static_assert(move_only<CacheEntry> && move_only<Segment> && move_only<Segment::Lock>);
static_assert(move_only<Queue> && move_only<Queue::Message> && move_only<Queue::Room>);
static_assert(std::is_base_of_v<Owner<mapmoor_cache_entry, mapmoor_cache_close>, CacheEntry>);
static_assert(std::is_base_of_v<Owner<mapmoor_segment, mapmoor_segment_close>, Segment>);
static_assert(std::is_base_of_v<Owner<mapmoor_queue, mapmoor_queue_close>, Queue>);
static_assert(std::is_base_of_v<Queue::Message, Queue::Room>);
static_assert(std::is_same_v<Segment::Options, mapmoor_segment_options>);
static_assert(std::is_same_v<Queue::Options, mapmoor_queue_options>);

template <typename... Names>
constexpr bool all_differ(Names... names) {
  const std::array all{names...};
  for (size_t i = 0; i < all.size(); i++) {
    for (size_t j = 0; j < i; j++) {
      if (all[i] == all[j]) return false;
    }
  }
  return true;
}
using Mode = LoaderOptions::Mode;
using Backend = ShmOptions::Backend;
using Meeting = ShmOptions::Meeting;
using Access = SharedFileOptions::Access;
static_assert(all_differ(Switch::by_default, Switch::on, Switch::off));
static_assert(all_differ(HugePages::by_default, HugePages::off, HugePages::prefer,
                         HugePages::require));
static_assert(all_differ(Mode::lazy, Mode::lock, Mode::try_lock, Mode::prefetch));
static_assert(all_differ(Backend::anonymous, Backend::posix, Backend::system_v,
                         Backend::private_memory));
static_assert(all_differ(Meeting::all, Meeting::mpich2_table, Meeting::mpich2_plain));
static_assert(all_differ(Access::read_write, Access::read_only, Access::write_only));

// Each is made by position and read by name, so the fields keep both their order and their names.
constexpr LoaderOptions loader_how{Mode::prefetch, Switch::off, 64};
static_assert(loader_how.mode == Mode::prefetch && loader_how.prefetch == Switch::off &&
              loader_how.alignment == 64);

constexpr ShmOptions shm_how{Backend::anonymous, Meeting::all, 0, 0600, 9000, HugePages::off};
static_assert(shm_how.backend == Backend::anonymous && shm_how.meeting == Meeting::all &&
              shm_how.key == 0 && shm_how.mode == 0600 && shm_how.timeout_ms == 9000 &&
              shm_how.huge_pages == HugePages::off);

constexpr ArenaOptions arena_how{false, true, 0600, HugePages::off, false, true};
static_assert(!arena_how.read_only && arena_how.key_is_hint && arena_how.mode == 0600 &&
              arena_how.huge_pages == HugePages::off && !arena_how.exclusive &&
              arena_how.persistent);
static_assert(Arena::Options(arena_how).flags ==
              (MAPMOOR_ARENA_KEY_IS_HINT | MAPMOOR_ARENA_PERSISTENT));

constexpr SegmentOptions segment_how{true, false, false, HugePages::off, 9000, nullptr};
static_assert(segment_how.exclusive && !segment_how.read_only && !segment_how.lazy &&
              segment_how.huge_pages == HugePages::off && segment_how.timeout_ms == 9000 &&
              !segment_how.address);
static_assert(SegmentOptions{false, true}.read_only);

constexpr QueueOptions queue_how{false, true, false, HugePages::off, 9000};
static_assert(!queue_how.exclusive && queue_how.producer && !queue_how.keep_waiting &&
              queue_how.huge_pages == HugePages::off && queue_how.timeout_ms == 9000);
static_assert(QueueOptions{true}.exclusive);

constexpr SharedFileOptions file_how{Access::read_write, false, true,    false,
                                     Switch::on,         9000,  nullptr, nullptr};
static_assert(file_how.access == Access::read_write && !file_how.must_exist && file_how.truncate &&
              !file_how.append && file_how.write_behind == Switch::on &&
              file_how.timeout_ms == 9000 && !file_how.progress && !file_how.progress_context);
static_assert(SharedFileOptions{Access::read_only, true}.must_exist);

constexpr HugePageOptions pages_how{false, true, 0, std::nullopt, 3};
static_assert(!pages_how.strict && pages_how.lazy && pages_how.page_size == 0 &&
              !pages_how.numa_node && pages_how.priority == 3);

void statuses() {
  const Status own(MAPMOOR_ERROR_IO, "mine");
  const Result<int> passed_on = own;
  CHECK(!passed_on && passed_on.status().message() == "mine");
}

void shared_files() {
  const std::string name = *Shm::unique_name();
  SharedFile file = *SharedFile::open(std::filesystem::path("file"), name, 0, 1, file_how);
#if __cplusplus >= 202002L
  std::array<char, 2> text{};
  CHECK(is<Status>(file.write(std::string_view("ab"))));
  CHECK(is<Status>(file.write_ordered(std::string("cd"))) && file.seek(0));
  CHECK(*is<Result<uint64_t>>(file.read(text)) == 2 && text[1] == 'b');
  CHECK(*is<Result<uint64_t>>(file.read_ordered(text)) == 2 && text[1] == 'd');
#else
  CHECK(file.write("abcd", 4));
#endif
  CHECK(file.close());
  file = *SharedFile::open_pointer(std::string_view(name), 0, 1);
  static_assert(noexcept(file.leave()));
  file.leave();
  CHECK(!file);
}

void loaders() {
  const Loader loader = *Loader::open(std::string("file"), loader_how);
  const Buffer buffer = *loader.load(1, 2);
  CHECK(std::string(is<const unsigned char *>(buffer.begin()), buffer.end()) == "bc");
#if __cplusplus >= 202002L
  std::vector<char> text(2);
  CHECK(is<Status>(loader.load_into(2, text)) && text[1] == 'd');
#endif
}

void caches() {
  // The cache refuses a file that has only just been written.
  const Loader loader = *Loader::open("/bin/sh");
  CHECK(is<Result<bool>>(CacheEntry::is_wanted()));
  CHECK(!is<Result<CacheEntry>>(CacheEntry::open({}, "recipe")));
  const CacheEntry::Sources sources{loader.handle()};
  CacheEntry entry = *is<Result<CacheEntry>>(CacheEntry::open(sources, "recipe", "cache"));
  const CacheEntry::File file = *is<Result<CacheEntry::File>>(entry.file());
  CHECK(is<const int &>(file.fd) > 2 && !is<const bool &>(file.found));
  CHECK(is<Status>(entry.save_reads()) && !is<Status>(CacheEntry().publish()));
}

void groups_and_arenas() {
  const Shm shm = *Shm::get(*Shm::unique_name(), 0, 1, 8, shm_how);
  CHECK(Arena::create_for_file(std::filesystem::path("file"), 1, ArenaOptions{}));
  Arena arena = *Arena::create(0, 64);
  const Arena::Room room = *is<Result<Arena::Room>>(arena.reserve(4));
  CHECK(is<const uint64_t &>(room.offset) == 0 && is<const uint64_t &>(room.size) == 4);
  std::fill_n(static_cast<char *>(room.data), 4, 'a');
  CHECK(is<Status>(arena.commit(room, 3)) && *is<Result<uint64_t>>(arena.used()) == 3);
  CHECK(arena.reserve(1, 16)->offset == 16);
#if __cplusplus >= 202002L
  std::array<char, 2> text{};
  CHECK(is<Status>(arena.get(*is<Result<uint64_t>>(arena.insert(std::string("bc"))), text)));
  CHECK(text[1] == 'c');
  CHECK(!is<Status>(shm.peer_read(1, 0, text)) && !is<Status>(shm.peer_write(1, 0, text)));
#endif
}

void segments() {
  const std::string name = *Shm::unique_name();
  Segment first = *is<Result<Segment>>(Segment::create(name, 8, segment_how));
  Segment second = *is<Result<Segment>>(Segment::attach(*is<Result<std::string>>(first.token())));
  CHECK(Segment::create(nullptr, 8) && Segment::attach(name, SegmentOptions{}));
  *static_cast<char *>(*is<Result<void *>>(first.data())) = 'a';
  CHECK(*static_cast<char *>(*second.data()) == 'a' && *is<Result<uint64_t>>(second.size()) == 8);
  const Segment::Creator creator = *is<Result<Segment::Creator>>(first.creator());
  CHECK(is<const bool &>(creator.is_this_handle) && is<const uint32_t &>(creator.pid) > 0);

  const Segment::Lock lock = *is<Result<Segment::Lock>>(first.lock());
  CHECK(!is<bool>(lock.owner_died()) && !second.lock(0));
  uint64_t seen = 0;
  CHECK(is<Status>(first.notify()) && is<Status>(second.wait(seen)) && !second.wait(seen, 0));
  CHECK(is<Status>(first.unlink()) && !Segment::attach(name));
}

void queues() {
  Queue consumer = *is<Result<Queue>>(Queue::create(nullptr, 4096));
  const std::string token = *is<Result<std::string>>(consumer.token());
  Queue producer = *is<Result<Queue>>(Queue::attach(token, queue_how));
  CHECK(Queue::attach(token) && Queue::create(*Shm::unique_name(), 4096, queue_how));
  CHECK(*is<Result<uint64_t>>(producer.capacity()) >= 4096);

  Queue::Room room = *is<Result<Queue::Room>>(producer.reserve(2));
  std::fill_n(static_cast<char *>(is<void *>(room.data())), is<uint64_t>(room.size()), 'a');
  CHECK(is<Status>(room.commit()) && is<Status>(producer.reserve(2, 0)->commit(1)));
  CHECK(producer.reserve(2)->commit(0, 9000));
  const Queue::Message message = *is<Result<Queue::Message>>(consumer.receive());
  CHECK(message.size() == 2 && *static_cast<char *>(message.data()) == 'a');
  CHECK(consumer.receive(0)->size() == 1);
}

void huge_pages() {
  const mapmoor_hugepage_options how = pages_how;
  const HugeBlock block = *is<Result<HugeBlock>>(HugeBlock::alloc_zeroed(9));
  CHECK(static_cast<char *>(block.data())[8] == 0 && HugeBlock::alloc_zeroed(1, 64, &how));
  CHECK(*is<Result<uint64_t>>(block.usable_size()) >= 9);
  CHECK(HugePageResource(pages_how).is_equal(HugePageResource(how)));
}

}  // namespace

int main() {
  statuses();
  shared_files();
  loaders();
  caches();
  groups_and_arenas();
  segments();
  queues();
  huge_pages();
}
