// A float matrix that Ingot has packed. Its parts stand for it in ImportOptions::initializers, each under the
// matrix's name and a suffix. Engines store them so.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace ingot::onnx {

// Each filter's weights are (value - zero) * scale, with one scale and one zero for each block of them.
struct PackedInitializer {
  bool filters_are_columns = false;
  Array values;                // u8 [filters, depth], or [filters, depth / 2] of nibbles.
  Array scales;                // f32 [filters, blocks]
  std::optional<Array> zeros;  // The same, for nibbles. Bytes have 128.

  // In place of that initializer, packed or not.
  void store_as(const std::string& name, std::map<std::string, Array>& initializers) const;
};

// In f32, or null if the initializer is not packed.
Value import_packed(Graph& graph, const std::string& name, const Sizes& shape,
                    const std::map<std::string, Array>& initializers);

}  // namespace ingot::onnx
