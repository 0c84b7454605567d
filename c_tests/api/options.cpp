// The typed options, and C's initialiser as C++ sees it.
#include <type_traits>

#include <mapmoor.hpp>

#include "check.h"

namespace {

using namespace mapmoor;

template <typename Field, typename... Value>
constexpr bool refuses = (!std::is_assignable_v<Field &, Value> && ...);
static_assert(refuses<decltype(ShmOptions::huge_pages), decltype(MAPMOOR_ON), bool, Switch>);
static_assert(refuses<decltype(ArenaOptions::huge_pages), decltype(MAPMOOR_ON), bool, Switch>);
static_assert(refuses<decltype(LoaderOptions::prefetch), decltype(MAPMOOR_ON), HugePages>);
static_assert(refuses<decltype(SharedFileOptions::write_behind), decltype(MAPMOOR_ON), HugePages>);

// The C structs have no padding, so their bytes can be compared.
template <typename C, typename Typed>
bool gives(const Typed &typed, const C &expected) {
  const C converted = typed;
  return memcmp(&converted, &expected, sizeof(C)) == 0;
}

template <typename C, typename Typed>
void check_defaults() {
  C expected;
  memset(&expected, 0, sizeof expected);
  expected.struct_size = sizeof expected;
  constexpr C initialised = MAPMOOR_OPTIONS_INIT(C);
  CHECK(gives(initialised, expected) && gives(Typed(), expected));
}

void every_field_starts_at_its_default() {
  check_defaults<mapmoor_loader_options, LoaderOptions>();
  check_defaults<mapmoor_shm_options, ShmOptions>();
  check_defaults<mapmoor_arena_options, ArenaOptions>();
  check_defaults<mapmoor_sharedfp_options, SharedFileOptions>();
  check_defaults<mapmoor_hugepage_options, HugePageOptions>();
}

int32_t progress(void *) { return 0; }

void every_field_reaches_its_c_field() {
  CHECK(gives<mapmoor_loader_options>(
      LoaderOptions{LoaderOptions::Mode::lock, Switch::off, 64},
      {sizeof(mapmoor_loader_options), MAPMOOR_LOADER_LOCK, MAPMOOR_OFF, 64}));
  CHECK(gives<mapmoor_shm_options>(
      ShmOptions{ShmOptions::Backend::system_v, ShmOptions::Meeting::mpich2_table, 7, 0660, 9,
                 HugePages::require},
      {sizeof(mapmoor_shm_options), MAPMOOR_SHM_SYSTEM_V, MAPMOOR_SHM_MEET_MPICH2_TABLE, 7, 0660, 9,
       MAPMOOR_HUGE_PAGES_REQUIRE}));
  CHECK(gives<mapmoor_arena_options>(
      ArenaOptions{false, true, 0640, HugePages::off},
      {sizeof(mapmoor_arena_options), MAPMOOR_ARENA_KEY_IS_HINT, 0640, MAPMOOR_HUGE_PAGES_OFF}));
  int context = 0;
  CHECK(gives<mapmoor_sharedfp_options>(
      SharedFileOptions{SharedFileOptions::Access::write_only, true, true, true, Switch::on, 9,
                        progress, &context},
      {sizeof(mapmoor_sharedfp_options),
       MAPMOOR_SHAREDFP_WRITE_ONLY | MAPMOOR_SHAREDFP_MUST_EXIST | MAPMOOR_SHAREDFP_TRUNCATE |
           MAPMOOR_SHAREDFP_APPEND,
       MAPMOOR_ON, 9, progress, &context}));
  CHECK(gives<mapmoor_hugepage_options>(
      HugePageOptions{true, true, 4096, 0, 60},
      {sizeof(mapmoor_hugepage_options),
       MAPMOOR_HUGEPAGE_STRICT | MAPMOOR_HUGEPAGE_LAZY | MAPMOOR_HUGEPAGE_BIND, 4096, 0, 60}));
}

void an_owner_takes_typed_options() {
  const Arena arena = *Arena::create(0, 8);
  ArenaOptions how;
  how.read_only = true;
  CHECK_EQ(Arena::attach(*arena.key(), 0, how)->insert("a", 1).status().code(),
           MAPMOOR_ERROR_DENIED);
}

}  // namespace

int main() {
  RUN(every_field_starts_at_its_default);
  RUN(every_field_reaches_its_c_field);
  RUN(an_owner_takes_typed_options);
}
