// Status and Result, as a caller's own functions make and return them.
#include <type_traits>

#include <mapmoor.hpp>

#include "check.h"

namespace {

using mapmoor::Loader;
using mapmoor::Result;
using mapmoor::Status;

// Otherwise `return {7};` would be taken for an error code.
static_assert(!std::is_constructible_v<Result<int>, int>);
static_assert(!std::is_constructible_v<Result<int>, bool>);

bool holds(const Status &status, const char *text) {
  return status.message().find(text) != std::string::npos;
}

Status open_with_c(const char *path) {
  mapmoor_loader *loader = nullptr;
  return mapmoor_loader_open(path, nullptr, &loader);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
void a_bool_is_never_a_success() {
  for (const bool value : {false, true}) {
    const Status status = value;
    CHECK_EQ(status.code(), MAPMOOR_ERROR_INVALID_ARGUMENT);
    CHECK(holds(status, "bool"));
  }
}
#pragma GCC diagnostic pop

void a_code_has_its_name_before_any_call_has_failed() {
  CHECK(Status(MAPMOOR_ERROR_IO).message() == "MAPMOOR_ERROR_IO");
}

void a_status_keeps_its_message_after_later_failures() {
  const auto missing = Loader::open("absent");
  CHECK(!Loader::open("."));
  CHECK(holds(missing.status(), "absent"));
  CHECK(missing.status().os_error() != 0);
}

void each_c_call_gives_its_message() {
  for (const char *path : {"absent", "absent", "missing"}) {
    const Status status = open_with_c(path);
    CHECK(status.code() == MAPMOOR_ERROR_NOT_FOUND && holds(status, path) && status.os_error());
  }
}

void a_hand_made_status_has_nothing_of_an_older_call() {
  CHECK(!Loader::open("absent"));
  const Status bare = MAPMOOR_ERROR_TIMEOUT;
  CHECK(bare.message() == "MAPMOOR_ERROR_TIMEOUT" && bare.os_error() == 0);
  CHECK(Status(MAPMOOR_ERROR_NOT_FOUND).message() == "MAPMOOR_ERROR_NOT_FOUND");
  mapmoor_loader *loader = nullptr;
  CHECK(mapmoor_loader_open("absent", nullptr, &loader));
  CHECK(Status(MAPMOOR_ERROR_IO).message() == "MAPMOOR_ERROR_IO");
  const Status worded = {MAPMOOR_ERROR_NOT_FOUND, "no such layer"};
  CHECK(!worded && worded.message() == "no such layer" && worded.os_error() == 0);
}

void a_hand_made_status_does_not_cost_a_later_call_its_message() {
  mapmoor_loader *loader = nullptr;
  CHECK(mapmoor_loader_open("gone", nullptr, &loader) && !Status(MAPMOOR_ERROR_TIMEOUT));
  CHECK(holds(open_with_c("gone"), "gone"));
}

Result<uint64_t> size_of(const char *path) {
  const auto loader = Loader::open(path);
  if (!loader) return loader.status();
  return loader->size();
}

void a_result_passes_a_failure_on() {
  const auto size = size_of("absent");
  CHECK_EQ(size.status().code(), MAPMOOR_ERROR_NOT_FOUND);
  CHECK(holds(size.status(), "absent") && size.status().os_error() != 0);
}

void a_success_with_no_value_is_a_failure() {
  const Result<Loader> empty = Status();
  CHECK(!empty && holds(empty.status(), "needs a value"));
}

}  // namespace

int main() {
  RUN(a_code_has_its_name_before_any_call_has_failed);
  RUN(a_bool_is_never_a_success);
  RUN(a_status_keeps_its_message_after_later_failures);
  RUN(each_c_call_gives_its_message);
  RUN(a_hand_made_status_has_nothing_of_an_older_call);
  RUN(a_hand_made_status_does_not_cost_a_later_call_its_message);
  RUN(a_result_passes_a_failure_on);
  RUN(a_success_with_no_value_is_a_failure);
}
