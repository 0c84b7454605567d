// What every part's C++ owner is made of.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_BASE_HPP
#define MAPMOOR_BASE_HPP

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "../mapmoor.h"

namespace mapmoor {

// The outcome of a call. It keeps its own copy of the message, so it can go to another thread.
class [[nodiscard]] Status {
 public:
  // Takes what a C function has just returned on this thread.
  Status(mapmoor_status code = MAPMOOR_OK) : code_(code) {
    if (!ok()) {
      os_error_ = mapmoor_last_os_error();
      message_ = mapmoor_last_error();
    }
  }

  bool ok() const noexcept { return code_ == MAPMOOR_OK; }
  explicit operator bool() const noexcept { return ok(); }
  mapmoor_status code() const noexcept { return code_; }
  int32_t os_error() const noexcept { return os_error_; }
  const std::string &message() const noexcept { return message_; }

 private:
  mapmoor_status code_;
  int32_t os_error_ = 0;
  std::string message_;
};

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  // Keeps `value` only if `status` is a success.
  Result(Status status, T value) : status_(std::move(status)) {
    if (status_) value_.emplace(std::move(value));
  }

  bool ok() const noexcept { return status_.ok(); }
  explicit operator bool() const noexcept { return ok(); }
  const Status &status() const noexcept { return status_; }

  // Taking the value of a failure is a bug in the caller: these print the message and abort.
  T &operator*() & { return checked(*this); }
  const T &operator*() const & { return checked(*this); }
  T operator*() && { return std::move(checked(*this)); }
  T *operator->() { return &checked(*this); }
  const T *operator->() const { return &checked(*this); }

 private:
  template <typename Self>
  static auto &checked(Self &self) {
    if (!self.value_) {
      std::fprintf(stderr, "mapmoor: used a failed result: %s\n", self.status_.message().c_str());
      std::abort();
    }
    return *self.value_;
  }

  Status status_;
  std::optional<T> value_;
};

// Owns a C handle, and ends it with `Close`. Move-only. Calls on a moved-from owner fail with
// MAPMOOR_ERROR_INVALID_ARGUMENT.
template <typename Handle, auto Close>
class Owner {
 public:
  Owner() noexcept = default;
  explicit Owner(Handle *handle) noexcept : handle_(handle) {}

  // The handle, for calls to the C API.
  Handle *handle() const noexcept { return handle_.get(); }
  // Gives up the handle, which the caller must now close.
  [[nodiscard]] Handle *into_handle() noexcept { return handle_.release(); }
  explicit operator bool() const noexcept { return handle_ != nullptr; }

 private:
  struct Closer {
    void operator()(Handle *handle) const noexcept { static_cast<void>(Close(handle)); }
  };
  std::unique_ptr<Handle, Closer> handle_;
};

// A part's options struct, with its size set and every field at its default.
template <typename Options>
constexpr Options options() noexcept {
  Options options{};
  options.struct_size = sizeof options;
  return options;
}

namespace detail {

// Calls a C function whose last parameter receives an `Out`, and makes a `T` of that.
template <typename T, typename Out = T, typename Function, typename... Args>
Result<T> call(Function function, Args... args) {
  Out out{};
  Status status = function(args..., &out);
  return {std::move(status), T(out)};
}

}  // namespace detail
}  // namespace mapmoor

#endif  // MAPMOOR_BASE_HPP
