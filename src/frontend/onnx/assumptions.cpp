#include <algorithm>

#include "frontend/onnx/specialize.h"

namespace ingot::onnx {
namespace {

std::string_view bytes_of(const Array& dense) { return {dense.as<const char>(), dense.bytes()}; }

}  // namespace

bool Assumptions::hold_for(const Feed& feed) const {
  if (feed.size() != shapes.size()) return false;
  std::map<int, std::int64_t> sizes;
  for (const auto& [name, shape] : shapes) {
    const auto given = feed.find(name);
    if (given == feed.end() || given->second.shape.size() != shape.size()) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Symbol* symbol = shape[axis].as_symbol();
      const std::int64_t size = given->second.shape[axis];
      if (symbol != nullptr && sizes.emplace(symbol->id, size).first->second != size) return false;
    }
  }
  const auto is_met = [&](const Dim& condition) {
    return condition.evaluate([&](const Symbol& symbol) { return sizes.at(symbol.id); }) != 0;
  };
  const auto is_same = [&](const auto& entry) {
    const Array& given = feed.at(entry.first);
    return given.dtype == entry.second.dtype && given.shape == entry.second.shape &&
           (given.count() == 0 ||
            (given.data != nullptr && bytes_of(given.dense()) == bytes_of(entry.second)));
  };
  return std::ranges::all_of(conditions, is_met) && std::ranges::all_of(values, is_same);
}

std::string Assumptions::key() const {
  std::string text = bracketed(conditions);
  for (const auto& [name, shape] : shapes)
    text += fmt::format("{}:{}{}", name.size(), name, bracketed(shape));
  for (const auto& [name, array] : values) {
    text += fmt::format("{}:{}{}={}", name.size(), name, bracketed(array.shape), bytes_of(array));
  }
  return text;
}

}  // namespace ingot::onnx
