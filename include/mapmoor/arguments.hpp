// How the standard library's strings, paths and spans reach the C API.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_ARGUMENTS_HPP
#define MAPMOOR_ARGUMENTS_HPP

#include <string>
#include <string_view>
#include <type_traits>
#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_span
#include <span>
#endif

#include "base.hpp"

namespace mapmoor::detail {

// A parameter that takes a path or a name: a C string, a std::string, a std::string_view or a
// std::filesystem::path.
class Text {
 public:
  Text(const char *text = nullptr) {
    if (text) text_ = text;
  }

  template <typename T, std::enable_if_t<std::is_convertible_v<T, const char *>, int> = 0>
  Text(T &&text) : Text(static_cast<const char *>(std::forward<T>(text))) {}

  template <typename T, std::enable_if_t<std::is_convertible_v<const T &, std::string_view> &&
                                             !std::is_convertible_v<const T &, const char *>,
                                         int> = 0>
  Text(const T &text) : text_(std::string_view(text)) {}

  // A path is known by its methods, which spares every program the large <filesystem>.
  template <typename Path, typename = decltype(std::declval<const Path &>().u8string())>
  Text(const Path &path) {
#ifdef _WIN32
    const auto utf8 = path.u8string();
    text_.emplace(utf8.begin(), utf8.end());
#else
    text_ = path.native();
#endif
  }

  // C would stop at a NUL, and so use some other file or name.
  Status check(const char *parameter) const {
    if (!text_ || text_->find('\0') == std::string::npos) return {};
    return {MAPMOOR_ERROR_INVALID_ARGUMENT, std::string(parameter) + " holds a NUL character"};
  }

  const char *c_str() const noexcept { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

#ifdef __cpp_lib_span

template <typename Range>
using ElementOf = typename decltype(std::span(std::declval<Range &>()))::element_type;

// What std::span can view, if copying its bytes copies its elements. Not a string literal, whose
// NUL would go along unseen.
template <typename Range>
concept Source = std::is_trivially_copyable_v<ElementOf<Range>> &&
    !(std::is_array_v<std::remove_reference_t<Range>> &&
      std::is_same_v<std::remove_const_t<ElementOf<Range>>, char>);

template <typename Range>
concept Destination =
    std::is_trivially_copyable_v<ElementOf<Range>> && !std::is_const_v<ElementOf<Range>>;

template <typename Range>
uint64_t size_bytes(Range &range) {
  return std::span(range).size_bytes();
}

#endif

}  // namespace mapmoor::detail

#endif  // MAPMOOR_ARGUMENTS_HPP
