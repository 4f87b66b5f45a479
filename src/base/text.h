#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "ingot/dtype.h"

namespace ingot {

// The base of fmt::formatter for a type that has a to_string.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    // Clang cannot link fmt::format_to against a libfmt 9 that GCC built: they mangle its name differently.
    auto out = context.out();
    for (const char letter : std::string(to_string(value))) *out++ = letter;
    return out;
  }
};

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += fmt::format("{}", item);
    first = false;
  }
  return text;
}

// "[2, 3]"
template <class Range>
std::string bracketed(const Range& items) {
  return "[" + join(items) + "]";
}

// Each of the last {} of `message` takes one of `values`. What comes before them may hold a user's names.
template <class Range>
std::string filled_in(std::string message, const Range& values) {
  std::size_t end = message.size();
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    end = std::string_view(message).substr(0, end).rfind("{}");
    if (end == std::string::npos) break;
    message.replace(end, 2, fmt::format("{}", *value));
  }
  return message;
}

}  // namespace ingot

template <>
struct fmt::formatter<ingot::DType> : ingot::ToStringFormatter {};
