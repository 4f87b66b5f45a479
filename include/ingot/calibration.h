// What the precisions "int8" and "fp8" need of a model that is not yet quantised. Packed weights gain from it
// too.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingot/info.h"

namespace ingot {

// Host tensors, by the name of the input.
using Feed = std::map<std::string, Tensor>;

struct Calibration {
  // Gives typical inputs, and nothing when there are no more. It is told the engine's inputs. A feed may hold
  // any number of rows, whatever the model's batch, and need only last until the next call.
  std::function<std::optional<Feed>(const std::vector<TensorInfo>& inputs)> next;
  // Equal for equal data. With it, `load` can find the engine in the cache without reading the data.
  std::string identity;
  // "histogram" clips the rare values whose room costs more than their loss. "minmax" clips none.
  std::string method = "histogram";
  // The most sensitive layers stay in float until each output is within this of FP32's, on feeds that are
  // kept out of calibration. It is relative, in the L2 norm. Zero stands for the default bound.
  double max_error = 0;

  // What calibrating finds, and an engine keeps. They may be given in place of `next`; a layer whose input
  // has no range stays in float.
  std::map<std::string, TensorRange> ranges;
  std::vector<std::string> float_layers;  // The model's nodes that are not quantised.
};

}  // namespace ingot
