// ExecuTorch's log, for libmapmoor_executorch.so. That library may name no symbol of the host's,
// which Python loads long after it. So it has private ones, which look for the host's when there is
// something to say.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include <executorch/runtime/platform/abort.h>
#include <executorch/runtime/platform/log.h>

extern "C" {
#include "../preload/search.h"
}

namespace executorch::runtime {
namespace {

constexpr auto kTimestamp = "_ZN10executorch7runtime8internal17get_log_timestampEv";
// Not `vlogf`, whose name differs with each processor's `va_list`.
constexpr auto kLog = sizeof(size_t) == 8
                          ? "_ZN10executorch7runtime8internal4logfENS0_8LogLevelEmPKcS4_mS4_z"
                          : "_ZN10executorch7runtime8internal4logfENS0_8LogLevelEyPKcS4_jS4_z";

}  // namespace

et_timestamp_t internal::get_log_timestamp() {
  auto *host = reinterpret_cast<decltype(&get_log_timestamp)>(hidden_definition(kTimestamp));
  return host ? host() : 0;
}

void internal::vlogf(LogLevel level, et_timestamp_t timestamp, const char *filename,
                     const char *function, size_t line, const char *format, va_list args) {
  char text[1024];
  std::vsnprintf(text, sizeof text, format, args);
  if (auto *host = reinterpret_cast<decltype(&logf)>(hidden_definition(kLog))) {
    host(level, timestamp, filename, function, line, "%s", text);
  } else if (level >= LogLevel::Error) {
    std::fprintf(stderr, "mapmoor: %s\n", text);
  }
}

void runtime_abort() { std::abort(); }

}  // namespace executorch::runtime
