// How people, and TensorRT's tools, write names and shapes. What cannot be read fails with an ingot::Error.
#pragma once

#include <string>
#include <vector>

#include "ingot/options.h"

namespace ingot::notation {

// Empty text has no parts.
std::vector<std::string> split(const std::string& text, char separator);

// Without the space at either end.
std::string trimmed(const std::string& text);

// "1x3x8x8", with x, X, a multiplication sign or spaces between the sizes. Empty text is a scalar's shape.
Shape parse_shape(const std::string& text);

template <class Value>
using Named = std::vector<std::pair<std::string, Value>>;

// "a:x,'b:0':y". A name may be in single quotes; otherwise the last colon ends it.
Named<std::string> parse_named(const std::string& text);
// "a:1x3x8x8,b:scalar"
Named<Shape> parse_shapes(const std::string& text);

// Whether a name fits a pattern, which may hold one `*`.
bool matches(const std::string& pattern, const std::string& name);
// The value for a name, or null. Its own wins over that of a pattern.
template <class Value>
const Value* find(const Named<Value>& entries, const std::string& name) {
  const Value* found = nullptr;
  for (const auto& [pattern, value] : entries) {
    if (pattern == name) return &value;
    if (found == nullptr && matches(pattern, name)) found = &value;
  }
  return found;
}

// A missing `opt` is `max`, or else `min`; a missing bound is `opt`. One of the three must be given.
ShapeRange complete_range(const Shape* min, const Shape* opt, const Shape* max);

// Options::effort for a builder optimisation level, from 0 to 5.
int effort_for_level(int level);

}  // namespace ingot::notation
