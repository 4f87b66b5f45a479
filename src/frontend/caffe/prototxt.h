// Protocol buffers as text, read without a schema.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.h"

namespace ingot::caffe {

// A field, which holds a value or other fields. It notes which of them are read.
struct Field {
  std::string name;
  std::string value;
  std::vector<Field> fields;
  mutable bool is_read = false;

  std::vector<const Field*> all(std::string_view key) const;
  bool has(std::string_view key) const { return !all(key).empty(); }
  // One that is left out is empty.
  const Field& operator[](std::string_view key) const;

  std::vector<std::string> texts(std::string_view key) const;
  std::vector<double> reals(std::string_view key) const;
  Sizes integers(std::string_view key) const;
  // One without a fallback is required.
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view key, bool fallback = false) const;
  // The number of an enumerator, given by name or by number.
  std::size_t choice(std::string_view key, std::initializer_list<std::string_view> names,
                     std::size_t fallback = 0) const;
};

Field parse_prototxt(std::string_view text);

}  // namespace ingot::caffe
