// A product with constant weights, taken apart so that its epilogue can be written again.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/ops/map.h"
#include "passes/fuse/region_builder.h"

namespace ingot {

struct LayerParts {
  // A product without an epilogue gets one that stores its sums.
  LayerParts(const Node& node, const Values& inputs);

  // Appends the epilogue's program, and returns its result. `replace` may give the instruction that stands
  // for one of the epilogue's own, whose number it gets.
  using Replacer = std::function<std::optional<int>(int index)>;
  int splice_epilogue(RegionBuilder& builder, const Replacer& replace) const;
  // The other's columns follow this one's. They must have the same anchor.
  void append_columns(const LayerParts& other);
  // Makes the node, with this epilogue.
  Values emit(const RegionBuilder::Built& epilogue, const std::vector<Store>& stores) const;

  Fused op;
  Value matrix;
  Value weights;
  Values parameters;  // Of packed weights: their scales and zero points.
  Values prologue_inputs;
  Values epilogue_inputs;
};

}  // namespace ingot
