// What every part's C++ owner is made of.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_BASE_HPP
#define MAPMOOR_BASE_HPP

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "../mapmoor.h"

namespace mapmoor {
namespace detail {

// Admits a `T` only if it is an `Exact`, not something that converts to one.
template <typename T, typename Exact>
using IfSame = std::enable_if_t<std::is_same_v<T, Exact>, int>;

// How an Owner ends its handle.
template <typename Handle, auto Close>
struct Closer {
  void operator()(Handle *handle) const noexcept { static_cast<void>(Close(handle)); }
};

}  // namespace detail

// The outcome of a call. It keeps its own copy of the message, so it can go to another thread.
class [[nodiscard]] Status {
 public:
  // Takes what a C function has just returned on this thread, with its message. A code that cannot
  // be that call's has its name as its message.
  Status(mapmoor_status code = MAPMOOR_OK) : code_(code) {
    if (ok()) return;
    if (mapmoor_claim_last_error(code)) {
      os_error_ = mapmoor_last_os_error();
      message_ = mapmoor_last_error();
    } else {
      message_ = mapmoor_status_name(code);
    }
  }

  // A failure of your own.
  Status(mapmoor_status code, std::string message) : code_(code), message_(std::move(message)) {}

  // `false` can mean "it failed", or "no error" as in `call() || call()`. To guess either would
  // hide some failure, so no bool is a success.
  template <typename Bool, detail::IfSame<Bool, bool> = 0>
  [[deprecated("a bool always makes a failure: use MAPMOOR_OK or a MAPMOOR_ERROR_* code")]] Status(
      Bool /*ambiguous*/)
      : Status(MAPMOOR_ERROR_INVALID_ARGUMENT,
               "a Status was made from a bool; use MAPMOOR_OK or a MAPMOOR_ERROR_* code") {}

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

  // Passes a failure on, as in `return other.status();`.
  template <typename Failure, detail::IfSame<Failure, Status> = 0>
  Result(Failure failure) : status_(std::move(failure)) {
    if (status_) status_ = {MAPMOOR_ERROR_INVALID_ARGUMENT, "a successful Result needs a value"};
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
  std::unique_ptr<Handle, detail::Closer<Handle, Close>> handle_;
};

// A part's C options struct, with its size set and every field at its default.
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
